"""Where a point estimate with group terms misleads, in words."""

from collections.abc import Iterator

import numpy as np

from probreg.arrays import Array
from probreg.data.design.design import Design
from probreg.errors import listing
from probreg.model.layout import Layout

_FEW_GROUPS = 5
_MOST_NAMED = 3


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
    zeros += [layout.names[j] for j in layout.vanishing if values[j] == 0]
    return zeros, [name for at in singular for name in at.term.cors]


def at_the_edge(layout: Layout, values: Array) -> Iterator[str]:
    zeros, perfect = on_the_edge(layout, values)
    if zeros:
        units = "rows" if zeros == ["sigma"] else "levels"
        yield (
            f"{_are(zeros)} estimated at zero. That does not show that the {units} are alike, "
            "but the intervals of such an estimate assume it. sample() allows for the variances "
            "that remain plausible."
        )
    if perfect:
        yield (
            f"{_are(perfect)} estimated at the edge of {'its' if len(perfect) == 1 else 'their'} "
            "range, where one effect is a combination of the others. The data are too few for "
            "that group term. Write it with ||, or use sample()."
        )


def _are(names: list[str]) -> str:
    return f"{listing(names, _MOST_NAMED)} {'is' if len(names) == 1 else 'are'}"
