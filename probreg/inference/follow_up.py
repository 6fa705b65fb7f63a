"""A mean time counts the times after the study's end, of which only the family's shape speaks."""

import numpy as np

from probreg.data.columns.table import Table
from probreg.errors import warn
from probreg.inference.answer import Answer
from probreg.inference.uncertainty.scales import Scale
from probreg.model.families.base import ABOVE
from probreg.model.wrappers.censored import mean_beyond
from probreg.rounding import rough

_MUCH, _MOST_ROWS = 0.1, 500


def doubt_follow_up(answer: Answer, scale: Scale, table: Table) -> None:
    if (doubt := beyond_follow_up(answer, scale, table)) is not None:
        warn(doubt)


def beyond_follow_up(answer: Answer, scale: Scale, table: Table) -> str | None:
    """A sentence, if much of these rows' mean lies beyond the longest time that was recorded."""
    family, encoding, censoring = answer.family, answer.encoding, answer.source.censoring
    if censoring is None or "observed" not in family.known or scale.link or scale.parameter:
        return None
    table = table.take(np.arange(0, len(table), len(table) // _MOST_ROWS + 1))
    table = table.keep(table.complete(encoding.needs()))
    if not len(block := encoding.block(table.keep(encoding.seen(table)))):
        return None
    (eta, own), end = (
        answer.uncertainty.estimate.at(block),
        np.full(len(block), censoring.follow_up),
    )
    with np.errstate(all="ignore"):
        chance = np.exp(family.log_tail(end, eta, block.weight, ABOVE, **own))
        share, what = chance.mean(), "of these rows' times"
        if not family.is_location:
            later = chance * (mean_beyond(family.bare, end, eta, block.weight, ABOVE, own) - end)
            if (of_mean := later.sum() / family.mean(eta, **own).sum()) > share:
                share, what = of_mean, "of these rows' mean"
    if not share > _MUCH:
        return None
    return (
        f"The mean of {encoding.response} rests on times beyond the follow-up: the model puts "
        f"{share:.0%} {what} after {rough(censoring.follow_up, 4)}, the longest in the data. That "
        "part comes from the family's shape alone. Prefer survival() at times within the follow-up."
    )
