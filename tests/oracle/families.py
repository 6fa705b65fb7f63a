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
    "ordinal": Family(ordinal, CUTPOINTS, expected_information=False, cutpoints=True),
    "multinomial": Family(multinomial, {}, ("frequencies",), False, classes=(1, 2)),
    "own": Family(weibull, {"shape": 1.5}),
}
