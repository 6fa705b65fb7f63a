"""What the families of positive amounts and times share."""

from collections.abc import Iterator

import numpy as np

from probreg.arrays import Array
from probreg.model.families.base import Fault, Observed
from probreg.model.families.counts import LogLink

EXACT = (
    "since the terms fit the response exactly. Remove any term that was computed from the response."
)
_LEAST_SD = 1e-6


class Amounts(LogLink):
    def faults(self, y: Array, weight: Array, /) -> Iterator[Fault]:
        lead = f"but a {self.name} response must be above zero."
        yield Fault(y < 0, f"{lead} Correct it, or use family='linear'.")
        yield Fault(
            y == 0,
            f"{lead} For amounts with real zeros, give the gamma or lognormal family zeros='hurdle'. "
            "For a time too short to measure, write the least that can be, and give that as floor=.",
        )

    def constant(self, y: Array, weight: Array) -> Array:
        return -np.log(y)

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return np.log(y)


def log_moments(observed: Observed) -> tuple[float, float]:
    """The mean and sd of the response's log, less the offset."""
    mean = observed.average(lambda y, offset: np.log(y) - offset)
    variance = observed.average(lambda y, offset: (np.log(y) - offset - mean) ** 2)
    return float(mean), float(np.sqrt(variance)) if variance > _LEAST_SD**2 else 1.0
