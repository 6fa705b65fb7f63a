"""The scale of an answer: the linear predictor, a probability, or the units under a log."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.design.encoding import Encoding
from probreg.errors import OptionError
from probreg.families import LINEAR, Family
from probreg.formula.expressions import called, column_name, operands

# y = exp(rate * response) - shift
_LOGS = {"log": (1, 0), "log1p": (1, 1), "log2": (math.log(2), 0), "log10": (math.log(10), 0)}


@dataclass(frozen=True)
class Scale:
    family: Family
    log: tuple[float, float] | None = None

    @property
    def uses_noise(self) -> bool:
        return self.log is not None

    @property
    def is_link(self) -> bool:
        return self.family.has_sigma and self.log is None

    def mean(self, eta: Array, variance: Any) -> Array:
        """The mean at `eta`, given the variance of the noise around it."""
        if self.log is None:
            return self.family.mean(eta)
        rate, shift = self.log
        with np.errstate(over="ignore"):
            return np.exp(rate * eta + rate**2 * variance / 2) - shift

    def slope(self, eta: Array, variance: Any) -> Array:
        if self.log is None:
            return self.family.mean_slope(eta)
        return self.log[0] * (self.mean(eta, variance) + self.log[1])


def log_of_response(encoding: Encoding) -> tuple[float, float] | None:
    response = encoding.formula.response
    if encoding.family.has_sigma and called(response) in _LOGS:
        return _LOGS[str(called(response))] if column_name(operands(response)[0]) else None
    return None


def choose_scale(encoding: Encoding, link: bool = False, back_transform: bool = False) -> Scale:
    if not back_transform:
        return Scale(LINEAR if link else encoding.family)
    if link:
        raise OptionError("kind='link' is the model's own scale. Leave out back_transform=True.")
    if (log := log_of_response(encoding)) is None:
        raise OptionError(
            f"back_transform=True needs a linear model of a column's log, such as log(y), and this "
            f"one's response is {encoding.response!r}. Leave it out."
        )
    return Scale(LINEAR, log)
