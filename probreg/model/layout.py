"""Where each parameter of a model sits in a vector, and how it is kept in its range.

`values` are parameters as users know them. A `point` holds the same parameters, each transformed
to the whole real line, which is where optimisers and samplers move. Both may have leading axes.
"""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.model.ranges import CORRELATION, POSITIVE, Correlations, Range
from probreg.numerics.effect_layout import Groups

Parameters = dict[str, Any]  # all that is not a coefficient, by name: numbers, arrays or symbols


@dataclass(frozen=True)
class Parameter:
    """A block of parameters that are not coefficients."""

    name: str
    range: Range
    labels: tuple[str, ...] | None = None  # of a vector's entries; None for one number
    is_intercept: bool = False  # eta is measured against it, so it takes the intercept's place
    is_noise: bool = False  # the scale of the response around eta
    is_spread: bool = False  # it sets the variance for a given mean
    moves_mean: bool = False
    can_vanish: bool = False  # zero is an estimate like any other, as for a group term's sd
    words: str | None = None  # for a report, with a place for the response

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels or (self.name,)

    def in_words(self, response: str) -> str:
        if self.words:
            return self.words.format(response)
        return f"spread of {response} ({self.name})" if self.is_spread else self.name


@dataclass(frozen=True)
class Predictor:
    """Columns times coefficients: the mean's eta, one entry of it, or another parameter's."""

    prefix: str | None  # of its coefficients' names
    columns: tuple[str, ...]  # those that have coefficients
    coef: slice  # among the values
    span: slice  # of its columns, among those of all the designs
    parameter: Parameter | None = None  # which its range's link makes of it; None for the mean

    @property
    def names(self) -> list[str]:
        if self.prefix is None:
            return list(self.columns)
        return [f"{self.prefix} ~ {column}" for column in self.columns]


@dataclass(frozen=True)
class Curve:
    """A smooth's coefficients: a straight line's, and then those of wiggles that share a prior sd."""

    name: str
    coef: slice  # among the values

    @property
    def wiggles(self) -> slice:
        return slice(self.coef.start + 1, self.coef.stop)

    @property
    def rank(self) -> int:
        return self.wiggles.stop - self.wiggles.start

    @property
    def sd(self) -> str:
        return f"sd({self.name})"


