"""Plain gradient descent on the mean negative log-likelihood, as the textbooks have it."""

from dataclasses import dataclass, replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.likelihood import likelihood, value_and_gradient
from probreg.data.design.design import Design
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.numerics.newton import made_definite, whitening
from probreg.numerics.rows import BLOCK_ROWS, Block, Rows
from probreg.numerics.triangles import inverse, triangle


@dataclass(frozen=True)
class Descent:
    costs: Array
    points: Array  # by iteration, in the data's units
    converged: bool
    rose: bool  # the cost went up, which only too large a step can cause
    safe_step: float


def cost_and_gradient(
    family: Likelihood, layout: Layout, block: Block, point: Array
) -> tuple[float, Array]:
    """Minus the mean kernel; for least squares at sigma 1, the sum of squared errors over 2N."""
    cost, gradient = 0.0, np.zeros(len(point))
    for part in block.split(BLOCK_ROWS):  # each stays in the cache between its two products
        value, slope = value_and_gradient(family, layout, point, part)
        cost, gradient = cost - value, gradient - slope
    count = block.frequency.sum()
    return float(cost / count), gradient / count


def descend(
    design: Design, block: Block, standardize: bool, step: float | None, max_iter: int
) -> Descent:
    """Descend from zero where the curvature has a bound, and else from the baseline."""
    family, layout = design.family, design.layout
    anchor, unit = np.zeros(len(design.columns)), np.ones(len(design.columns))
    if standardize:
        anchor, unit = design.anchor, design.moments.columns.unit(design.intercept)
    point, moving = np.zeros(layout.size), slice(None)
    if family.max_curvature is not None:
        block, moving = replace(block, X=(block.X - anchor) / unit), layout.coef
        bound = family.max_curvature * block.counted(block.weight) / block.frequency.sum()
        R = triangle(block.X * np.sqrt(bound)[:, None])
        safe_step, whitener = float(np.linalg.norm(R, 2) ** -2), inverse(R)
    else:
        unit = unit / design.baseline.unit if standardize else unit
        block = replace(block, X=(block.X - anchor) / unit)
        point = design.baseline_point()
        point[layout.coef] *= unit[0]  # only the intercepts are not zero
        safe_step, whitener = _local_step(family, layout, block, point)
    backtracks = step is None and family.max_curvature is None

    costs: list[float] = []
    path: list[Array] = []
    converged, rate = False, safe_step if step is None else step
    while len(costs) <= max_iter:
        with np.errstate(all="ignore"):
            cost, gradient = cost_and_gradient(family, layout, block, point)
        if backtracks and costs and not cost <= costs[-1] + 1e-13 * abs(costs[-1]):
            point, rate = (point + path[-1]) / 2, rate / 2
            continue
        if costs and not cost - costs[0] <= 1e12 * abs(costs[0]):
            break
        costs.append(cost)
        path.append(point)
        # Whitened, the gradient says how far is left to go, however flat the valley is.
        enough = 1e-8 * cost**0.5 + 1e-14 * costs[0] ** 0.5 if family.max_curvature else 1e-8
        converged = bool(np.linalg.norm(gradient[moving] @ whitener) <= enough)
        if converged:
            break
        point = point.copy()
        point[moving] -= rate * gradient[moving]

    points = np.array(path)
    points[:, layout.coef] /= layout.for_each_coef(unit)
    rose = bool(np.any(~(np.diff([*costs, cost]) <= 1e-12 * abs(costs[0]))))
    return Descent(np.array(costs), layout.uncentre(points, anchor), converged, rose, safe_step)


def _local_step(
    family: Likelihood, layout: Layout, block: Block, point: Array
) -> tuple[float, Array]:
    """The step that suits the curvature at the start, and a whitener of that curvature."""
    here = likelihood(Rows.of(block), family, layout)(point, np.eye(layout.size))
    curvature = made_definite(here.curvature / block.frequency.sum())
    whitener = whitening(curvature)
    if whitener is None:
        whitener = np.eye(layout.size)
    return float(1 / np.linalg.norm(curvature, 2)), whitener
