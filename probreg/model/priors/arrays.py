"""The priors in force, as plain arrays."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.model.layout import Layout
from probreg.model.priors.distributions import (
    LKJ,
    Flat,
    Horseshoe,
    Laplace,
    Normal,
    Prior,
    StudentT,
    general,
)
from probreg.model.priors.stated import Priors, on_parameters
from probreg.numerics.effect_layout import Groups


@dataclass(frozen=True)
class Wiggle(Prior):
    """Normal around zero, with its curve's sd."""


# Coefficients are stated in groups, one for each kind of prior.
GROUPS: dict[str, type[Prior]] = {
    "normal": Normal,
    "student": StudentT,
    "flat": Flat,
    "laplace": Laplace,
    "horseshoe": Horseshoe,
    "wiggle": Wiggle,
}
_USUAL = ("normal", "student", "flat")  # stated even if empty, so that one graph serves any mix
_RELEASED = 1e6  # times a prior's scale


def in_layout(resolved: Priors, layout: Layout) -> list[Any]:
    """The prior of each value. A column's applies to every entry of the mean's eta."""
    slopes = resolved.coef if isinstance(resolved.coef, Mapping) else {}
    by_column = [slopes.get(name, resolved.intercept) for name in layout.columns[layout.used]]
    priors: list[Any] = by_column * len(layout.of_mean)
    priors += [slopes.get(name) for each in layout.further for name in each.names]
    priors = [Wiggle() if curve >= 0 else prior for prior, curve in zip(priors, layout.curve_of)]
    named = on_parameters(resolved)
    for each in layout.others:
        priors += [resolved.intercept if each.is_intercept else named[each.name]] * len(each.names)
    return priors + [named[name] for name in layout.names[layout.variances]]


