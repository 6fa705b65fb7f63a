"""Estimates with known standard errors, as in a meta-analysis. Sigma is the sd between them."""

from dataclasses import replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.model.families.base import Baseline, Derivatives, Likelihood, Observed, gathered
from probreg.model.layout import Parameter, Parameters
from probreg.model.ranges import POSITIVE
from probreg.model.wrappers.base import Wrapper


class KnownErrors(Wrapper):
    """A row without `errors` stands for a true value, measured exactly."""

    is_normal = True

    def __init__(self, base: Likelihood) -> None:
        super().__init__(base)
        self.known, self.options = {"errors": "errors"}, ("offset", "frequencies", "errors")
        self.weight_option = None
        self.parameters = (
            Parameter(
                "sigma", POSITIVE, is_spread=True, can_vanish=True, words="spread of the true {}"
            ),
        )

    @property
    def title(self) -> str:
        return "Meta-analytic"

    @property
    def has_group_sampler(self) -> bool:
        """Its sigma may vanish, which the sampler's log would be slow to follow."""
        return False

    def own(self, parameters: Parameters) -> Parameters:
        return {"sigma": self.variance_unit(**parameters) ** 0.5}

    def variance_unit(self, sigma: Any, errors: Any = 0.0) -> Any:
        return sigma**2 + errors**2

    def describe(self, eta: str, weight: str | None) -> str:
        return f"Normal({eta}, sqrt(errors\u00b2 + sigma\u00b2))"

    def baseline(self, observed: Observed) -> Baseline:
        usual = observed.average(lambda y, offset, errors: errors**-2.0) ** -0.5
        found = self.base.baseline(replace(observed, unit=max(observed.unit, usual)))
        return replace(found, noise=usual, parameters={"sigma": usual})

    def constant(self, y: Array, weight: Array) -> Array:
        return self.base.constant(y, weight)

    def derivatives(
        self, y: Array, eta: Array, weight: Array, /, sigma: Array, errors: Array
    ) -> Derivatives:
        precision = 1 / self.variance_unit(sigma, errors)
        slope = precision * (y - eta)
        excess = slope**2 - precision
        return gathered(
            (np.log(precision) - slope * (y - eta)) / 2,
            [slope, sigma * excess],
            [
                [precision, 2 * sigma * precision * slope],
                [2 * sigma**2 * precision * (excess + slope**2) - excess],
            ],
        )

    def noise_on_eta(self, mean: Any, /, sigma: Array, **known: Array) -> Array:
        """Of the true values, so that shares of variance leave out the sampling errors."""
        return sigma**2

    def mean_over(self, eta: Array, sd: Array, /, **given: Array) -> Array:
        return eta

    def normal_scores(
        self, within: Array, y: Array, eta: Array, weight: Array, /, **given: Array
    ) -> Array:
        return self.base.normal_scores(within, y, eta, weight, **self.own(given))

    def deviance(self, y: Array, eta: Array, weight: Array, /, **given: Array) -> Array:
        return (y - eta) ** 2 / self.variance_unit(**given)

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return y

    def information(self, eta: Array, weight: Array, /, **given: Array) -> Array:
        return weight / self.variance_unit(**given)
