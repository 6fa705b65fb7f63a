"""The log-likelihood with the group effects integrated out: exactly, or by Laplace's method."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.data.design.design import Design
from probreg.errors import DataError, listing
from probreg.model.layout import Parameters
from probreg.model.predictors import Predictors
from probreg.numerics.parts import add
from probreg.numerics.rows import Block
from probreg.numerics.sparse.effects import Modes
from probreg.numerics.sparse.kernels import Matrix
from probreg.numerics.sparse.system import Factor, System, chain_and_crossed, count_effects
from probreg.numerics.triangles import inverse, triangle

_NEWTON_STEPS, _HALVINGS = 100, 40
_AT_THE_MODE = 1e-10  # a step's mean length, in sds
_FAR_BELOW = 10.0  # in the log-density, for each effect
_NUDGE = 1e-4  # in eta's unit, to find how its curvature changes
_SUMMED_ROWS = 65_536
_WEAKLY = 1e-3  # or a prior would leave a linear model a large response, and so few digits


@dataclass(frozen=True)
class Frame:
    """Coefficients as ``origin + basis @ steps``, so that sums of squares keep their digits."""

    origin: Array
    basis: Array

    @classmethod
    def of(cls, design: Design, factor: Array, pulls: Array | None = None) -> "Frame":
        """From R of the columns beside a rough eta; a step is about a standard error.

        `pulls` are the rows of a root of the priors' precision.
        """
        layout, unit, first = design.layout, design.baseline.unit, design.first_rows
        baseline = design.fixed.baseline_point()[layout.mean]
        if layout.used.start:
            factor = factor[1:, 1:]  # that of the centred columns
        if pulls is not None:
            rows = _WEAKLY * unit * pulls
            factor = np.vstack([factor, np.column_stack([rows, rows @ baseline])])
        size, R = factor.shape[1] - 1, triangle(factor)
        basis = inverse(R[:size, :size])
        has_guess = design.family.rough_eta(first.y, first.weight) is not None
        return cls(basis @ R[:size, size] if has_guess else baseline, basis * unit)

    def coef(self, steps: Array) -> Array:
        return self.origin + steps @ self.basis.T


class Mode(NamedTuple):
    """Of the effects, before the root scales them."""

    standard: Array
    root: Array
    factor: Factor
    loglik: float  # of the rows, given these effects


class Integral(ABC):
    """`steps` are along the frame's basis, and `root` is that of the effects' covariance.

    Of `given`, only the parameters other than the mean are read.
    """

    @abstractmethod
    def value(self, steps: Array, given: Predictors, root: Array) -> float: ...

    @abstractmethod
    def gradient(self, steps: Array, given: Predictors, root: Array) -> Array:
        """In the steps."""

    @abstractmethod
    def mode(self, steps: Array, given: Predictors, root: Array) -> Mode: ...

    @abstractmethod
    def modes(self, steps: Array, given: Predictors, root: Array) -> Modes: ...


def check_crossing(design: Design) -> None:
    """Refuse a factor of all the terms at once, if its dense part would be too large."""
    groups = design.layout.groups
    chain, crossed = chain_and_crossed(design.group_survey, range(len(groups.terms)))
    if (count := count_effects(groups, crossed)) <= limits.CROSSED_EFFECTS:
        return
    remedy = "Leave one of those terms out, or fit the rows of fewer levels."
    if design.has_group_sampler:
        remedy = "Use sample(), whose default sampler takes crossed terms one at a time."
    raise DataError(
        f"{listing({groups.terms[t].group for t in crossed})} and "
        f"{groups.terms[chain[0]].group!r} are crossed, which fills the factor for {count:,} "
        f"effects; the limit is {limits.CROSSED_EFFECTS:,}. {remedy}"
    )


def squares(
    design: Design, frame: Frame, system: System, given: Predictors | None = None
) -> Matrix:
    """All that a linear model needs of its rows: over each one's sigma if `given`, else over 1."""

    def part(block: Block) -> Matrix:
        columns = np.column_stack([block.X @ frame.basis, block.y - block.eta(frame.origin)])
        sigma = 1.0 if given is None else given.parameters(block)["sigma"]
        return system.sums(system.entries(block), block.counted(block.weight) / sigma**2, columns)

    # Each block gives sums as large as the factor, so there should be few.
    size = max(_SUMMED_ROWS, 10 * sum(each.size for each in system.zeros(1)))
    return Matrix(*design.rows.reduce(part, add, size))


