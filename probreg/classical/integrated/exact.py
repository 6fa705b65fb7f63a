"""The integral where the noise is normal, so that it is exact."""

import functools
from abc import abstractmethod

import numpy as np

from probreg.arrays import Array
from probreg.classical.integrated.integrals import Frame, Integral, Mode, check_crossing
from probreg.data.design.design import Design
from probreg.model.predictors import Predictors
from probreg.numerics.newton import weighted_square
from probreg.numerics.parts import add
from probreg.numerics.rows import Block
from probreg.numerics.sparse.effects import Modes
from probreg.numerics.sparse.kernels import Matrix
from probreg.numerics.sparse.system import System

_SUMMED_ROWS = 65_536


def _columns(frame: Frame, block: Block) -> Array:
    return np.column_stack([block.X @ frame.basis, block.y - block.eta(frame.origin)])


def _variance(design: Design, given: Predictors | None, block: Block) -> Array | float:
    return 1.0 if given is None else design.family.variance_unit(**given.parameters(block))


def _log_sds(design: Design, given: Predictors) -> float:
    """Summed over the rows."""
    return design.rows.reduce(
        lambda block: block.frequency @ np.log(_variance(design, given, block)) / 2,
        size=_SUMMED_ROWS,
    )


def squares(
    design: Design, frame: Frame, system: System, given: Predictors | None = None
) -> Matrix:
    """All that a linear model needs of its rows: over each one's variance if `given`, else over 1."""

    def part(block: Block) -> Matrix:
        weight = block.counted(block.weight) / _variance(design, given, block)
        return system.sums(system.entries(block), weight, _columns(frame, block))

    # Each block gives sums as large as the factor, so there should be few.
    size = max(_SUMMED_ROWS, 10 * sum(each.size for each in system.zeros(1)))
    return Matrix(*design.rows.reduce(part, add, size))


class Quadratic(Integral):
    """A likelihood whose log is quadratic in the coefficients."""

    @abstractmethod
    def reduced(self, given: Predictors, root: Array) -> tuple[float, Array]:
        """The value is the first, minus half the second's quadratic form in the steps and -1."""

    def value(self, steps: Array, given: Predictors, root: Array) -> float:
        (constant, corner), signed = self.reduced(given, root), np.append(steps, -1)
        squares = signed @ corner @ signed
        # Only rounding makes them negative, and a search would follow it to a sigma of zero.
        return constant - squares / 2 if squares > 0 else np.nan

    def gradient(self, steps: Array, given: Predictors, root: Array) -> Array:
        return -self.reduced(given, root)[1][:-1] @ np.append(steps, -1)


class Weighted(Quadratic):
    """The empty case: there are no effects, and each row has its own variance."""

    def __init__(self, design: Design, frame: Frame) -> None:
        self.design, self.frame = design, frame

    def reduced(self, given: Predictors, root: Array) -> tuple[float, Array]:
        totals = self.design.totals
        if not self.design.encoding.is_least_squares:
            return totals.constant - _log_sds(self.design, given), self._squares(given)
        sigma = float(given.constants["sigma"])
        return totals.constant - totals.nobs * np.log(sigma), self._at_unit_sigma / np.square(sigma)

    def _squares(self, given: Predictors | None) -> Array:
        def part(block: Block) -> Array:
            weight = block.counted(block.weight) / _variance(self.design, given, block)
            return weighted_square(_columns(self.frame, block), weight)

        return self.design.rows.reduce(part, size=_SUMMED_ROWS)

    @functools.cached_property
    def _at_unit_sigma(self) -> Array:
        return self._squares(None)

    def mode(self, steps: Array, given: Predictors, root: Array) -> Mode:
        return Mode(np.empty(0), root, None, self.value(steps, given, root))

    def modes(self, steps: Array, given: Predictors, root: Array) -> Modes:
        return Modes.none()


class Exact(Quadratic):
    """It factorises for the effects' covariance over a constant sigma's square."""

    def __init__(self, design: Design, frame: Frame) -> None:
        check_crossing(design)
        self.design, self.frame, self.system = design, frame, System.of(design.group_survey)
        self._sums = functools.lru_cache(maxsize=32)(self._sum)
        self._reduced = functools.lru_cache(maxsize=32)(self._reduce)

    def _noise(self, given: Predictors) -> tuple[float, bytes]:
        """A sigma that all rows share; or else 1, and the parameters that set each one's."""
        layout = self.design.layout
        if self.design.encoding.is_least_squares:
            return float(given.constants["sigma"]), b""
        return 1.0, given.values[layout.mean.stop : layout.rest.stop].tobytes()

    def _sum(self, coef: bytes) -> tuple[Matrix, float]:
        """And the sum of the rows' log sigmas."""
        design, values = self.design, np.frombuffer(coef)
        if design.encoding.is_least_squares:
            return squares(design, self.frame, self.system), 0.0
        given = Predictors(design.layout, np.append(np.zeros(design.layout.mean.stop), values))
        return squares(design, self.frame, self.system, given), _log_sds(design, given)

    def _reduce(self, coef: bytes, ratio: bytes) -> tuple[float, Array]:
        (sums, logs), width = self._sums(coef), self.system.groups.width
        factor = self.system.factorise(sums, np.frombuffer(ratio).reshape(width, width).copy())
        return factor.log_det + logs, factor.matrix.corner

    def reduced(self, given: Predictors, root: Array) -> tuple[float, Array]:
        (sigma, coef), totals = self._noise(given), self.design.totals
        # Single digits of the ratio differ with sigma, and would miss the cache.
        mantissa, exponent = np.frexp(root / sigma)
        logs, corner = self._reduced(coef, np.ldexp(mantissa.round(14), exponent).tobytes())
        return totals.constant - totals.nobs * np.log(sigma) - logs, corner / np.square(sigma)

    def mode(self, steps: Array, given: Predictors, root: Array) -> Mode:
        (sigma, coef), system = self._noise(given), self.system
        factor = system.factorise(self._sums(coef)[0], root / sigma)
        standard = system.in_layout(factor.solve_back(factor.matrix.cross @ np.append(-steps, 1)))
        standard /= sigma
        loglik = self.value(steps, given, root) + factor.log_det + standard @ standard / 2
        return Mode(standard, root, factor, loglik)

    def modes(self, steps: Array, given: Predictors, root: Array) -> Modes:
        (sigma, coef), system = self._noise(given), self.system
        sums = self._sums(coef)[0]
        errors = system.factorise(sums, root / sigma).errors(sigma)
        pulled = errors.times(system.in_layout(sums.cross)) / sigma**2
        drift = -pulled[:, :-1]
        return Modes(pulled[:, -1] + drift @ steps, errors, drift @ np.linalg.inv(self.frame.basis))


def normal_integral(design: Design, frame: Frame) -> Quadratic:
    return (Exact if design.layout.groups else Weighted)(design, frame)
