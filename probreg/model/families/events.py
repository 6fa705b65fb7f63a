"""What the families of events among trials share, whatever their link."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import betaincc, gammaln, xlogy

from probreg.arrays import Array
from probreg.model.families.base import Baseline, Binary, Fault, Likelihood, Observed


class Events(Likelihood):
    options: tuple[str, ...] = ("offset", "frequencies", "trials", "event")
    weight_option = "trials"
    discrete = has_event = is_share = pools_trials = True
    overdispersed_alternative: str | None = "beta_binomial"
    inverse_link: str  # in words

    @abstractmethod
    def log_odds(self, pm: Any, eta: Any) -> Any:
        """In PyMC. Given a probability, its densities would round to zero in the tails."""

    def distribution(self, pm: Any, eta: Any, weight: Any, /) -> Any:
        if weight is None:
            return pm.Bernoulli.dist(logit_p=self.log_odds(pm, eta))
        return pm.Binomial.dist(weight.astype("int64"), logit_p=self.log_odds(pm, eta))

    def describe(self, eta: str, weight: str | None) -> str:
        chance = f"{self.inverse_link}({eta})"
        return f"Bernoulli({chance})" if weight is None else f"Binomial({weight}, {chance})"

    def baseline(self, observed: Observed) -> Baseline:
        return Baseline(eta=0.0 - observed.offset)

    def faults(self, y: Array, weight: Array, /) -> Iterator[Fault]:
        bad = (y < 0) | (y > weight) | (y % 1 != 0)
        why = "It must count successes: a whole number from 0 to trials."
        yield Fault(bad, f"with {weight[bad.argmax()]:g} trials. {why}")

    def check_totals(self, y: float, weight: float) -> str | None:
        if y not in (0, weight):
            return None
        which = "every" if y else "no"
        return f"has one class only: {which} trial is a success. A {self.name} model needs both."

    def constant(self, y: Array, weight: Array) -> Array:
        if np.all(weight == 1):
            return np.zeros_like(y)
        return gammaln(weight + 1) - gammaln(y + 1) - gammaln(weight - y + 1)

    def variance(self, eta: Array, weight: Array, /) -> Array:
        chance = self.mean(eta)
        return np.maximum(chance * (1 - chance), 1e-300) / weight

    def simulate(self, rng: np.random.Generator, eta: Array, weight: Array, /) -> Array:
        return rng.binomial(weight.astype(np.int64), self.mean(eta))

    def as_mean(self, y: Array, weight: Array) -> Array:
        return y / weight

    def cdf(self, y: Array, eta: Array, weight: Array, /) -> Array:
        # SciPy's own binomial takes the trials as a 32-bit integer.
        below = betaincc(y + 1, np.maximum(weight - y, 1), self.mean(eta))
        return np.where(y < weight, below, 1.0)

    def deviance(self, y: Array, eta: Array, weight: Array, /) -> Array:
        kernel = self.kernel(y, eta, weight)
        if np.all(weight == 1):
            return -2 * kernel
        return 2 * (xlogy(y, y / weight) + xlogy(weight - y, 1 - y / weight) - kernel)

    def as_binary(self, X: Array, y: Array, weight: Array) -> Binary:
        return Binary(X, y, weight)

    def one_sided(self, y: Array, weight: Array) -> dict[str, Array]:
        return {"no events": y, "only events": weight - y}