class Exact(Integral):
    """For normal noise. It factorises for the effects' covariance over a constant sigma's square."""

    def __init__(self, design: Design, frame: Frame) -> None:
        check_crossing(design)
        self.design, self.frame, self.system = design, frame, System.of(design.group_survey)
        self._sums = functools.lru_cache(maxsize=32)(self._sum)
        self._reduced = functools.lru_cache(maxsize=32)(self._reduce)

    def _noise(self, given: Predictors) -> tuple[float, bytes]:
        """A constant sigma, or else 1; and any coefficients of its formula."""
        layout = self.design.layout
        coef = given.values[layout.mean.stop : layout.coef.stop]
        return float(given.constants.get("sigma", 1.0)), coef.tobytes()

    def _sum(self, coef: bytes) -> tuple[Matrix, float]:
        """And the sum of the rows' log sigmas."""
        design, values = self.design, np.frombuffer(coef)
        if not design.further:
            return squares(design, self.frame, self.system), 0.0
        given = Predictors(design.layout, np.append(np.zeros(design.layout.mean.stop), values))
        logs = design.totals.nobs * design.further["sigma"].moments.columns.mean @ values
        return squares(design, self.frame, self.system, given), logs

    def _reduce(self, coef: bytes, ratio: bytes) -> tuple[float, Array]:
        (sums, logs), width = self._sums(coef), self.system.groups.width
        factor = self.system.factorise(sums, np.frombuffer(ratio).reshape(width, width).copy())
        return factor.log_det + logs, factor.matrix.corner

    def reduced(self, given: Predictors, root: Array) -> tuple[float, Array]:
        """The value is the first, minus half the second's quadratic form in the steps and -1."""
        (sigma, coef), totals = self._noise(given), self.design.totals
        # Single digits of the ratio differ with sigma, and would miss the cache.
        mantissa, exponent = np.frexp(root / sigma)
        logs, corner = self._reduced(coef, np.ldexp(mantissa.round(14), exponent).tobytes())
        return totals.constant - totals.nobs * np.log(sigma) - logs, corner / sigma**2

    def value(self, steps: Array, given: Predictors, root: Array) -> float:
        (constant, corner), signed = self.reduced(given, root), np.append(steps, -1)
        return constant - signed @ corner @ signed / 2

    def gradient(self, steps: Array, given: Predictors, root: Array) -> Array:
        return -self.reduced(given, root)[1][:-1] @ np.append(steps, -1)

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


@dataclass(frozen=True)
class EffectsPeak:
    standard: Array  # the effects, before the root scales them
    eta: Array
    value: float  # of the rows' kernels and the effects' prior
    slope: Array
    curvature: Array
    parameters: Parameters  # of the rows


