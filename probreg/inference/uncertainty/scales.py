"""The scale of an answer: the linear predictor, the mean, or the units under a log."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.data.design.encoding import Encoding
from probreg.data.formula.expressions import called, column_name, inside_out, operands
from probreg.errors import OptionError, listing
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout, Parameter, Parameters
from probreg.model.predictors import through_links
from probreg.model.ranges import POSITIVE, REAL, SHARE, Range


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
    """What is predicted: the mean, or else another `parameter`."""

    family: Likelihood
    link: bool = False
    log: Log | None = None
    parameter: Parameter | None = None

    @property
    def is_eta(self) -> bool:
        if self.parameter is not None:
            return False
        return self.link or (self.family.is_location and self.log is None)

    @property
    def range(self) -> Range:
        if self.link or self.is_eta:
            return REAL
        if self.parameter is not None:
            return self.parameter.range
        if self.family.is_share:
            return SHARE
        return POSITIVE if self.family.has_twin else REAL

    @property
    def depends_on(self) -> list[str | None]:
        """The parameters whose formulas move it; None stands for the mean's."""
        if self.parameter is not None:
            return [self.parameter.name]
        others = [each.name for each in self.family.parameters if each.moves_mean and not self.link]
        return [None, *others, *(["sigma"] if self.log else [])]

    def parts(self, encoding: Encoding) -> list[Encoding]:
        return [part for name, part in encoding.parts.items() if name in self.depends_on]

    def variables(self, encoding: Encoding) -> list[str]:
        """The columns that move it."""
        names = {name for part in self.parts(encoding) for name in part.formula.predictors}
        return [name for name in encoding.formula.predictors if name in names]

    def mean(self, eta: Array, weight: Array, parameters: Parameters) -> Array:
        if self.is_eta:
            return eta
        if self.parameter is not None:
            values = np.broadcast_to(parameters[self.parameter.name], eta.shape)
            return self.parameter.range.unconstrain(values) if self.link else values
        if self.log is None:
            return self.family.mean(eta, **parameters)
        return self.log.undo(eta + self.log.rate * parameters["sigma"] ** 2 / weight / 2)

    def mean_over(self, eta: Array, sd: Array, weight: Array, parameters: Parameters) -> Array:
        """Over etas that are normal around these, as a new group's are."""
        if self.is_eta or self.parameter is not None or not sd.any():
            return self.mean(eta, weight, parameters)
        if self.log is None:
            return self.family.mean_over(eta, sd, **parameters)
        return self.mean(eta + self.log.rate * sd**2 / 2, weight, parameters)

    def slopes(self, layout: Layout, eta: Array, weight: Array, parameters: Parameters) -> Array:
        """Of `mean`, in each predictor's eta and in each constant; not on the link's scale."""
        if self.parameter is not None:
            is_own = [False, *(each == self.parameter for each in self.family.parameters)]
            slopes = np.outer(is_own, np.ones(len(eta)))
        elif self.log is None:
            slopes = self.family.mean_slopes(eta, **parameters)
        else:
            in_eta = self.log.rate * (self.mean(eta, weight, parameters) + self.log.shift)
            slopes = np.array([in_eta, in_eta * self.log.rate * parameters["sigma"] / weight])
        return through_links(layout, slopes, parameters)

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


def choose_scale(
    encoding: Encoding, link: bool = False, back_transform: bool = False, parameter: Any = None
) -> Scale:
    family = encoding.family
    if parameter is not None:
        known = {each.name: each for each in family.parameters if each.labels is None}
        if not isinstance(parameter, str) or parameter not in known:
            remedy = f"Choose from {listing(known)}" if known else "Leave it out"
            raise OptionError(f"A {family.name} model has no parameter={parameter!r}. {remedy}.")
        if back_transform:
            raise OptionError(f"{parameter} is on its own scale. Leave out back_transform=True.")
        return Scale(family, link, parameter=known[parameter])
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
