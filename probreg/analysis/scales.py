"""The scale of an answer: the linear predictor, the mean, or the units under a log."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.design.encoding import Encoding
from probreg.errors import OptionError
from probreg.families.base import Likelihood
from probreg.formula.expressions import called, column_name, inside_out, operands
from probreg.layout import Parameters


class Log(NamedTuple):
    """A response that is the log of y: y = exp(rate * response) - shift."""

    rate: float
    shift: float

    def undo(self, response: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(self.rate * response) - self.shift


_LOGS = {
    "log": Log(1, 0),
    "log1p": Log(1, 1),
    "log2": Log(math.log(2), 0),
    "log10": Log(math.log(10), 0),
}


@dataclass(frozen=True)
class Scale:
    family: Likelihood
    link: bool = False
    log: Log | None = None

    @property
    def is_eta(self) -> bool:
        return self.link or (self.family.is_location and self.log is None)

    def mean(self, eta: Array, weight: Array, parameters: Parameters) -> Array:
        if self.is_eta:
            return eta
        if self.log is None:
            return self.family.mean(eta, **parameters)
        return self.log.undo(eta + self.log.rate * parameters["sigma"] ** 2 / weight / 2)

    def mean_over(self, eta: Array, sd: Array, weight: Array, parameters: Parameters) -> Array:
        """Over etas that are normal around these, as a new group's are."""
        if self.is_eta or not sd.any():
            return self.mean(eta, weight, parameters)
        if self.log is None:
            return self.family.mean_over(eta, sd, **parameters)
        return self.mean(eta + self.log.rate * sd**2 / 2, weight, parameters)

    def slopes(self, eta: Array, weight: Array, parameters: Parameters) -> Array:
        """Of `mean`, in eta and in each other parameter; not on the link's scale."""
        if self.log is None:
            return self.family.mean_slopes(eta, **parameters)
        in_eta = self.log.rate * (self.mean(eta, weight, parameters) + self.log.shift)
        return np.array([in_eta, in_eta * self.log.rate * parameters["sigma"] / weight])

    def observation(self, response: Array) -> Array:
        return response if self.log is None else self.log.undo(response)


def log_of_response(encoding: Encoding) -> Log | None:
    response = encoding.formula.response
    if not encoding.family.discrete and called(response) in _LOGS:
        return _LOGS[str(called(response))] if column_name(operands(response)[0]) else None
    return None


def logs_in_response(encoding: Encoding) -> set[Log]:
    """Also those of log(y + 1) or log(a / b), which cannot be undone."""
    calls = map(called, inside_out(encoding.formula.response))
    return set() if encoding.family.discrete else {_LOGS[name] for name in calls if name in _LOGS}


def choose_scale(encoding: Encoding, link: bool = False, back_transform: bool = False) -> Scale:
    family = encoding.family
    if not back_transform:
        return Scale(family, link)
    if link:
        raise OptionError("kind='link' is the model's own scale. Leave out back_transform=True.")
    if (log := log_of_response(encoding)) is None:
        raise OptionError(
            f"back_transform=True needs a linear model of a column's log, such as log(y), and this "
            f"one's response is {encoding.response!r}. Leave it out."
        )
    if not family.normal_noise:
        raise OptionError(
            f"back_transform=True needs normal noise, and with the {family.name} family y may have "
            "no mean. Leave it out: undoing the log of a prediction then gives y's median."
        )
    return Scale(family, log=log)
