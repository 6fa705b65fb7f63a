"""Intervals and tests from the profile of a log-likelihood, penalised or not."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import null_space
from scipy.special import ndtr, ndtri

from probreg.arrays import Array
from probreg.classical.newton import Objective, Optimum, maximise
from probreg.errors import ConvergenceError

_STAGES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)  # standard errors
_ROUNDING = 1e-4  # in the objective; the climbs stop well within this


def intervals(objective: Objective, peaks: list[Optimum], count: int, level: float) -> Array:
    """For the `count` coefficients, the outermost values that the likelihood-ratio test just rejects.

    `peaks` are the objective's, the highest first.
    """
    from scipy.optimize import brentq

    critical, top = ndtri(0.5 + level / 2), peaks[0]
    inside = [peak for peak in peaks if top.value - peak.value < critical**2 / 2]
    bounds = np.empty((count, 2))
    for j in range(count):
        fall = _profile(objective, peaks, j)
        for side, outermost in enumerate((np.argmin, np.argmax)):
            peak = inside[int(outermost([peak.point[j] for peak in inside]))]
            centre, se = peak.point[j], np.linalg.norm(peak.root[j])

            def excess(t: float, centre: Any = centre, se: Any = se, fall: Any = fall) -> float:
                return fall(centre + t * se) - critical

            near, far = 0.0, critical if side else -critical
            while excess(far) < 0:
                near, far = far, 1.5 * far
                if abs(far) > 1e12:
                    raise ConvergenceError("A profile never falls. Use the Wald interval.")
            bounds[j, side] = centre + se * brentq(excess, near, far, xtol=1e-7)
    return bounds


def p_values(objective: Objective, peaks: list[Optimum], count: int) -> Array:
    """Likelihood-ratio tests that each coefficient is zero."""
    falls = [_profile(objective, peaks, j)(0.0) for j in range(count)]
    return 2 * ndtr(-np.array(falls))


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
        # Go out in stages: from one long jump, Newton's method may not come back.
        for stop in (*(np.sign(t) * stage for stage in _STAGES if stage < abs(t)), t):
            if stop not in known:
                visit(stop)
        return known[t][1] if t in known else None

    return height
