"""Where the likelihood rises for ever with a group term's sd."""

import numpy as np

from probreg.data.design.design import Design
from probreg.data.formula.columns import INTERCEPT


def unbounded_sds(design: Design) -> dict[str, str]:
    """Each sd whose likelihood rises for ever, and why: the outcomes within every level agree."""
    family, groups = design.family, design.layout.groups
    if not groups or not design.encoding.kind.is_chance:
        return {}
    block, found = design.whole(f"A {family.name} model with group terms")[1], {}
    outcome = block.y / block.weight
    if family.has_event and np.any((outcome > 0) & (outcome < 1)):
        return {}
    for term, levels in zip(groups.terms, block.levels.T):
        if INTERCEPT not in term.columns or np.bincount(levels, block.people).max() < 2:
            continue
        if len(np.unique(np.column_stack([levels, outcome]), axis=0)) == len(np.unique(levels)):
            name = term.sds[term.columns.index(INTERCEPT)]
            found[name] = (
                f"{design.encoding.response!r} never varies within a level of {term.group!r}, so "
                f"the likelihood rises for ever with {name}"
            )
    return found
