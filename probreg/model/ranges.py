"""The range of a parameter, with the link that takes it to the whole real line."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from probreg.arrays import Array
from probreg.numerics.effect_layout import Groups


@dataclass(frozen=True)
class Range:
    """The whole real line. Each range has the transform that PyMC gives it."""

    words: str
    link: str | None = field(default=None, kw_only=True)  # the transform's name

    def constrain(self, point: Array) -> Array:
        return point

    def unconstrain(self, values: Array) -> Array:
        return values

    def slope(self, values: Array) -> Array:
        """The derivative of each value in its own entry of the point."""
        return np.ones(np.shape(values))

    def jacobian(self, point: Array) -> Array:
        return np.diag(self.slope(self.constrain(point)))

    def bend(self, values: Array) -> Array:
        """The transform's second derivative over its first, along each axis."""
        return np.zeros(np.shape(values))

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

    def slope(self, values: Array) -> Array:
        return values

    def bend(self, values: Array) -> Array:
        return np.ones(np.shape(values))


class Share(Range):
    def constrain(self, point: Array) -> Array:
        return expit(point)

    def unconstrain(self, values: Array) -> Array:
        return logit(values)

    def slope(self, values: Array) -> Array:
        return values * (1 - values)

    def bend(self, values: Array) -> Array:
        return 1 - 2 * values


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

    def bend(self, values: Array) -> Array:
        return np.append(0.0, np.ones(len(values) - 1))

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
POSITIVE = Positive("above zero", link="log")
SHARE = Share("between 0 and 1", link="logit")
RISING = Rising("in rising order")
CORRELATION = Range("between -1 and 1")
