"""The families: a file for each, and a line here."""

from probreg.families.base import Likelihood
from probreg.families.cloglog import Cloglog
from probreg.families.linear import Linear
from probreg.families.logistic import Logistic
from probreg.families.poisson import Poisson
from probreg.families.probit import Probit
from probreg.families.student import Student

FAMILIES: dict[str, Likelihood] = {
    "linear": Linear(),
    "logistic": Logistic(),
    "probit": Probit(),
    "cloglog": Cloglog(),
    "poisson": Poisson(),
    "student": Student(),
}
