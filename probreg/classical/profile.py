"""Intervals and tests from the profile of a log-likelihood, penalised or not."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import null_space
from scipy.special import ndtr, ndtri

from probreg.classical.newton import Objective, maximise
from probreg.errors import ConvergenceError
from probreg.families import Array


def intervals(objective: Objective, coef: Array, root: Array, level: float) -> Array:
    """For each coefficient, the two values at which the likelihood-ratio test just rejects."""
    from scipy.optimize import brentq

    critical, top = ndtri(0.5 + level / 2), objective(coef, root).value
    bounds = np.empty((len(coef), 2))
    for j, se in enumerate(np.linalg.norm(root, axis=1)):
        for side, sign in enumerate((-1.0, 1.0)):
            fall = _profile(objective, coef, root, j, top)
            near, far = 0.0, sign * critical
            while fall(far) < critical:
                near, far = far, 1.5 * far
                if abs(far) > 1e12:
                    raise ConvergenceError("A profile never falls. Use the Wald interval.")
            reach = brentq(lambda t, fall=fall: fall(t) - critical, near, far, xtol=1e-7)
            bounds[j, side] = coef[j] + reach * se
    return bounds


def p_values(objective: Objective, coef: Array, root: Array) -> Array:
    """Likelihood-ratio tests that each coefficient is zero."""
    top, zeros = objective(coef, root).value, -coef / np.linalg.norm(root, axis=1)
    falls = [_profile(objective, coef, root, j, top)(zero) for j, zero in enumerate(zeros)]
    return 2 * ndtr(-np.array(falls))


def _profile(
    objective: Objective, coef: Array, root: Array, j: int, top: float
) -> Callable[[float], float]:
    """The root of twice the fall in the objective, with coefficient j moved by t standard errors."""
    unit = root[j] / np.linalg.norm(root[j])
    others = root @ null_space(unit[None, :])
    # The best coefficients by distance; each search starts on the line through the nearest.
    known = {0.0: (coef, top)}

    def visit(t: float) -> None:
        nearest = min(known, key=lambda other: abs(other - t))
        heading = (known[nearest][0] - coef) / nearest if nearest else root @ unit
        best = maximise(objective, coef + t * heading, others, max_iter=1000, tolerance=1e-5)
        if not best.converged:
            raise ConvergenceError("A profile did not converge. Use interval(method='wald').")
        known[t] = best.coef, best.value

    def fall(t: float) -> float:
        # Go out in stages: from one long jump, Newton's method may not come back.
        for stage in (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0):
            if stage < abs(t) and stage * np.sign(t) not in known:
                visit(stage * np.sign(t))
        if t not in known:
            visit(t)
        return float(np.sqrt(2 * max(top - known[t][1], 0.0)))

    return fall
