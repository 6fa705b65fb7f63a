"""Climb a surface whose slope is known in the coefficients, and found by differences in the rest."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.numerics.newton import Quadratic

_STEP = 1e-3  # in the rest, which are on log scales
_COEF_STEP = 1e-2  # in standard errors
_ROUNDS, _HALVINGS = 100, 30
_AIM, _ACCEPTED = 1e-5, 1e-3  # distances from the peak, in standard errors
_LONGEST = 2.0  # Newton's step, in any one of the rest
_HIGHER = 1e-6
_FLAT = 1e-5  # a curvature, in the rest


@dataclass(frozen=True)
class Surface:
    """A point holds `coefs` coefficients, and then the rest."""

    height: Callable[[Array], float]
    coefs: int = 0
    coef_slope: Callable[[Array], Array] = lambda point: np.empty(0)

    def value(self, point: Array) -> float:
        with np.errstate(all="ignore"):
            value = self.height(point)
        return float(value) if np.isfinite(value) else -np.inf

    def _moves(self, point: Array) -> Array:
        return _STEP * np.eye(len(point))[self.coefs :]

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        if (value := self.value(point)) == -np.inf:
            return value, np.zeros(len(point))
        with np.errstate(all="ignore"):
            in_coefs = self.coef_slope(point)
        rises = [self.value(point + move) - self.value(point - move) for move in self._moves(point)]
        return value, np.append(in_coefs, np.divide(rises, 2 * _STEP))

    def quadratic(self, point: Array) -> Quadratic:
        coefs, moves, value = self.coefs, self._moves(point), self.value(point)
        hessian = np.zeros((len(point), len(point)))
        with np.errstate(all="ignore"):
            in_coefs = self.coef_slope(point)
            up, down = (np.array([self.value(point + m) for m in s * moves]) for s in (1, -1))
            bends = up + down - 2 * value
            rest = np.diag(bends)
            for j, k in itertools.combinations(range(len(moves)), 2):
                both = moves[j] + moves[k]
                bend = self.value(point + both) + self.value(point - both) - 2 * value
                rest[j, k] = rest[k, j] = (bend - bends[j] - bends[k]) / 2
            hessian[coefs:, coefs:] = rest / _STEP**2
            for j in range(len(point) if coefs else 0):
                step = _COEF_STEP if j < coefs else _STEP
                move = step * np.eye(1, len(point), j)[0]
                change = self.coef_slope(point + move) - self.coef_slope(point - move)
                hessian[j, :coefs] = hessian[:coefs, j] = change / (2 * step)
            return Quadratic(value, np.append(in_coefs, (up - down) / (2 * _STEP)), -hessian)


@dataclass(frozen=True)
class Summit:
    point: Array
    value: float
    curvature: Array
    distance: float  # from a stationary point, in standard errors

    @property
    def converged(self) -> bool:
        return self.distance < _ACCEPTED

    def or_higher(self, other: "Summit") -> "Summit":
        return other if other.value > self.value + _HIGHER else self

    def root(self, coefs: int, held: Array) -> tuple[Array, Array]:
        """Of the inverse curvature in all but the `held`; and the directions that have none."""
        free = np.flatnonzero(~held)
        units, sizes, axes = _spectrum(self.curvature[np.ix_(free, free)], coefs)
        axes = np.eye(len(self.point))[:, free] @ (axes / units[:, None])
        curved = sizes > _FLAT
        return axes[:, curved] / np.sqrt(sizes[curved]), axes[:, ~curved]


def _spectrum(curvature: Array, coefs: int) -> tuple[Array, Array, Array]:
    """Each coordinate's unit, and the eigenvalues and axes in those units."""
    units = np.sqrt(np.abs(np.diag(curvature)))
    units[coefs:] = np.maximum(units[coefs:], 1.0)
    units[units == 0] = 1.0
    return units, *np.linalg.eigh(curvature / np.outer(units, units))


Move = Callable[[Surface, Array, Quadratic, Array], Array]  # given a basis that whitens


def newton_move(surface: Surface, point: Array, here: Quadratic, basis: Array) -> Array:
    step = basis @ (here.gradient @ basis)
    step /= max(np.abs(step[surface.coefs :]).max() / _LONGEST, 1.0)
    for _ in range(_HALVINGS):
        if surface.value(point + step) >= here.value - 1e-13 * abs(here.value):
            return point + step
        step /= 2
    return point


def climb(
    surface: Surface,
    point: Array,
    move: Move = newton_move,
    aim: float = _AIM,
    leaves: Callable[[Array], bool] = lambda point: False,
) -> Summit:
    previous = np.inf
    for rounds in itertools.count():
        here = surface.quadratic(point)
        if not np.isfinite(here.curvature).all():
            return Summit(point, here.value, np.eye(len(point)), np.inf)
        units, sizes, axes = _spectrum(here.curvature, surface.coefs)
        basis = axes / units[:, None] / np.sqrt(np.maximum(np.abs(sizes), _FLAT))
        distance = float(np.linalg.norm(here.gradient @ basis))
        if distance < aim or previous <= distance < _ACCEPTED or rounds == _ROUNDS or leaves(point):
            uphill = (
                _off_a_saddle(surface, point, here.value, basis[:, 0]) if sizes[0] < 0 else None
            )
            if uphill is None or rounds == _ROUNDS or leaves(point):
                break
            point, previous = uphill, np.inf
            continue
        moved, previous = move(surface, point, here, basis), distance
        if np.array_equal(moved, point):
            break
        point = moved
    return Summit(point, here.value, here.curvature, distance)


def _off_a_saddle(surface: Surface, point: Array, value: float, axis: Array) -> Array | None:
    """A variance of zero is always stationary, and may be a trough."""
    axis = axis / max(np.abs(axis[surface.coefs :]).max(), 1.0)
    others = [point + length * axis for length in (0.5, -0.5, 0.1, -0.1)]
    return next((other for other in others if surface.value(other) > value + 1e-7), None)
