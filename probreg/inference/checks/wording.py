"""Each fault and its size, in plain words."""

import numpy as np
from scipy.special import ndtr

from probreg.arrays import Array
from probreg.data.formula.expressions import column_name, label
from probreg.errors import NoMeanError
from probreg.inference.checks.sample import Sample
from probreg.inference.checks.statistics.ends import Pile
from probreg.inference.checks.statistics.influence import Influence
from probreg.inference.checks.statistics.interactions import Missed
from probreg.inference.checks.statistics.proportional_odds import Uneven
from probreg.inference.checks.statistics.spread import FAR, Unequal, Zeros, in_parts
from probreg.rounding import rough, rough_pair

_NAMED_ROWS = 5
_ROWS_IN_A_PART, _FEWEST_PARTS, _MOST_PARTS = 20, 3, 10


def _where(sample: Sample, axis: str, rows: Array) -> str:
    """The range of an axis in some rows; for a function of one column, that column's."""
    name, values = label(sample.axes[axis]), sample.numbers[axis]
    if axis in sample.table.columns and column_name(sample.axes[axis]) is None:
        name, values = axis, sample.table.numbers(axis)
    values = values[: len(rows)][rows]
    low, high = rough_pair(values.min(), values.max())
    if np.abs(values).max() < 10_000:  # they may be years
        low, high = low.replace(",", ""), high.replace(",", "")
    return f"{name} is {low}" if low == high else f"{name} is between {low} and {high}"


def _part(sample: Sample, name: str, parts: Array, part: int) -> str:
    if name in sample.levels:
        return f"{name} is {sample.levels[name][part]}"
    return _where(sample, name, parts == part)


