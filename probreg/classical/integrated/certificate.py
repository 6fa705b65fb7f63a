"""Check an estimate's factor and effects against the rows, by plain sparse products."""

import numpy as np

from probreg.arrays import Array
from probreg.classical.integrated.peak import Peak
from probreg.data.design.design import Design
from probreg.errors import SelfCheckError
from probreg.model.predictors import Predictors, effect_matrix
from probreg.numerics.rows import Block
from probreg.numerics.sparse.system import Factor
from probreg.seeds import steady_rng

_BACKWARD_ERROR = 1e-8
_AT_THE_MODE = 0.02  # sds, for any one effect


def certify(design: Design, peak: Peak) -> None:
    """The factor must solve (Λ'Z'WZΛ + I) x = b, and the effects must be a stationary point."""
    family, groups, effects = design.family, design.layout.groups, peak.modes.effects
    standard, root, factor, _ = peak.mode
    assert factor is not None
    predictors = Predictors(design.layout, peak.values, effects)
    probe = steady_rng(stream=11).standard_normal(groups.size)
    solution = factor.system.in_layout(factor.solve_back(factor.solve(probe[factor.system.order])))
    scaled, sizes = groups.scaled(root, solution), groups.scaled(abs(root), abs(solution))

    def sums(block: Block) -> tuple[Array, ...]:
        Z, found = effect_matrix(design.layout, block), predictors.derivatives(family, block)
        slope, weight = block.counted(found.slopes[0]), block.counted(found.curvature[0, 0])
        return slope @ Z, weight * (Z @ scaled) @ Z, abs(weight) * (abs(Z) @ sizes) @ abs(Z)

    slope, product, size = design.rows.reduce(sums, size=max(65_536, groups.size))
    residual = groups.scaled(root.T, product) + solution - probe
    error = np.max(abs(residual)) / np.max(groups.scaled(abs(root.T), size) + abs(probe))
    if not error < _BACKWARD_ERROR:
        raise SelfCheckError(f"The group effects' factor misses its own system by {error:.2g}.")
    require_stationary(factor, groups.scaled(root.T, slope) - standard, "the rows")


def require_stationary(factor: Factor, gradient: Array, judge: str) -> None:
    """`gradient` is that of the log-density, in the standard effects."""
    distance = np.max(abs(factor.solve(gradient[factor.system.order])))
    if not distance < _AT_THE_MODE:
        raise SelfCheckError(
            f"By {judge}, the group effects lie {distance:.2g} sds from their likeliest values."
        )
