"""Intervals and tests from the profile of a log-likelihood, penalised or not."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import null_space
from scipy.special import ndtr, ndtri

from probreg import progress
from probreg.arrays import Array
from probreg.errors import ConvergenceError
from probreg.numerics.newton import Objective, Optimum, maximise, whitening

_STAGES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)  # standard errors
_FIRST_STEP, _LAST_STEP = 0.5, 3e-4  # standard errors; a bound is off by the last one's square
_NEAR_QUADRATIC = 0.25  # how far a fall may be from Wald's, as a share
_ROUNDING = 1e-4  # in the objective; the climbs stop well within this


def intervals(objective: Objective, peaks: list[Optimum], count: int, level: float) -> Array:
    """For the `count` coefficients, the outermost values that the likelihood-ratio test just rejects.

    `peaks` are the objective's, the highest first.
    """
    critical, bounds = ndtri(0.5 + level / 2), np.empty((count, 2))
    for j in progress.each(range(count), "Profile intervals", " terms"):
        for side, reach in enumerate((-critical, critical)):
            bound = _near_wald(objective, peaks[0], j, reach) if len(peaks) == 1 else None
            bounds[j, side] = _bracketed(objective, peaks, j, reach) if bound is None else bound
    return bounds


def p_values(objective: Objective, peaks: list[Optimum], count: int) -> Array:
    """Likelihood-ratio tests that each coefficient is zero."""
    terms = progress.each(range(count), "Profile tests", " terms")
    return 2 * ndtr(-np.array([_profile(objective, peaks, j)(0.0) for j in terms]))


def _near_wald(objective: Objective, peak: Optimum, j: int, reach: float) -> float | None:
    """Newton's method for the bound and its ridge at once (Venzon and Moolgavkar, 1988).

    It starts at Wald's bound, and gives up unless its steps shrink fast.
    """
    goal, root, longest = peak.value - reach**2 / 2, peak.root, _FIRST_STEP
    point = peak.point + reach * root @ root[j] / np.linalg.norm(root[j])
    while True:
        here = objective(point, root)
        if (whitener := whitening(here.curvature)) is None:
            return None
        root, gradient = root @ whitener, here.gradient @ whitener
        if not (room := gradient @ gradient + 2 * (here.value - goal)) > 0:
            return None
        step = gradient + np.copysign(room**0.5, reach) * root[j] / np.linalg.norm(root[j])
        point, length = point + root @ step, float(np.linalg.norm(step))
        if length < _LAST_STEP:
            return float(point[j])
        if not length < longest:
            return None
        longest = length / 2


def _bracketed(objective: Objective, peaks: list[Optimum], j: int, reach: float) -> float:
    """Search outwards from the outermost peak that the test does not reject."""
    from scipy.optimize import brentq

    inside = [peak for peak in peaks if peaks[0].value - peak.value < reach**2 / 2]
    peak = max(inside, key=lambda each: reach * each.point[j])
    centre, se, fall = peak.point[j], np.linalg.norm(peak.root[j]), _profile(objective, peaks, j)

    def excess(t: float) -> float:
        return fall(centre + t * se) - abs(reach)

    near, far = 0.0, reach
    while excess(far) < 0:
        near, far = far, 1.5 * far
        if abs(far) > 1e12:
            raise ConvergenceError("A profile never falls. Use the Wald interval.")
    return float(centre + se * brentq(excess, near, far, xtol=1e-7))


def _profile(objective: Objective, peaks: list[Optimum], j: int) -> Callable[[float], float]:
    """The root of twice the fall in the objective, with coefficient j held at a value."""
    ridges = [_ridge(objective, peak, j) for peak in peaks]

    def fall(value: float) -> float:
        heights = [height for ridge in ridges if (height := ridge(value)) is not None]
        if not heights:
            raise ConvergenceError("A profile did not converge. Use interval(method='wald').")
        drop = peaks[0].value - max(heights)
        if drop < -_ROUNDING:
            raise ConvergenceError(
                f"A profile rose {-drop:.3g} above the estimate, which is therefore only a local "
                "maximum. Look for wild values in the predictors, or use sample()."
            )
        return float(np.sqrt(2 * max(drop, 0.0)))

    return fall


def _ridge(objective: Objective, peak: Optimum, j: int) -> Callable[[float], float | None]:
    """The height of the ridge that runs from one peak; None where it cannot be followed."""
    coef, root, se = peak.point, peak.root, np.linalg.norm(peak.root[j])
    others = root @ null_space(root[j][None, :] / se)
    # The best coefficients by distance; each search starts on the line through the nearest.
    known = {0.0: (coef, peak.value)}

    def visit(t: float) -> None:
        nearest = min(known, key=lambda other: abs(other - t))
        heading = (known[nearest][0] - coef) / nearest if nearest else root @ root[j] / se
        best = maximise(objective, coef + t * heading, others, max_iter=1000, tolerance=1e-5)
        if best.converged:
            known[t] = best.point, best.value

    def height(value: float) -> float | None:
        t = float((value - coef[j]) / se)
        if t not in known:
            jump = maximise(objective, coef + t * root @ root[j] / se, others, 6, tolerance=1e-4)
            if (
                jump.converged
                and abs(peak.value - jump.value - t**2 / 2) < _NEAR_QUADRATIC * t**2 / 2
            ):
                return jump.value
        # Go out in stages: from one long jump, Newton's method may not come back.
        for stop in (*(np.sign(t) * stage for stage in _STAGES if stage < abs(t)), t):
            if stop not in known:
                visit(stop)
        return known[t][1] if t in known else None

    return height
