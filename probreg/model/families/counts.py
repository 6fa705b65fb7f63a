"""The log link; and what counts add to it: an exposure, and levels of nothing but zeros."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from probreg.arrays import Array
from probreg.model.families.base import Binary, Fault, Likelihood, Observed, only_in_eta


def log_rate(observed: Observed) -> tuple[float, float]:
    """The null model's eta under a log link, and the mean response."""
    count, exposure = observed.average(
        lambda y, offset: np.array([y, np.exp(offset - observed.offset)])
    )
    return float(np.log(count / exposure) - observed.offset), float(count)


class LogLink(Likelihood):
    def mean(self, eta: Array, /, **parameters: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def mean_over(self, eta: Array, sd: Array, /, **parameters: Array) -> Array:
        return self.mean(eta + sd**2 / 2, **parameters)

    def mean_slopes(self, eta: Array, /, **parameters: Array) -> Array:
        return only_in_eta(self.mean(eta), len(self.parameters))


class Counts(LogLink):
    options = ("offset", "frequencies", "exposure")
    discrete = True
    ratios = "rate ratios"

    def faults(self, y: Array, weight: Array, /) -> Iterator[Fault]:
        yield Fault(y < 0, "but a count cannot be negative. Correct it, or leave it empty.")
        yield Fault(
            y % 1 != 0,
            "but a count is a whole number. For a rate, give the count and exposure=; for a "
            "positive measurement, use family='gamma'.",
        )

    def check_totals(self, y: float, weight: float) -> str | None:
        return None if y else "is zero in every row, so its rate has no logarithm. Add more rows."

    @abstractmethod
    def simulate_positive(self, rng: np.random.Generator, eta: Array, /, **given: Array) -> Array:
        """Given that there is an event: the time of the first, and then the count of the rest."""

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return np.log(y + 0.5)

    def as_binary(self, X: Array, y: Array, weight: Array) -> Binary:
        # A zero lets eta fall for ever, as a failure does. Any other count holds it on both sides.
        some = np.minimum(y, 1.0)
        return Binary(X, some, some + 1)

    def one_sided(self, y: Array, weight: Array) -> dict[str, Array]:
        return {"only zeros": y}
