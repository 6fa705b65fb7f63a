"""Each family as a SciPy distribution. A new one joins every comparison by its entry here."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats
from scipy.special import expit, ndtr, softmax


@dataclass(frozen=True)
class Family:
    # From eta, the rows' trials or precisions, and the parameters: a distribution and its arguments.
    law: Callable
    parameters: dict = field(default_factory=dict)  # the values to simulate with
    options: tuple = ("offset", "frequencies")
    expected_information: bool = True  # what R's errors come from; otherwise the observed
    cutpoints: bool = False  # the parameters stand in for the intercept
    classes: tuple = ()  # the levels that each have a predictor
    stated: dict = field(default_factory=dict)  # pr.Model's arguments, where the name does not say
    needs: tuple = ()  # options

    def log_density(self, y, eta, size, parameters):
        law, *arguments = self.law(eta, size, *parameters)
        return (law.logpdf if hasattr(law, "logpdf") else law.logpmf)(y, *arguments)

    def moments(self, eta, size, parameters):
        law, *arguments = self.law(eta, size, *parameters)
        return law.stats(*arguments, moments="mv")

    def simulate(self, eta, size, parameters, rng):
        law, *arguments = self.law(eta, size, *parameters)
        return law.rvs(*arguments, random_state=rng)


class Categorical:
    """The levels 0, 1, ..., with their probabilities along the last axis."""

    @staticmethod
    def logpmf(y, shares):
        return np.log(np.sum(shares * np.eye(shares.shape[-1])[y], axis=-1))

    @staticmethod
    def rvs(shares, random_state):
        return random_state.multinomial(1, shares).argmax(axis=-1)


@dataclass(frozen=True)
class WithZeros:
    """Its arguments are the chance of a zero, and then the law's."""

    law: object
    is_hurdle: bool

    def logpmf(self, y, zero, *arguments):
        is_count = hasattr(self.law, "pmf")
        own = (self.law.logpmf if is_count else self.law.logpdf)(y, *arguments)
        if not self.is_hurdle:
            return np.logaddexp(np.where(y == 0, np.log(zero), -np.inf), np.log1p(-zero) + own)
        return np.where(y == 0, np.log(zero), np.log1p(-zero) + own - self.law.logsf(0, *arguments))

    def rvs(self, zero, *arguments, random_state):
        shape = np.broadcast_shapes(*map(np.shape, arguments))
        least = self.law.cdf(0, *arguments) if self.is_hurdle else np.zeros(shape)
        return self.law.ppf(random_state.uniform(least, 1), *arguments) * (
            random_state.random(shape) > zero
        )


@dataclass(frozen=True)
class Limited:
    law: object
    floor: float
    ceiling: float

    def logpdf(self, y, *arguments):
        ends = self.law.logcdf(y, *arguments), self.law.logsf(y, *arguments)
        return np.select([y <= self.floor, y >= self.ceiling], ends, self.law.logpdf(y, *arguments))

    def rvs(self, *arguments, random_state):
        return self.law.rvs(*arguments, random_state=random_state).clip(self.floor, self.ceiling)


def linear(eta, precision, sigma):
    return stats.norm, eta, sigma / np.sqrt(precision)


def student(eta, precision, sigma, nu):
    return stats.t, nu, eta, sigma / np.sqrt(precision)


def events(probability):
    return lambda eta, trials: (stats.binom, trials, probability(eta))


def poisson(eta, _):
    return stats.poisson, np.exp(eta)


def negative_binomial(eta, _, dispersion):
    return stats.nbinom, 1 / dispersion, 1 / (1 + dispersion * np.exp(eta))


def gamma(eta, _, dispersion):
    return stats.gamma, 1 / dispersion, 0, dispersion * np.exp(eta)


def weibull(eta, _, shape):
    return stats.weibull_min, shape, 0, np.exp(eta)


def lognormal(eta, _, sigma):
    return stats.lognorm, sigma, 0, np.exp(eta)


def beta(eta, _, precision):
    return stats.beta, precision * expit(eta), precision * expit(-eta)


