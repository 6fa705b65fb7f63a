"""Group terms, as the checks see them.

They use one draw of the effects, since the likeliest ones follow the noise and are shrunk. Given a
draw, a sound model's rows are independent, and its intercepts are a normal sample.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from probreg.analysis.misfit.curves import missed_curves
from probreg.analysis.misfit.residuals import Residuals, orthonormal, steady_rng
from probreg.analysis.multilevel.draws import GroupedDraws
from probreg.analysis.multilevel.wald import GroupedWald
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.families import FAMILIES
from probreg.formula.columns import INTERCEPT
from probreg.results.answer import Answer

_LEAST_DF = 6
_MOST_DENSE = 1000  # effects; past that, one draw is much like another
_LEAST_SD = 0.2  # of the intercepts: in sds of the noise, or else in eta itself


def drawn(answer: Answer) -> tuple[Array, Array]:
    """Coefficients, and effects that go with them; none without group terms."""
    uncertainty = answer.uncertainty
    if isinstance(uncertainty, GroupedDraws):
        return uncertainty.coefs[-1], uncertainty.effects[:, -1]
    layout = answer.layout
    coef = layout.split(uncertainty.values)[0]
    if not isinstance(uncertainty, GroupedWald):
        return coef, np.empty(0)
    errors, rng = uncertainty.modes.errors, steady_rng(2)
    if layout.groups.cors and layout.groups.size <= _MOST_DENSE:
        return coef, uncertainty.modes.effects + _wherever_zero_is(uncertainty, rng)
    own, shared = (rng.standard_normal(each.shape[1]) for each in (errors.own, errors.link))
    shared = np.linalg.cholesky(errors.shared) @ shared
    return coef, uncertainty.modes.effects + errors.own @ own + errors.link @ shared


def _wherever_zero_is(uncertainty: GroupedWald, rng: np.random.Generator) -> Array:
    """The effects' errors, drawn so that shifting a slope's column changes no row's part.

    A shift adds the slopes to the intercepts, which an upper triangle takes up. The standard
    effects then keep their covariance, and so its symmetric root.
    """
    groups, errors = uncertainty.groups, uncertainty.modes.errors
    root = groups.root(uncertainty.values[uncertainty.layout.variances])
    upper = linalg.block_diag(*(linalg.rq(root[at.columns, at.columns])[0] for at in groups.placed))
    upper *= np.where(np.diag(upper) < 0, -1, 1)
    inverse = linalg.block_diag(
        *(np.linalg.pinv(upper[at.columns, at.columns]) for at in groups.placed)
    )
    shared = errors.link @ np.linalg.cholesky(errors.shared)
    spread = groups.scaled(inverse, np.hstack([errors.own.toarray(), shared]).T)
    variances, axes = np.linalg.eigh(spread.T @ spread)
    standard = axes @ (
        np.sqrt(np.maximum(variances, 0)) * (rng.standard_normal(groups.size) @ axes)
    )
    return groups.scaled(upper, standard)


def at_likeliest(
    answer: Answer, block: Block, rows: Residuals
) -> tuple[Residuals, sparse.csr_array, Array]:
    """The rows without the draw; their matrix of standard normal effects; and those effects' sum."""
    layout, uncertainty = answer.layout, answer.uncertainty
    assert isinstance(uncertainty, GroupedDraws | GroupedWald)
    if isinstance(uncertainty, GroupedDraws):
        effects = uncertainty.effects.mean(axis=1)
    else:
        effects = uncertainty.modes.effects
    Z, root = layout.groups.matrix, layout.groups.root(uncertainty.values[layout.variances])
    own = Z(block.levels, block.slopes)
    rows = replace(rows, eta=rows.eta + own @ (effects - drawn(answer)[1])).refitted()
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


def intercepts(answer: Answer, block: Block, effects: Array) -> Iterator[Intercepts]:
    """Of each grouping that has enough levels, and that differs by enough to matter."""
    layout = answer.layout
    noise = layout.noise(layout.split(answer.uncertainty.values)[1])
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
