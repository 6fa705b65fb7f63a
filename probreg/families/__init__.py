"""The families: a file for each, and a line here."""

from probreg.families.base import Likelihood
from probreg.families.cloglog import Cloglog
from probreg.families.gamma import Gamma
from probreg.families.linear import Linear
from probreg.families.logistic import Logistic
from probreg.families.multinomial import Multinomial
from probreg.families.negative_binomial import NegativeBinomial
from probreg.families.ordinal import Ordinal
from probreg.families.poisson import Poisson
from probreg.families.probit import Probit
from probreg.families.student import Student

FAMILIES: dict[str, Likelihood] = {
    "linear": Linear(),
    "logistic": Logistic(),
    "probit": Probit(),
    "cloglog": Cloglog(),
    "poisson": Poisson(),
    "negative_binomial": NegativeBinomial(),
    "gamma": Gamma(),
    "student": Student(),
    "ordinal": Ordinal(),
    "multinomial": Multinomial(),
}