class Approximate(Integral):
    """For any family, by a normal approximation at the effects' mode."""

    def __init__(self, design: Design, frame: Frame, block: Block) -> None:
        check_crossing(design)
        self.family, self.groups, self.block = design.family, design.layout.groups, block
        self.constant, self.unit = design.totals.constant, design.baseline.unit
        self.layout, self.columns = design.layout, block.X[:, design.layout.used]
        self.frame, self.system = frame, System.of(design.group_survey)
        self.entries = self.system.entries(block)
        self.Z = self.groups.matrix(block.levels, block.slopes)
        self.standard = np.zeros(self.groups.size)  # the last mode, where the next search starts
        self.height = -np.inf  # the greatest of any mode so far

    def _derivatives(self, eta: Array, parameters: Parameters) -> list[Array]:
        block = self.block
        kernel, slopes, curvature = self.family.derivatives(
            block.y, eta, block.weight, **parameters
        )
        return [block.counted(each) for each in (kernel, slopes[0], curvature[0, 0])]

    def _factor(self, curvature: Array, root: Array) -> Factor:
        sums = self.system.sums(self.entries, curvature, np.zeros((len(curvature), 1)))
        return self.system.factorise(sums, root)

    def peak(self, steps: Array, given: Predictors, root: Array) -> tuple[EffectsPeak, Factor]:
        fixed = self.columns @ self.frame.coef(steps) + self.block.offset
        groups, system, parameters = self.groups, self.system, given.parameters(self.block)

        def at(standard: Array) -> EffectsPeak:
            eta = fixed + self.Z @ groups.scaled(root, standard)
            kernel, slope, curvature = self._derivatives(eta, parameters)
            value = kernel.sum() - standard @ standard / 2
            return EffectsPeak(
                standard,
                eta,
                value if np.isfinite(value) else -np.inf,
                slope,
                curvature,
                parameters,
            )

        here, previous = at(self.standard), np.inf
        # The last mode may be that of a wild trial, from which Newton's method would crawl back.
        if not here.value > self.height - _FAR_BELOW * groups.size:
            here = max(here, at(np.zeros(groups.size)), key=lambda each: each.value)
        for _ in range(_NEWTON_STEPS):
            factor = guide = self._factor(here.curvature, root)
            if np.isnan(factor.log_det):  # heavy tails curve upwards
                guide = self._factor(np.maximum(here.curvature, 0), root)
            slope = groups.scaled(root.T, here.slope @ self.Z) - here.standard
            whitened = guide.solve(slope[system.order])
            distance = np.sqrt(np.mean(whitened**2))
            if not distance > _AT_THE_MODE or previous <= distance < 1e-6:
                break
            step, previous = system.in_layout(guide.solve_back(whitened)), distance
            for _ in range(_HALVINGS):
                there = at(here.standard + step)
                if there.value >= here.value - 1e-10 * (1 + abs(here.value)):
                    break
                step /= 2
            else:
                break
            here = there
        if np.isfinite(here.value + factor.log_det):
            self.standard, self.height = here.standard, max(self.height, here.value)
        return here, factor

    def value(self, steps: Array, given: Predictors, root: Array) -> float:
        peak, factor = self.peak(steps, given, root)
        return peak.value - factor.log_det + self.constant

    def _bend(self, peak: EffectsPeak) -> Array:
        """How each row's curvature changes with its eta."""
        nudge = _NUDGE * self.unit
        below, above = (
            self._derivatives(peak.eta + by, peak.parameters)[2] for by in (-nudge, nudge)
        )
        return (above - below) / (2 * nudge)

    def gradient(self, steps: Array, given: Predictors, root: Array) -> Array:
        peak, factor = self.peak(steps, given, root)
        errors = factor.errors()
        # The determinant changes with each row's eta, directly and as the mode moves.
        direct = -self._bend(peak) * errors.variance(self.Z) / 2
        slope = peak.slope + direct - peak.curvature * (self.Z @ errors.times(direct @ self.Z))
        return slope @ self.columns @ self.frame.basis

    def mode(self, steps: Array, given: Predictors, root: Array) -> Mode:
        peak, factor = self.peak(steps, given, root)
        loglik = peak.value + peak.standard @ peak.standard / 2 + self.constant
        return Mode(peak.standard, root, factor, loglik)

    def modes(self, steps: Array, given: Predictors, root: Array) -> Modes:
        peak, factor = self.peak(steps, given, root)
        errors = factor.errors()
        block, layout = self.block, self.layout
        found = self.family.derivatives(block.y, peak.eta, block.weight, **peak.parameters)
        in_others = found.curvature[0, 1 : 1 + layout.locations.stop - layout.mean.stop]
        pulls = np.hstack([self.columns * peak.curvature[:, None], block.counted(in_others).T])
        drift = -errors.times(self.Z.T @ pulls)
        return Modes(self.groups.scaled(root, peak.standard), errors, drift)


def integral_of(design: Design, frame: Frame) -> Integral:
    if design.family.least_squares:
        return Exact(design, frame)
    need = f"A {design.family.name} model with group terms"
    return Approximate(design, frame, design.whole(need)[1])
