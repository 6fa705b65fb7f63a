"""The same integral for any family, by Laplace's method."""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.classical.integrated.integrals import Frame, Integral, Mode, check_crossing
from probreg.data.design.design import Design
from probreg.model.layout import Parameters
from probreg.model.predictors import Predictors
from probreg.numerics.rows import Block
from probreg.numerics.sparse.effects import EffectErrors, Modes
from probreg.numerics.sparse.system import Factor, System

_NEWTON_STEPS, _HALVINGS = 100, 40
_PASSES = 1000  # over the rows, in a usual fit
_AT_THE_MODE = 1e-10  # a step's mean length, in sds
_FAR_BELOW = 10.0  # in the log-density, for each effect
_NUDGE = 1e-4  # in eta's unit, to find how its curvature changes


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
        sums = self.system.sums(self.entries, curvature, np.zeros((len(curvature), 1)), _PASSES)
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
        slope = peak.slope + self.through_determinant(peak, factor.errors())
        return slope @ self.columns @ self.frame.basis

    def through_determinant(self, peak: EffectsPeak, errors: EffectErrors) -> Array:
        """How that part of the value changes with each row's eta, directly and as the mode moves."""
        direct = -self._bend(peak) * errors.variance(self.Z) / 2
        return direct - peak.curvature * (self.Z @ errors.times(direct @ self.Z))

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
