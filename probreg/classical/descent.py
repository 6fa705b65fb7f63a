"""Plain gradient descent on the mean negative log-likelihood, as the textbooks have it."""

from dataclasses import dataclass, replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.qr import inverse, triangle
from probreg.design.rows import BLOCK_ROWS, Block
from probreg.families import Family


@dataclass(frozen=True)
class Descent:
    costs: Array
    coefs: Array  # by iteration, in the data's units
    converged: bool
    rose: bool  # the cost went up, which only too large a step can cause
    safe_step: float


def cost_and_gradient(family: Family, block: Block, coef: Array) -> tuple[float, Array]:
    """Linear: the sum of squared errors over 2N. Logistic: minus the mean log-likelihood kernel."""
    cost, gradient = 0.0, np.zeros(len(coef))
    for part in block.split(BLOCK_ROWS):  # each stays in the cache between its two products
        kernel, slope, _ = family.derivatives(part.y, part.eta(coef), part.weight)
        cost -= (part.frequency * kernel).sum()
        gradient -= (part.frequency * slope) @ part.X
    count = block.frequency.sum()
    return float(cost / count), gradient / count


def descend(
    family: Family, block: Block, anchor: Array, unit: Array, step: float | None, max_iter: int
) -> Descent:
    """Descend from zero, on the columns ``(X - anchor) / unit``."""
    block = replace(block, X=(block.X - anchor) / unit)
    bound = family.max_curvature * block.weight * block.frequency / block.frequency.sum()
    R = triangle(block.X * np.sqrt(bound)[:, None])
    safe_step, whitener = np.linalg.norm(R, 2) ** -2, inverse(R)

    costs: list[float] = []
    coef, path, converged = np.zeros(len(unit)), [], False
    for _ in range(max_iter + 1):
        with np.errstate(over="ignore", invalid="ignore"):
            cost, gradient = cost_and_gradient(family, block, coef)
        if costs and not cost <= 1e12 * costs[0]:
            break
        costs.append(cost)
        path.append(coef)
        # Whitened, the gradient says how far is left to go, however flat the valley is.
        enough = 1e-8 * cost**0.5 + 1e-14 * costs[0] ** 0.5
        converged = bool(np.linalg.norm(gradient @ whitener) <= enough)
        if converged:
            break
        coef = coef - (safe_step if step is None else step) * gradient

    coefs = np.array(path) / unit
    coefs[:, 0] -= coefs @ anchor
    rose = bool(np.any(~(np.diff([*costs, cost]) <= 1e-12 * costs[0])))
    return Descent(np.array(costs), coefs, converged, rose, float(safe_step))
