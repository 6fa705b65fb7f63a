"""Where each parameter of a model sits in a vector, and how it is kept in its range.

`values` are parameters as users know them. A `point` holds the same parameters, each transformed
to the whole real line, which is where optimisers and samplers move. Both may have leading axes.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from probreg.arrays import Array
from probreg.groups import Groups

Parameters = dict[str, Any]  # all that is not a coefficient, by name: numbers, arrays or symbols


@dataclass(frozen=True)
class Range:
    """The whole real line. Each range has the transform that PyMC gives it."""

    words: str

    def constrain(self, point: Array) -> Array:
        return point

    def unconstrain(self, values: Array) -> Array:
        return values

    def jacobian(self, point: Array) -> Array:
        return np.eye(len(point))

    def bend(self, point: Array) -> Array:
        """The transform's second derivative over its first, along each axis."""
        return np.zeros(len(point))

    def interval(self, values: Array, reach: Array) -> Array:
        """Parameters by lower and upper, for ends that would be `reach` away without a range."""
        point = self.unconstrain(values)
        step = reach / np.diag(self.jacobian(point))
        return self.constrain(np.column_stack([point - step, point + step]))


class Positive(Range):
    def constrain(self, point: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(point)

    def unconstrain(self, values: Array) -> Array:
        return np.log(values)

    def jacobian(self, point: Array) -> Array:
        return np.diag(self.constrain(point))

    def bend(self, point: Array) -> Array:
        return np.ones(len(point))


class Share(Range):
    def constrain(self, point: Array) -> Array:
        return expit(point)

    def unconstrain(self, values: Array) -> Array:
        return logit(values)

    def jacobian(self, point: Array) -> Array:
        return np.diag(expit(point) * expit(-point))

    def bend(self, point: Array) -> Array:
        return 1 - 2 * expit(point)


class Rising(Range):
    """The first value, then the log of each step up."""

    def constrain(self, point: Array) -> Array:
        with np.errstate(over="ignore"):
            steps = np.concatenate([point[..., :1], np.exp(point[..., 1:])], axis=-1)
        return np.cumsum(steps, axis=-1)

    def unconstrain(self, values: Array) -> Array:
        return np.concatenate([values[..., :1], np.log(np.diff(values))], axis=-1)

    def jacobian(self, point: Array) -> Array:
        return np.tri(len(point)) * np.append(1.0, np.exp(point[1:]))

    def bend(self, point: Array) -> Array:
        return np.append(0.0, np.ones(len(point) - 1))

    def interval(self, values: Array, reach: Array) -> Array:
        return np.column_stack([values - reach, values + reach])


@dataclass(frozen=True)
class Correlations(Range):
    """Those of all the group terms. A point holds each partial correlation's Fisher's z, doubled."""

    groups: Groups

    def constrain(self, point: Array) -> Array:
        return self.groups.from_partials(np.tanh(point / 2))

    def unconstrain(self, values: Array) -> Array:
        return 2 * np.arctanh(self.groups.partials(values))

    def interval(self, values: Array, reach: Array) -> Array:
        point, step = np.arctanh(values), reach / (1 - values**2)
        return np.tanh(np.column_stack([point - step, point + step]))


REAL = Range("any number")
POSITIVE = Positive("above zero")
SHARE = Share("between 0 and 1")
RISING = Rising("in rising order")
CORRELATION = Range("between -1 and 1")


@dataclass(frozen=True)
class Parameter:
    """A block of parameters that are not coefficients."""

    name: str
    range: Range
    labels: tuple[str, ...] | None = None  # of a vector's entries; None for one number
    is_intercept: bool = False  # eta is measured against it, so it takes the intercept's place
    is_noise: bool = False  # the scale of the response around eta

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels or (self.name,)


@dataclass(frozen=True)
class Layout:
    """The coefficients, one linear predictor after another; the family's blocks; the groups'."""

    columns: tuple[str, ...]  # of the design
    others: tuple[Parameter, ...] = ()
    predictors: tuple[str, ...] | None = None  # the labels of eta's entries; None for one
    groups: Groups = Groups()  # noqa: RUF009  (it is frozen)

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
    def per_predictor(self) -> list[slice]:
        width = len(self.columns[self.used])
        count = 1 if self.predictors is None else len(self.predictors)
        return [slice(k * width, (k + 1) * width) for k in range(count)]

    @functools.cached_property
    def coef(self) -> slice:
        return slice(0, self.per_predictor[-1].stop)

    @functools.cached_property
    def rest(self) -> slice:
        """The family's own parameters."""
        return slice(self.coef.stop, self.coef.stop + sum(len(each.names) for each in self.others))

    @functools.cached_property
    def locations(self) -> slice:
        """The coefficients, and any parameters that take the intercept's place."""
        stops = [place.stop for each, place in self.blocks.items() if each.is_intercept]
        return slice(0, max([self.coef.stop, *stops]))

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
        names = list(self.columns[self.used])
        if self.predictors is not None:
            names = [f"{predictor} ~ {name}" for predictor in self.predictors for name in names]
        names += [name for parameter in self.others for name in parameter.names]
        return names + self.groups.sds + self.groups.cors

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def inputs(self) -> int:
        """How many numbers a row's distribution depends on: eta's, and the other parameters."""
        return len(self.per_predictor) + self.rest.stop - self.coef.stop

    @property
    def intercepts(self) -> tuple[list[int], list[int]]:
        """Where the intercepts, or what takes their place, are among the values and the inputs."""
        count = len(self.per_predictor)
        for parameter, place in self.blocks.items():
            if parameter.is_intercept:
                places = list(range(place.start, place.stop))
                return places, [j - self.coef.stop + count for j in places]
        return [place.start for place in self.per_predictor], list(range(count))

    @property
    def outcomes(self) -> int:
        """How many free numbers a row's mean has: one, or all the response's levels but one."""
        return len(self.intercepts[0])

    @property
    def is_plain(self) -> bool:
        """Whether a row's distribution depends on one number alone, its eta."""
        return self.predictors is None and not self.others

    def for_each_coef(self, by_column: Array) -> Array:
        return np.tile(by_column[self.used], len(self.per_predictor))

    def split(self, values: Array) -> tuple[Array, Parameters]:
        """Coefficients as [predictors by] design columns, and the other parameters by name."""
        coef = values[..., self.coef]
        if self.predictors is not None:
            coef = coef.reshape(*coef.shape[:-1], len(self.predictors), -1)
        if self.used.start:
            coef = np.concatenate([np.zeros((*coef.shape[:-1], 1)), coef], axis=-1)
        parameters = {
            parameter.name: values[..., place if parameter.labels else place.start]
            for parameter, place in self.blocks.items()
        }
        return coef, parameters

    def noise(self, parameters: Parameters) -> Array | float:
        """The scale of the response around eta, if the family has one; else 1."""
        return next((parameters[each.name] for each in self.others if each.is_noise), 1.0)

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
            bend[place] = parameter.range.bend(point[place])
        return bend

    def sum_rows(self, X: Array, slopes: Array) -> Array:
        """The gradient in the values of a sum of rows, from their slopes in eta and the rest."""
        count = len(self.per_predictor)
        # Unlike @, np.dot lets go of the GIL when its result is short.
        in_coef = [np.dot(slope, X[:, self.used]) for slope in slopes[:count]]
        return np.concatenate([*in_coef, slopes[count:].sum(axis=1)])

    def uncentre(self, point: Array, anchor: Array) -> Array:
        """The point for columns X, from that for X - anchor. It is linear, so it suits steps too."""
        moved = point.copy()
        for place in self.per_predictor:
            shift = point[..., place] @ anchor[self.used]
            if self.used.start:
                moved[..., self.intercepts[0][0]] += shift  # the others are steps from the first
            else:
                moved[..., place.start] -= shift
        return moved

    def centre(self, point: Array, anchor: Array) -> Array:
        return self.uncentre(point, -anchor)