@dataclass(frozen=True)
class Layout:
    """The coefficients, one predictor after another; the family's constants; the groups' variances."""

    columns: tuple[str, ...]  # of the mean's design
    parameters: tuple[Parameter, ...] = ()  # all of the family's
    levels: tuple[str, ...] | None = None  # the labels of eta's entries; None for one
    groups: Groups = Groups()  # noqa: RUF009  (it is frozen)
    designs: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of parameters with formulas
    curves: tuple[Curve, ...] = ()
    absorbed: tuple[int, ...] = ()  # how many levels each absorbed factor has

    @classmethod
    def unnamed(cls, columns: int) -> "Layout":
        """Coefficients alone, for a side calculation."""
        return cls(("",) * columns)

    @functools.cached_property
    def used(self) -> slice:
        """The design columns that have coefficients."""
        has_own_intercept = any(parameter.is_intercept for parameter in self.others)
        return slice(1 if has_own_intercept else 0, len(self.columns))

    @functools.cached_property
    def of_mean(self) -> list[Predictor]:
        columns = self.columns[self.used]
        width = len(columns)
        return [
            Predictor(level, columns, coef=slice(k * width, (k + 1) * width), span=self.used)
            for k, level in enumerate(self.levels or [None])
        ]

    @functools.cached_property
    def further(self) -> list[Predictor]:
        """Those of the parameters that have a formula."""
        found, start, first = [], self.mean.stop, len(self.columns)
        for each in self.parameters:
            if columns := self.designs.get(each.name):
                coef, span = slice(start, start + len(columns)), slice(first, first + len(columns))
                found.append(Predictor(each.name, columns, coef, span, parameter=each))
                start, first = coef.stop, span.stop
        return found

    @functools.cached_property
    def predictors(self) -> list[Predictor]:
        return self.of_mean + self.further

    @functools.cached_property
    def others(self) -> tuple[Parameter, ...]:
        """The constants: the parameters that have no formula."""
        return tuple(each for each in self.parameters if each.name not in self.designs)

    @functools.cached_property
    def mean(self) -> slice:
        """The mean's coefficients."""
        return slice(0, self.of_mean[-1].coef.stop)

    @functools.cached_property
    def coef(self) -> slice:
        return slice(0, self.predictors[-1].coef.stop)

    @functools.cached_property
    def rest(self) -> slice:
        """The family's constants."""
        return slice(self.coef.stop, self.coef.stop + sum(len(each.names) for each in self.others))

    @functools.cached_property
    def locations(self) -> slice:
        """The mean's coefficients, and any parameters that take the intercept's place."""
        stops = [place.stop for each, place in self.blocks.items() if each.is_intercept]
        return slice(0, max([self.mean.stop, *stops]))

    @functools.cached_property
    def curve_of(self) -> Array:
        """For each coefficient that is a wiggle, the number of its curve; else -1."""
        found = np.full(self.coef.stop, -1)
        for number, curve in enumerate(self.curves):
            found[curve.wiggles] = number
        return found

    @functools.cached_property
    def shown(self) -> Array:
        """The coefficients that mean something alone: not a curve's, nor an absorbed intercept."""
        is_shown = np.ones(self.coef.stop, dtype=bool)
        is_shown[:1] = not self.absorbed
        for curve in self.curves:
            is_shown[curve.coef] = False
        return np.flatnonzero(is_shown)

    @property
    def effect_count(self) -> int:
        """Of the group terms, or of the absorbed factors."""
        return self.groups.size + sum(self.absorbed)

    @functools.cached_property
    def vanishing(self) -> list[int]:
        """Where the constants are whose estimate may be zero."""
        return [place.start for each, place in self.blocks.items() if each.can_vanish]

    @property
    def has_variances(self) -> bool:
        """Whether an estimate needs the search that can end at a variance of zero."""
        return bool(self.groups or self.vanishing)

    @property
    def variances(self) -> slice:
        """The sds and correlations of the group terms."""
        return slice(self.rest.stop, self.size)

    @functools.cached_property
    def group_blocks(self) -> dict[Parameter, slice]:
        groups, middle = self.groups, self.rest.stop + self.groups.width
        sds = Parameter("group_sd", POSITIVE, tuple(groups.sds))
        cors = Parameter("group_cor", Correlations(CORRELATION.words, groups), tuple(groups.cors))
        blocks = {sds: slice(self.rest.stop, middle), cors: slice(middle, self.size)}
        return {parameter: place for parameter, place in blocks.items() if parameter.labels}

    @functools.cached_property
    def all_blocks(self) -> dict[Parameter, slice]:
        return self.blocks | self.group_blocks

    @functools.cached_property
    def blocks(self) -> dict[Parameter, slice]:
        start, blocks = self.coef.stop, {}
        for parameter in self.others:
            blocks[parameter] = slice(start, start + len(parameter.names))
            start = blocks[parameter].stop
        return blocks

    @functools.cached_property
    def names(self) -> list[str]:
        names = [name for predictor in self.predictors for name in predictor.names]
        names += [name for parameter in self.others for name in parameter.names]
        return names + self.groups.sds + self.groups.cors

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def input_count(self) -> int:
        """How many numbers a row's distribution depends on: eta's, and the other parameters."""
        return len(self.predictors) + self.rest.stop - self.coef.stop

    @property
    def intercepts(self) -> tuple[list[int], list[int]]:
        """Where the intercepts, or what takes their place, are among the values and the inputs."""
        count = len(self.predictors)
        for parameter, place in self.blocks.items():
            if parameter.is_intercept:
                places = list(range(place.start, place.stop))
                return places, [j - self.coef.stop + count for j in places]
        return [each.coef.start for each in self.of_mean], list(range(len(self.of_mean)))

    @property
    def outcomes(self) -> int:
        """How many free numbers a row's mean has: one, or all the response's levels but one."""
        return len(self.intercepts[0])

    @property
    def is_plain(self) -> bool:
        """Whether a row's distribution depends on one number alone, its eta."""
        return self.levels is None and not self.parameters

    def for_each_coef(self, by_column: Array) -> Array:
        """Of the mean."""
        return np.tile(by_column[self.used], len(self.of_mean))

    def split(self, values: Array) -> tuple[Array, Parameters]:
        """The mean's coefficients as [levels by] design columns, and the constants by name."""
        coef = values[..., self.mean]
        if self.levels is not None:
            coef = coef.reshape(*coef.shape[:-1], len(self.levels), -1)
        if self.used.start:
            coef = np.concatenate([np.zeros((*coef.shape[:-1], 1)), coef], axis=-1)
        parameters = {
            parameter.name: values[..., place if parameter.labels else place.start]
            for parameter, place in self.blocks.items()
        }
        return coef, parameters

    def noise(self, parameters: Parameters) -> Array | float:
        """The scale of the response around eta, if these parameters have one; else 1."""
        names = [each.name for each in self.parameters if each.is_noise]
        return parameters.get(names[0], 1.0) if names else 1.0

    def join(self, coef: Array, parameters: Parameters) -> Array:
        others = (np.ravel(parameters[parameter.name]) for parameter in self.others)
        return np.concatenate([coef, *others])

    def constrain(self, point: Array) -> Array:
        values = point.copy()
        for parameter, place in self.all_blocks.items():
            values[..., place] = parameter.range.constrain(point[..., place])
        return values

    def unconstrain(self, values: Array) -> Array:
        point = values.copy()
        for parameter, place in self.all_blocks.items():
            point[..., place] = parameter.range.unconstrain(values[..., place])
        return point

    def carry(self, point: Array, moves: Array, back: bool = False) -> Array:
        """How the values move when the point does along each column; or the other way `back`."""
        carried = moves.copy()
        for parameter, place in self.blocks.items():
            jacobian = parameter.range.jacobian(point[place])
            carried[place] = (np.linalg.inv(jacobian) if back else jacobian) @ moves[place]
        return carried

    def pull_back(self, point: Array, gradient: Array) -> Array:
        """A gradient in the values, as one in the point."""
        pulled = gradient.copy()
        for parameter, place in self.blocks.items():
            pulled[place] = gradient[place] @ parameter.range.jacobian(point[place])
        return pulled

    def bend(self, point: Array) -> Array:
        bend = np.zeros(self.size)
        for parameter, place in self.blocks.items():
            bend[place] = parameter.range.bend(parameter.range.constrain(point[place]))
        return bend

    def uncentre(self, point: Array, anchor: Array) -> Array:
        """The point for columns X, from that for X - anchor. It is linear, so it suits steps too."""
        moved = point.copy()
        for each in self.predictors:
            shift = point[..., each.coef] @ anchor[each.span]
            if self.used.start:
                moved[..., self.intercepts[0][0]] += shift  # the others are steps from the first
            else:
                moved[..., each.coef.start] -= shift
        return moved

    def centre(self, point: Array, anchor: Array) -> Array:
        return self.uncentre(point, -anchor)
