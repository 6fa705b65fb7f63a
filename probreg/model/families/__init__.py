"""The families: a file for each, and a line here."""

from probreg.model.families.base import Likelihood
from probreg.model.families.beta import Beta
from probreg.model.families.beta_binomial import BetaBinomial
from probreg.model.families.cloglog import Cloglog
from probreg.model.families.gamma import Gamma
from probreg.model.families.linear import Linear
from probreg.model.families.logistic import Logistic
from probreg.model.families.lognormal import Lognormal
from probreg.model.families.multinomial import Multinomial
from probreg.model.families.negative_binomial import NegativeBinomial
from probreg.model.families.ordinal import Ordinal
from probreg.model.families.poisson import Poisson
from probreg.model.families.probit import Probit
from probreg.model.families.student import Student
from probreg.model.families.weibull import Weibull

FAMILIES: dict[str, Likelihood] = {
    "linear": Linear(),
    "logistic": Logistic(),
    "probit": Probit(),
    "cloglog": Cloglog(),
    "poisson": Poisson(),
    "negative_binomial": NegativeBinomial(),
    "gamma": Gamma(),
    "lognormal": Lognormal(),
    "weibull": Weibull(),
    "beta": Beta(),
    "beta_binomial": BetaBinomial(),
    "student": Student(),
    "ordinal": Ordinal(),
    "multinomial": Multinomial(),
}
