"""What a fit says of each variable as a whole, however many columns it has."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from probreg.arrays import Array
from probreg.data.columns.table import Label
from probreg.inference import curves
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.uncertainty.wald import Wald
from probreg.model.predictors import designs
from probreg.output.report.averages import LEVEL, Averages, Estimate

_MOST_LISTED = 3  # levels beside the baseline
_MOST_SLICES = 5
_GRID, _MARGINS = (
    13,
    (0.05, 0.01),
)  # a turn is looked for among most rows, and then among nearly all
_REDUNDANT = 1e-10  # an eigenvalue of the coefficients' correlations


@dataclass(frozen=True)
class Contrast:
    start: Label
    end: Label
    estimate: Estimate
    has_few_clusters: bool = False

    def is_clear(self, widening: float) -> bool:
        return self.estimate.is_clear(widening) and not self.has_few_clusters


@dataclass(frozen=True)
class Joint:
    """Wald's test that some coefficients are all zero."""

    statistic: float = 0.0
    count: int = 1
    df: float = np.inf

    def p_value(self, widening: float) -> float:
        statistic, count = self.statistic / widening**2, self.count
        if self.df < np.inf:
            return float(fdtrc(count, self.df, statistic / count))
        return float(chdtrc(count, statistic))

    def is_clear(self, widening: float) -> bool:
        return self.p_value(widening) < 1 - LEVEL


@dataclass(frozen=True)
class Association:
    name: str
    level: int  # of a response whose levels have no order: the one that moves most
    contrasts: list[Contrast]
    is_of_extremes: bool  # of many levels, only the highest is set against the lowest
    passed_over: int  # levels that could not be either, for want of a sound interval
    joint: Joint | None  # of all its coefficients together, if it has several
    opposite: tuple[int, Estimate] | None  # the response's level that moves most the other way
    turn: tuple[Contrast, Contrast] | None  # from a peak or a trough to each side
    partner: str | None  # a variable that it interacts with
    further_partners: list[str]  # the others with which it clearly does
    slices: dict[Label, Estimate]  # the main contrast at its values, if they clearly differ
    in_population: Estimate | None  # the main contrast, over all groups like those studied
    # In a model with zeros: the joint test of its terms in each part, the mean's being None.
    in_parts: dict[str | None, Joint]

    @property
    def main(self) -> Contrast:
        return _main(self.contrasts)

    @property
    def largest(self) -> Contrast:
        return _main([*self.contrasts, *(self.turn or ())])


@dataclass(frozen=True)
class Product:
    """How far one variable's main contrast differs between two values of another."""

    association: Association
    partner: str
    contrast: Contrast  # between the partner's values
    joint: Joint  # of all the product's coefficients together

    def is_clear(self, widening: float) -> bool:
        return self.joint.is_clear(widening) and self.contrast.estimate.is_clear(widening)


def _main(contrasts: list[Contrast]) -> Contrast:
    """The largest of those with the soundest intervals."""
    return max(
        contrasts,
        key=lambda c: (c.estimate.has_interval, not c.has_few_clusters, abs(c.estimate.value)),
    )


def partner_values(averages: Averages, partner: str) -> list[Label]:
    return averages.usual[partner][:_MOST_SLICES]


def association(averages: Averages, name: str, widening: float) -> Association:
    """`widening` is how many times too narrow the checks found the intervals to be."""
    answer, (start, *ends) = averages.answer, averages.usual[name]
    used = averages.sources
    is_of_extremes, passed_over = len(ends) > _MOST_LISTED, 0
    if is_of_extremes:
        ranked = _ranked(averages, name)
        start, ends, passed_over = ranked[0], ranked[-1:], len(ends) + 1 - len(ranked)
    found = averages.differences(name, start, ends)
    level = int(np.abs(np.array(found)[..., 0]).max(axis=0).argmax())
    contrasts = [
        Contrast(start, end, each[level], _has_few_clusters(averages, name, start, end))
        for end, each in zip(ends, found)
    ]

    def main_of(rows: Averages) -> Estimate:
        return rows.differences(name, start, [_main(contrasts).end])[0][level]

    is_curved = sum(names == {name} for names in used) > 1 and not averages.is_factor(name)
    others = dict.fromkeys(
        other for names in used if name in names for other in sorted(names - {name})
    )
    chances = {o: _joint(answer, averages.places_of(name, o)).p_value(widening) for o in others}
    partner, slices = min(chances, key=chances.__getitem__, default=None), {}
    if partner is not None and chances[partner] < 1 - LEVEL:
        values = partner_values(averages, partner)
        slices = {value: main_of(averages.where(partner, value)) for value in values}
    own, by_level = averages.places_of(name), found[ends.index(_main(contrasts).end)]
    other = int(np.argmin([each.value * by_level[level].value for each in by_level]))
    is_in_groups = answer.layout.groups and averages.scale.parameter is None
    return Association(
        name=name,
        level=level,
        contrasts=contrasts,
        is_of_extremes=is_of_extremes,
        passed_over=passed_over,
        joint=_joint(answer, own) if len(own) > 1 else None,
        opposite=(other, by_level[other]) if other != level else None,
        turn=_turn(averages, name, level, widening) if is_curved else None,
        partner=partner,
        further_partners=[o for o in others if o != partner and chances[o] < 1 - LEVEL],
        slices=slices,
        in_population=main_of(averages.over_new_groups) if is_in_groups else None,
        in_parts=_in_parts(averages, name),
    )