def beta_binomial(eta, trials, precision):
    return stats.betabinom, trials, *beta(eta, trials, precision)[1:]


def known_errors(eta, errors, sigma):
    return stats.norm, eta, np.hypot(errors, sigma)


def ordinal(eta, _, *cutpoints):
    return Categorical, np.diff(expit(np.array(cutpoints) - eta[..., None]), prepend=0, append=1)


def multinomial(etas, _):
    return Categorical, softmax(np.insert(etas, 0, 0.0, axis=-1), axis=-1)


MEASURED = ("offset", "frequencies", "precisions")
TRIED = ("offset", "frequencies", "trials")
COUNTED = ("offset", "frequencies", "exposure")
CUTPOINTS = {"0|1": -1.0, "1|2": 0.2, "2|3": 1.3}

FAMILIES = {
    "linear": Family(linear, {"sigma": 0.7}, MEASURED),
    "student": Family(student, {"sigma": 0.7, "nu": 3.0}, MEASURED, expected_information=False),
    "logistic": Family(events(expit), options=TRIED),
    "probit": Family(events(ndtr), options=TRIED),
    "cloglog": Family(events(lambda eta: -np.expm1(-np.exp(eta))), options=TRIED),
    "poisson": Family(poisson, options=COUNTED),
    "negative_binomial": Family(negative_binomial, {"dispersion": 0.8}, COUNTED),
    "gamma": Family(gamma, {"dispersion": 0.4}),
    "weibull": Family(weibull, {"shape": 1.5}, expected_information=False),
    "lognormal": Family(lognormal, {"sigma": 0.6}, expected_information=False),
    "beta": Family(beta, {"precision": 8.0}, expected_information=False),
    "beta_binomial": Family(beta_binomial, {"precision": 2.0}, TRIED, False, needs=("trials",)),
    "ordinal": Family(ordinal, CUTPOINTS, expected_information=False, cutpoints=True),
    "multinomial": Family(multinomial, {}, ("frequencies",), False, classes=(1, 2)),
    "own": Family(weibull, {"shape": 1.5}),
}


def with_zeros(name, kind):
    base = FAMILIES[name]

    def law(eta, size, *parameters):
        own, *arguments = base.law(eta, size, *parameters[:-1])
        return WithZeros(own, kind == "hurdle"), parameters[-1], *arguments

    stated = {"family": name, "zeros": kind}
    return Family(law, base.parameters | {"zero": 0.4}, base.options, False, stated=stated)


def limited(name, floor=-np.inf, ceiling=np.inf, **stated):
    base = FAMILIES[name]

    def law(eta, size, *parameters):
        own, *arguments = base.law(eta, size, *parameters)
        return Limited(own, floor, ceiling), *arguments

    stated = {"family": name} | (stated or {"floor": floor, "ceiling": ceiling})
    return Family(law, base.parameters, base.options, False, stated=stated)


FOLLOW_UP = 2.0  # every table's column `observed` says whether y is under it
WRAPPED = {
    "inflated_poisson": with_zeros("poisson", "inflated"),
    "hurdle_poisson": with_zeros("poisson", "hurdle"),
    "hurdle_negative_binomial": with_zeros("negative_binomial", "hurdle"),
    "hurdle_gamma": with_zeros("gamma", "hurdle"),
    "hurdle_lognormal": with_zeros("lognormal", "hurdle"),
    "limited_linear": limited("linear", -0.5, 1.0),
    "limited_student": limited("student", -1.5, 2.0),
    "limited_gamma": limited("gamma", 0.4, 2.5),
    "limited_beta": limited("beta", 0.3, 0.8),
    "followed_weibull": limited("weibull", ceiling=FOLLOW_UP, observed="observed"),
    "followed_lognormal": limited("lognormal", ceiling=FOLLOW_UP, observed="observed"),
    "known_errors": Family(
        known_errors,
        {"sigma": 0.7},
        ("offset", "frequencies"),
        False,
        stated={"family": "linear"},
        needs=("errors",),
    ),
}
FAMILIES |= WRAPPED
