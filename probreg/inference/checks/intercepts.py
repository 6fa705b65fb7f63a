"""Group terms, as the checks see them.

They use one draw of the effects, since the likeliest ones follow the noise and are shrunk. Given a
draw, a sound model's rows are independent, and its intercepts are a normal sample.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from probreg.arrays import Array
from probreg.data.formula.columns import INTERCEPT
from probreg.inference.answer import Answer
from probreg.inference.checks.statistics.curves import missed_curves
from probreg.inference.checks.statistics.residuals import Residuals, orthonormal
from probreg.model.families import FAMILIES
from probreg.numerics.rows import Block

_LEAST_DF = 6
_LEAST_SD = 0.2  # of the intercepts: in sds of the noise, or else in eta itself


def at_likeliest(
    answer: Answer, block: Block, rows: Residuals
) -> tuple[Residuals, sparse.csr_array, Array]:
    """The rows without the draw; their matrix of standard normal effects; and those effects' sum."""
    layout, uncertainty = answer.layout, answer.uncertainty
    effects = uncertainty.estimate.effects
    Z, root = layout.groups.matrix, layout.groups.root(uncertainty.values[layout.variances])
    own = Z(block.levels, block.slopes)
    rows = replace(rows, eta=rows.eta + own @ (effects - uncertainty.drawn().effects)).refitted()
    return rows, Z(block.levels, block.slopes @ root), own @ effects


@dataclass(frozen=True)
class Intercepts:
    """A grouping's, as the responses of a linear model in the columns that describe its levels."""

    group: str
    levels: Residuals
    codes: Array  # of those levels
    first_rows: Array  # one of each
    of_rows: Array  # each row's place among them

    def curves(self, numbers: Mapping[str, Array]) -> dict[str, Array]:
        """The missed curves that the intercepts have taken up, with each one's part in every row."""
        own = {n: x[self.first_rows] for n, x in numbers.items()}
        own = {n: x for n, x in own.items() if np.array_equal(x[self.of_rows], numbers[n])}
        names, splines, _ = missed_curves(self.levels, own, dict.fromkeys(own, 1.0))
        if not names:
            return {}
        part = self.levels.with_columns(splines).eta - self.levels.eta
        return dict.fromkeys(names, part[self.of_rows])


def of_groupings(answer: Answer, block: Block, effects: Array) -> Iterator[Intercepts]:
    """Of each grouping that has enough levels, and that differs by enough to matter."""
    layout = answer.layout
    noise = np.mean(layout.noise(answer.uncertainty.estimate.parameters(block)))
    for number, at in enumerate(layout.groups.placed):
        if INTERCEPT not in at.term.columns:
            continue
        codes, first, of_rows = np.unique(
            block.levels[:, number], return_index=True, return_inverse=True
        )
        # At the rows' mean slopes, since zero may be far from any row.
        y = sum(
            effects[each.effects].reshape(-1, each.term.width)[codes]
            @ block.slopes[:, each.columns].mean(axis=0)
            for each in layout.groups.placed
            if each.term.group == at.term.group
        )
        y = np.asarray(y)
        X, ones = block.X[first], np.ones(len(y))
        X = np.column_stack([ones, X[:, np.all(X[of_rows] == block.X, axis=0)]])
        basis = orthonormal(X, intercept=True)[0]
        if len(y) - basis.shape[1] >= _LEAST_DF and y.std() > _LEAST_SD * noise:
            levels = Residuals(
                family=FAMILIES["linear"],
                y=y,
                weight=ones,
                eta=basis @ (y @ basis),
                parameters={"sigma": y.std()},
                basis=basis,
                counts=ones,
            )
            yield Intercepts(at.term.group, levels, codes, first, of_rows)
