"""The priors in force, as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.distributions import Flat, Normal, Prior, StudentT, general
from probreg.generative.priors import Priors, on_parameters
from probreg.layout import Layout

# Coefficients are stated in groups, one for each kind of prior.
GROUPS: dict[str, type[Prior]] = {"normal": Normal, "student": StudentT, "flat": Flat}
_RELEASED = 1e6  # times a prior's scale


def in_layout(resolved: Priors, layout: Layout) -> list[Any]:
    """The prior of each value. A column's applies to every linear predictor."""
    slopes = resolved.coef if isinstance(resolved.coef, Mapping) else {}
    by_column = [slopes.get(name, resolved.intercept) for name in layout.columns[layout.used]]
    priors, named = by_column * len(layout.per_predictor), on_parameters(resolved)
    for each in layout.others:
        priors += [resolved.intercept if each.is_intercept else named[each.name]] * len(each.names)
    return priors


@dataclass(frozen=True)
class PriorArrays:
    """Priors on theta, the coefficients with the intercept taken at `anchor`, and on the rest."""

    mu: Array
    scale: Array  # infinite for a flat prior
    nu: Array  # infinite for a normal or flat prior
    parameters: dict[str, Prior]
    anchor: Array

    @classmethod
    def of(cls, resolved: Priors, layout: Layout, means: Array) -> "PriorArrays":
        each = in_layout(resolved, layout)
        parameters = {p.name: each[place.start] for p, place in layout.blocks.items()}
        anchor = means if resolved.center else np.zeros(len(means))
        return cls.for_each(each[layout.coef], parameters, anchor)

    @classmethod
    def for_each(cls, priors: Sequence[Prior], parameters: dict, anchor: Array) -> "PriorArrays":
        priors = [general(prior) for prior in priors]
        return cls(
            mu=np.array([getattr(prior, "mu", 0.0) for prior in priors]),
            scale=np.array([getattr(prior, "sigma", np.inf) for prior in priors]),
            nu=np.array([getattr(prior, "nu", np.inf) for prior in priors]),
            parameters=parameters,
            anchor=anchor,
        )

    @property
    def flat(self) -> Array:
        return np.isinf(self.scale)

    @property
    def student(self) -> Array:
        return np.isfinite(self.nu)

    @property
    def groups(self) -> dict[str, Array]:
        """The positions of the coefficients in each of `GROUPS`."""
        masks = {"normal": ~self.flat & ~self.student, "student": self.student, "flat": self.flat}
        return {name: np.flatnonzero(mask) for name, mask in masks.items()}

    def arguments(self, group: str) -> list[Array]:
        """Those of a group's distribution, in the order of its fields."""
        fields = {"normal": [self.mu, self.scale], "student": [self.nu, self.mu, self.scale]}
        return [values[self.groups[group]] for values in fields.get(group, [])]

    def flattened(self) -> "PriorArrays":
        endless = np.full_like(self.mu, np.inf)
        flat: dict[str, Prior] = {name: Flat() for name in self.parameters}
        return replace(self, scale=endless, nu=endless, parameters=flat)

    def widened(self) -> "PriorArrays":
        """Priors so weak that the mode is where the data alone would have it."""
        return replace(self, scale=self.scale * _RELEASED, nu=np.full_like(self.nu, np.inf))

    def holding(self, held: Array) -> "PriorArrays":
        """Normal priors that keep these heavy-tailed coefficients central, and let the rest go."""
        scale = np.where(self.student & ~held, self.scale * _RELEASED, self.scale)
        return replace(self, scale=scale, nu=np.full_like(self.nu, np.inf))

    def in_tail(self, theta: Array) -> Array:
        """Which coefficients are where their prior's log-density curves upwards."""
        return ((theta - self.mu) / self.scale) ** 2 > self.nu

    def precision(self, theta: Array) -> Array:
        """That of the normal prior which pulls on theta as the true one does; to guide searches."""
        squares = ((theta - self.mu) / self.scale) ** 2
        return (1 + 1 / self.nu) / (1 + squares / self.nu) / self.scale**2
