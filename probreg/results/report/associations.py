"""What a fit says of each variable as a whole, however many columns it has."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from probreg.analysis.wald import Wald
from probreg.results.answer import Answer
from probreg.results.report.averages import LEVEL, Averages, Estimate
from probreg.tables.table import Label

_MOST_LISTED = 3  # levels beside the baseline
_MOST_SLICES = 5
_GRID, _MARGIN = 13, 0.05
_REDUNDANT = 1e-10  # an eigenvalue of the coefficients' correlations


@dataclass(frozen=True)
class Contrast:
    start: Label
    end: Label
    estimate: Estimate


@dataclass(frozen=True)
class Association:
    name: str
    level: int  # of a response whose levels have no order: the one that moves most
    contrasts: list[Contrast]
    is_of_extremes: bool  # of many levels, only the highest is set against the lowest
    p_value: float | None  # of all its coefficients together, if it has several
    turn: tuple[Contrast, Contrast] | None  # from a peak or a trough to each side
    partner: str | None  # a variable that it interacts with
    slices: dict[Label, Estimate]  # the largest contrast at its values, if they clearly differ

    @property
    def largest(self) -> Contrast:
        return max([*self.contrasts, *(self.turn or ())], key=lambda c: abs(c.estimate.value))


def associations(averages: Averages, widening: float) -> list[Association]:
    """`widening` is how many times too narrow the checks found the intervals to be."""
    with_coefficients = set().union(*averages.answer.encoding.sources)  # not only in group terms
    names = [n for n, ends in averages.usual.items() if len(ends) > 1 and n in with_coefficients]
    return [_of(averages, name, widening) for name in names]


def partner_values(averages: Averages, partner: str) -> list[Label]:
    return averages.usual[partner][:_MOST_SLICES]


def _of(averages: Averages, name: str, widening: float) -> Association:
    answer, (start, *ends) = averages.answer, averages.ends(name)
    used = answer.encoding.sources
    is_of_extremes = len(ends) > _MOST_LISTED
    if is_of_extremes:
        means = averages.rough.means(name, averages.usual[name])[..., 0]
        means = means[:, np.ptp(means, axis=0).argmax()]
        start, ends = averages.usual[name][means.argmin()], [averages.usual[name][means.argmax()]]
    found = averages.differences(name, start, ends)
    level = int(np.abs(np.array(found)[..., 0]).max(axis=0).argmax())
    contrasts = [Contrast(start, end, each[level]) for end, each in zip(ends, found)]

    own = [name in names for names in used]
    is_curved = sum(names == {name} for names in used) > 1 and not averages.is_factor(name)
    others = dict.fromkeys(
        other for names in used if name in names for other in sorted(names - {name})
    )
    chances = {
        o: _p_value(answer, [{name, o} <= names for names in used], widening) for o in others
    }
    partner, slices = min(chances, key=chances.__getitem__, default=None), {}
    if partner is not None and chances[partner] < 1 - LEVEL:
        end = max(contrasts, key=lambda each: abs(each.estimate.value)).end
        slices = {
            value: averages.where(partner, value).differences(name, start, [end])[0][level]
            for value in partner_values(averages, partner)
        }
    return Association(
        name=name,
        level=level,
        contrasts=contrasts,
        is_of_extremes=is_of_extremes,
        p_value=_p_value(answer, own, widening) if sum(own) > 1 else None,
        turn=_turn(averages, name, level, widening) if is_curved else None,
        partner=partner,
        slices=slices,
    )


def _p_value(answer: Answer, columns: list[bool], widening: float) -> float:
    """Wald's, that the coefficients of these design columns are all zero."""
    uncertainty = answer.uncertainty
    places = np.flatnonzero(answer.layout.for_each_coef(np.array(columns)))
    se = uncertainty.se[places]
    if not np.all((se > 0) & np.isfinite(se)):
        return 0.0 if np.all(se == 0) else 1.0
    root = uncertainty.root[places] / se[:, None]
    sizes, axes = np.linalg.eigh(root @ root.T)
    kept = sizes > _REDUNDANT
    along = (uncertainty.values[places] / se / widening) @ axes[:, kept]
    statistic, count = np.sum(along**2 / sizes[kept]), kept.sum()
    df = np.inf
    if isinstance(uncertainty, Wald):
        df = uncertainty.joint_df(np.array([uncertainty.parameter(int(j)) for j in places]))
    return float(fdtrc(count, df, statistic / count) if df < np.inf else chdtrc(count, statistic))


def _turn(
    averages: Averages, name: str, level: int, widening: float
) -> tuple[Contrast, Contrast] | None:
    """Where a curve clearly changes direction, if it does."""
    grid = averages.grid(name, _GRID, _MARGIN)
    means = averages.rough.means(name, grid)[:, level, 0]
    for sign in (1, -1):
        heights = sign * means
        if (top := int(heights.argmax())) in (0, len(grid) - 1):
            continue
        ends: list[Label] = [grid[heights[:top].argmin()], grid[top + heights[top:].argmin()]]
        found = averages.differences(name, grid[top], ends)
        before, after = (Contrast(grid[top], end, each[level]) for end, each in zip(ends, found))
        if before.estimate.is_clear(widening) and after.estimate.is_clear(widening):
            return before, after
    return None