def _in_parts(averages: Averages, name: str) -> dict[str | None, Joint]:
    answer = averages.answer
    if "zeros" not in answer.family.wrapping or averages.scale.parameter is not None:
        return {}
    places: dict[str | None, list[int]] = {}
    for place in averages.places_of(name):
        places.setdefault(answer.encoding.coefficients[place].parameter, []).append(place)
    return {
        part: _joint(answer, np.array(places[part])) for part in (None, "zero") if part in places
    }


def product(averages: Averages, found: Association, partner: str) -> Product:
    start, *ends = averages.usual[partner]
    change = found.name, found.main.start, found.main.end
    gaps = averages.differences_of_differences(change, partner, start, ends)
    places = averages.places_of(found.name, partner)
    has_few = bool(_on_few_clusters(averages.answer)[places].any())
    contrasts = [Contrast(start, end, gap[found.level], has_few) for end, gap in zip(ends, gaps)]
    return Product(found, partner, _main(contrasts), _joint(averages.answer, places))


def _on_few_clusters(answer: Answer) -> Array:
    """For each parameter, whether few effective clusters decide it."""
    few = answer.few_clusters if isinstance(answer, PointAnswer) else ()
    return np.isin(answer.layout.names, few)


def _has_few_clusters(averages: Averages, name: str, start: Label, end: Label) -> bool:
    """Whether they decide any coefficient that the change brings in."""
    answer, rows = averages.answer, averages.rough.population.table
    if not (on_few := _on_few_clusters(answer)[answer.layout.coef]).any():
        return False
    blocks = (answer.encoding.pooling("none").block(rows.with_value(name, v)) for v in (start, end))
    before, after = (np.hstack(designs(answer.layout, block)) for block in blocks)
    return bool(np.any((on_few & np.any(before != after, axis=0))[averages.places_of(name)]))


def _ranked(averages: Averages, name: str) -> list[Label]:
    """From the lowest level to the highest, of those with sound intervals if there are two."""
    levels = averages.usual[name]
    means = averages.rough.means(name, levels)
    means = means[:, np.ptp(means[..., 0], axis=0).argmax()]
    has_few = [_has_few_clusters(averages, name, levels[0], level) for level in levels]
    is_sound = np.isfinite(means).all(axis=1) & ~np.array(has_few)
    order = np.argsort(means[:, 0], kind="stable")
    return [levels[k] for k in (order[is_sound[order]] if is_sound.sum() > 1 else order)]


def _joint(answer: Answer, places: Array) -> Joint:
    """Coefficients with unsound errors are left out."""
    uncertainty, is_wiggle = answer.uncertainty, answer.layout.curve_of[places] >= 0
    places = places[
        is_wiggle | ((uncertainty.se[places] > 0) & np.isfinite(uncertainty.se[places]))
    ]
    if len(sound := places[~_on_few_clusters(answer)[places]]):
        places = sound
    if not len(places):
        return Joint()
    weights = curves.tested(answer, places)
    covariance = weights @ uncertainty.covariance[np.ix_(places, places)] @ weights.T
    se = np.sqrt(np.diag(covariance))
    sizes, axes = np.linalg.eigh(covariance / np.outer(se, se))
    kept = sizes > _REDUNDANT
    along = (weights @ uncertainty.values[places] / se) @ axes[:, kept]
    df = np.inf
    if isinstance(uncertainty, Wald):
        df = uncertainty.joint_df(curves.quantities(answer, places))
    return Joint(float(np.sum(along**2 / sizes[kept])), int(kept.sum()), df)


def _turn(
    averages: Averages, name: str, level: int, widening: float
) -> tuple[Contrast, Contrast] | None:
    """Where a curve clearly changes direction, if it does."""
    turns = (_turn_within(averages, name, margin, level, widening) for margin in _MARGINS)
    return next(filter(None, turns), None)


def _turn_within(
    averages: Averages, name: str, margin: float, level: int, widening: float
) -> tuple[Contrast, Contrast] | None:
    grid = averages.grid(name, _GRID, margin)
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
