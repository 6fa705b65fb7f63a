"""Where a point estimate with group terms misleads, in words."""

from collections.abc import Iterator

import numpy as np

from probreg.arrays import Array
from probreg.classical.multilevel.integrals import Approximate, Frame, Quadrature
from probreg.classical.multilevel.peak import Peak
from probreg.design.design import Design
from probreg.errors import listing
from probreg.layout import Layout

LAPLACE = "Laplace's method"
_FEW_GROUPS = 5
_NODES = 15
_MOVED = 0.25  # standard errors
_VAGUE = 0.6  # the mean variance that a row's eta has left, given the parameters
_STEP = 0.01


def few_groups(design: Design) -> Iterator[str]:
    for name, grouping in design.encoding.groupings.items():
        if len(grouping.levels) < _FEW_GROUPS:
            yield (
                f"{name!r} has only {len(grouping.levels)} levels, which say little of their "
                "variance. A point estimate takes it as known, so intervals tend to be too narrow. "
                "Report sample(), with a prior on that sd that you believe."
            )


def on_the_edge(layout: Layout, values: Array) -> tuple[list[str], list[str]]:
    """The sds that are zero; and the correlations in each term whose covariance is singular."""
    groups, variances = layout.groups, values[layout.variances]
    zeros = [name for name, sd in zip(groups.sds, variances) if sd == 0]
    matrix = groups.correlation(variances[groups.width :])
    singular = (
        at for at in groups.placed if np.linalg.eigvalsh(matrix[at.columns, at.columns])[0] < 1e-9
    )
    return zeros, [name for at in singular for name in at.term.cors]


def at_the_edge(layout: Layout, values: Array) -> Iterator[str]:
    zeros, perfect = on_the_edge(layout, values)
    if zeros:
        yield (
            f"{listing(zeros)} is estimated at zero: the levels differ no more than chance would "
            "make them. That does not show that they are alike, but the intervals assume it. "
            "sample() allows for the variances that remain plausible."
        )
    if perfect:
        yield (
            f"{listing(perfect, 3)} is estimated at the edge of its range, where one effect is a "
            "combination of the others. The data are too few for that group term. Write it with "
            "||, or use sample()."
        )


def laplace_is_off(design: Design, integral: Approximate, peak: Peak) -> Iterator[str]:
    """Measured by quadrature for one effect a level; else judged from how vague the effects are."""
    layout, block = design.layout, integral.block
    if layout.groups.width > 1:
        left = np.average(peak.modes.errors.variance(integral.Z), weights=block.frequency)
        if design.family.discrete and left > _VAGUE:
            yield (
                f"{LAPLACE} is likely off here, since each level has little data for its "
                "effects. It tends to misjudge the sds, and so the coefficients. Use sample()."
            )
        return
    exact = Quadrature(
        design, Frame(np.zeros(layout.coef.stop), np.eye(layout.coef.stop)), block, _NODES
    )
    plain = Approximate(design, exact.frame, block)

    def gap(values: Array) -> float:
        given = values[layout.coef], layout.split(values)[1], np.abs(values[layout.variances, None])
        return exact.value(*given) - plain.value(*given)

    # The gap's slope, as the sd moves by one error and the rest follow, is Newton's step for it.
    units = np.linalg.norm(peak.root, axis=1)
    with np.errstate(all="ignore"):
        moves = _STEP * (peak.root @ peak.root[-1]) / units[-1]
        moved = (
            abs(gap(peak.values + moves) - gap(peak.values - moves)) / (2 * _STEP)
            if units[-1]
            else 0
        )
    if moved > _MOVED:
        yield (
            f"{LAPLACE} is off here: it misses {layout.names[-1]} by about {moved:.2g} "
            "standard errors, since each level has little data. Use mle(quadrature=25), or sample()."
        )