@dataclass(frozen=True)
class PriorArrays:
    """Priors on theta, the coefficients with the intercept taken at `anchor`, and on the rest."""

    group: Array  # of each coefficient, by its name in `GROUPS`
    mu: Array
    scale: Array  # infinite for a flat prior; for a horseshoe, that of its slab
    nu: Array  # infinite but for a Student prior
    parameters: dict[str, Prior]
    anchor: Array
    shrinkage: tuple[float, ...] = ()  # a horseshoe's other arguments, which come from the data
    variances: tuple[Prior, ...] = ()  # of the group terms: on every sd, then every correlation
    smoothing: tuple[Prior, ...] = ()  # on each curve's sd
    curve_of: Array = field(default_factory=lambda: np.empty(0, int))  # for each wiggle
    resolution: Array = field(default_factory=lambda: np.empty(0))  # about its standard error

    @classmethod
    def of(cls, resolved: Priors, layout: Layout, means: Array) -> "PriorArrays":
        each = in_layout(resolved, layout)
        parameters = {p.name: each[place.start] for p, place in layout.blocks.items()}
        anchor = means if resolved.center else np.zeros(len(means))
        arrays = cls.for_each(each[layout.coef], parameters, anchor)
        return replace(
            arrays,
            variances=tuple(each[layout.variances]),
            smoothing=tuple(on_parameters(resolved)[curve.sd] for curve in layout.curves),
            curve_of=layout.curve_of[layout.curve_of >= 0],
        )

    @classmethod
    def for_each(cls, priors: Sequence[Prior], parameters: dict, anchor: Array) -> "PriorArrays":
        priors = [general(prior) for prior in priors]
        names = {kind: name for name, kind in GROUPS.items()}
        return cls(
            group=np.array([names[type(prior)] for prior in priors], dtype=str),
            mu=np.array([getattr(prior, "mu", 0.0) for prior in priors]),
            scale=np.array([getattr(p, "sigma", getattr(p, "b", np.inf)) for p in priors]),
            nu=np.array([getattr(prior, "nu", np.inf) for prior in priors]),
            parameters=parameters,
            anchor=anchor,
        )

    @property
    def flat(self) -> Array:
        return self.group == "flat"

    @property
    def student(self) -> Array:
        return self.group == "student"

    @property
    def laplace(self) -> Array:
        return self.group == "laplace"

    @property
    def horseshoe(self) -> Array:
        return self.group == "horseshoe"

    @property
    def wiggle(self) -> Array:
        return self.group == "wiggle"

    @property
    def is_gaussian(self) -> bool:
        """Given the curves' sds."""
        return bool(np.all((self.group == "normal") | self.flat | self.wiggle))

    @property
    def own_parameters(self) -> int:
        """How many numbers a horseshoe adds to a point."""
        return int(self.horseshoe.sum()) + 2 if self.horseshoe.any() else 0

    @functools.cached_property
    def groups(self) -> dict[str, Array]:
        """The positions of the coefficients in each group that is stated."""
        places = {name: np.flatnonzero(self.group == name) for name in GROUPS}
        return {name: each for name, each in places.items() if len(each) or name in _USUAL}

    def arguments(self, group: str) -> list[Array]:
        """Those of a group's distribution, in the order of its fields."""
        fields = {
            "normal": [self.mu, self.scale],
            "student": [self.nu, self.mu, self.scale],
            "flat": [],
            "laplace": [self.mu, self.scale],
            "horseshoe": [self.scale, *(np.full(len(self.mu), each) for each in self.shrinkage)],
        }
        if group == "wiggle":
            return [self.curve_of, self.resolution]
        return [values[self.groups[group]] for values in fields[group]]

    def _as_normal(self, which: Array, scale: Array) -> "PriorArrays":
        return replace(
            self,
            group=np.where(which, "normal", self.group),
            scale=np.where(which, scale, self.scale),
            nu=np.where(which, np.inf, self.nu),
        )

    @classmethod
    def flat_for(cls, layout: Layout, anchor: Array) -> "PriorArrays":
        """The priors under which the mode is the MLE."""
        flat = {each.name: Flat() for each in layout.others}
        arrays, groups = cls.for_each([Flat()] * layout.coef.stop, flat, anchor), layout.groups
        return replace(arrays, variances=(Flat(),) * groups.width + (LKJ(1),) * len(groups.cors))

    def given(self, sds: Array) -> "PriorArrays":
        """With the curves' sds held at these. An infinite one leaves its wiggles free."""
        scale = self.scale.copy()
        scale[self.wiggle] = sds[self.curve_of]
        group = np.where(self.wiggle, np.where(np.isinf(scale), "flat", "normal"), self.group)
        return replace(self, group=group, scale=scale, smoothing=())

    def widened(self) -> "PriorArrays":
        """Priors so weak that the mode is where the data alone would have it."""
        return self._as_normal(~self.flat, self.scale * _RELEASED)

    def holding(self, held: Array) -> "PriorArrays":
        """Normal priors that keep these heavy-tailed coefficients central, and let the rest go."""
        return self._as_normal(self.student, np.where(held, self.scale, self.scale * _RELEASED))

    def rounded(self, theta: Array) -> "PriorArrays":
        """With a normal in place of each Laplace prior, whose sharp peak stops Newton's method."""
        with np.errstate(divide="ignore"):
            return self._as_normal(self.laplace, self.precision(theta) ** -0.5)

    def in_tail(self, theta: Array) -> Array:
        """Which coefficients are where their prior's log-density curves upwards."""
        return ((theta - self.mu) / self.scale) ** 2 > self.nu

    def precision(self, theta: Array) -> Array:
        """That of the normal prior which pulls on theta as the true one does; to guide searches."""
        squares = ((theta - self.mu) / self.scale) ** 2
        smooth = (1 + 1 / self.nu) / (1 + squares / self.nu)
        # At its peak, a Laplace prior gets the normal of its own variance.
        return np.where(self.laplace, (4 + squares) ** -0.5, smooth) / self.scale**2


def beta_shapes(groups: Groups, priors: Sequence[Any]) -> Array:
    """Under LKJ priors, the partial correlations are independent betas with these shapes."""
    return np.array([prior.eta for prior in priors[groups.width :]]) + groups.jacobian_powers