def curve(sample: Sample, axis: str, taken_up: Array | float) -> str:
    """`taken_up` is the part of it that the groups' intercepts hold."""
    rows, family = sample.rows, sample.answer.family
    response, lead = sample.answer.encoding.response, f"The model misses a curve in {axis}."
    count = int(np.clip(len(rows) // _ROWS_IN_A_PART, _FEWEST_PARTS, _MOST_PARTS))
    parts = in_parts(sample.numbers[axis], count)
    try:
        predicted = family.mean(rows.eta - taken_up, **rows.parameters).reshape(len(rows), -1)
    except NoMeanError:
        return lead
    observed = family.completed(rows.y, rows.eta, rows.weight, **rows.parameters).reshape(
        predicted.shape
    )
    people = rows.counts * rows.weight
    total = np.maximum(np.bincount(parts, people), 1e-300)
    seen, said = (
        np.array([np.bincount(parts, people * column) / total for column in each.T])
        for each in (observed, predicted)
    )
    level, part = np.unravel_index(np.argmax(np.abs(seen - said) * np.sqrt(total)), seen.shape)
    what, pair = f"{response} averages", rough_pair(seen[level, part], said[level, part])
    if events := list(sample.answer.kind.chances(rows.y, predicted)):
        what = f"the share with {events[level]} is"
        pair = rough_pair(100 * seen[level, part], 100 * said[level, part], "%")
    where = _where(sample, axis, parts == part)
    return f"{lead} Where {where}, {what} {pair[0]}, and the model says {pair[1]}."


def differing(found: Missed) -> str:
    """What a missed product or slope says."""
    name, other = found.pair
    how = f"from one {other} to another" if found.is_slope else f"with {other}"
    return f"the effect of {name} differs {how}"


def hint(found: Missed, advice: str) -> str:
    return (
        f"There is a hint that {differing(found)}, which chance could give among the terms that "
        f"were tried. If it is plausible, {advice[0].lower()}{advice[1:]}"
    )


def interaction(sample: Sample, found: Missed) -> str:
    name, other = found.pair
    size = f"{rough(found.evidence.size)} on the scale of the link"
    if not sample.answer.family.discrete:
        size = f"{rough(found.evidence.size)} times that of the noise"
    harm = f"A single figure for {name}, or for {other}, averages over unlike effects."
    if found.is_slope:
        harm = f"The interval for the average effect of {name} is likely to be too narrow."
    return (
        f"The model misses that {differing(found)}. The missed part has an sd of about {size}. "
        f"{harm}"
    )


def influence(sample: Sample, found: Influence) -> tuple[str, tuple[str, ...]]:
    """With the columns whose coefficient moves most."""
    answer, table = sample.answer, sample.table
    names = list(dict.fromkeys(table.row(row) for row in found.rows))
    more = f" and {len(names) - _NAMED_ROWS} more" if len(names) > _NAMED_ROWS else ""
    entry, column = np.unravel_index(np.abs(found.sizes).argmax(), found.sizes.shape)
    place = answer.layout.predictors[entry].coef.start + column - answer.layout.used.start
    before = answer.uncertainty.values[place]
    ends = rough_pair(before, before + found.shifts[entry, column])
    lead, them = f"{len(names)} rows are far from what the others predict, and change", "them"
    if len(names) == 1:
        lead, them = "One row is far from what the others predict, and changes", "it"
    message = (
        f"{lead} the answer: {', '.join(names[:_NAMED_ROWS])}{more}. Without {them}, the "
        f"coefficient of {answer.layout.names[place]} goes from {ends[0]} to about {ends[1]}."
    )
    return message, tuple(sorted(sample.sources[column]))


def slight_influence(sample: Sample, found: Influence) -> str:
    first, more = sample.table.row(found.rows[0]), len(found.rows) - 1
    which = f"{first} and {more} more are" if more else f"{first} is"
    return f"{which} far from what the others predict, with little effect on the answer"


def dispersion(sample: Sample, ratio: float) -> str:
    response = sample.answer.encoding.response
    if ratio < 1:
        return (
            f"{response} has only {ratio:.0%} of the variance that the model expects, so the "
            f"intervals are about {rough(ratio**-0.5)} times as wide as they need be."
        )
    return (
        f"{response} has {rough(ratio)} times the variance that the model allows, so the intervals "
        f"should be about {rough(ratio**0.5)} times as wide."
    )


def variance_ratio(sample: Sample, ratio: float) -> str:
    times = rough_pair(ratio, 1.0)[0]
    return (
        f"{sample.answer.encoding.response} has {times} times the variance that the model expects"
    )


def zeros(sample: Sample, found: Zeros) -> str:
    seen, said = rough_pair(100 * found.observed, 100 * found.expected, "%")
    response = sample.answer.encoding.response
    return f"{response} is zero in {seen} of the rows, and the model expects {said}"


def pile(sample: Sample, found: Pile) -> str:
    end = "least" if found.option == "floor" else "largest"
    return (
        f"{sample.answer.encoding.response} is exactly {found.value:.12g}, its {end} value, in "
        f"{found.share:.0%} of the rows. If that is a limit of the measurement, the coefficients "
        "are too near zero."
    )


def spreads(sample: Sample, found: Unequal) -> str:
    def where(part: int) -> str:
        if found.name is None:
            rank = "lowest" if part == 0 else "highest" if part == found.parts.max() else "middling"
            return f"the prediction is {rank}"
        return _part(sample, found.name, found.parts, part)

    return (
        f"{sample.answer.encoding.response} strays {rough(found.ratio)} times as far from the model "
        f"where {where(found.widest)} as where {where(found.narrowest)}"
    )


def variance(sample: Sample, found: Unequal) -> str:
    return (
        f"{spreads(sample, found)}. The model does not allow for that, so some intervals are too "
        "narrow and others too wide."
    )


def uneven(sample: Sample, found: Uneven) -> str:
    response, level = sample.answer.encoding.response, sample.answer.family.levels[found.level]
    seen, said = rough_pair(100 * found.observed, 100 * found.expected, "%")
    return (
        f"The model has {found.name} move all the levels of {response} alike, and it does not. "
        f"Where {_part(sample, found.name, found.parts, found.part)}, the share with {response} = "
        f"{level} is {seen}, and the model says {said}."
    )


def far_levels(sample: Sample, group: str, codes: Array, farthest: float) -> str:
    known = sample.answer.encoding.groupings[group].names
    names = ", ".join(str(known[code]) for code in codes[:_NAMED_ROWS])
    more = f" and {len(codes) - _NAMED_ROWS} more" if len(codes) > _NAMED_ROWS else ""
    lead = f"{len(codes)} levels of {group} lie" if len(codes) > 1 else f"One level of {group} lies"
    return (
        f"{lead} farther from the rest than the model allows, by as much as "
        f"{rough(farthest)} typical deviations: {names}{more}. That overstates how much the other "
        "levels differ."
    )


def extremes(sample: Sample, distances: Array) -> str:
    far, farthest = np.abs(distances) > FAR, int(np.abs(distances).argmax())
    expected = 2 * ndtr(-FAR) * len(distances)
    side = "from"
    if np.all(distances[far] > 0) or np.all(distances[far] < 0):
        side = "above" if distances[farthest] > 0 else "below"
    return (
        f"{far.sum():,} of {len(far):,} rows {'lie' if far.sum() > 1 else 'lies'} over {FAR:g} "
        f"typical deviations {side} the prediction, where the model expects "
        f"{'fewer than one' if expected < 1 else f'about {expected:.0f}'}"
    )


def tails(sample: Sample, distances: Array) -> str:
    return (
        f"{sample.answer.encoding.response} has more extreme values than the model allows: "
        f"{extremes(sample, distances)}. The farthest is "
        f"{sample.table.row(int(np.abs(distances).argmax()))}."
    )
