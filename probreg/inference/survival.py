"""What a model of times says: survival curves, and a Weibull's hazard ratios."""

from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.data.formula.columns import INTERCEPT
from probreg.errors import OptionError, check_share, warn
from probreg.inference import by_rows
from probreg.inference.answer import Answer
from probreg.inference.effects.tables import Shown
from probreg.inference.uncertainty.quantities import Derived
from probreg.inference.uncertainty.scales import Scale, log_of_response
from probreg.model.families.base import Likelihood
from probreg.model.ranges import POSITIVE
from probreg.model.wrappers.surviving import Surviving
from probreg.numerics.rows import Block

_COLUMNS = ["estimate", "lower", "upper"]


def has_survival(family: Likelihood) -> bool:
    return type(family).log_tail is not Likelihood.log_tail


def survival(answer: Answer, times: Any, new: Any, level: float) -> pd.DataFrame:
    check_share("level", level)
    family, uncertainty = answer.family, answer.uncertainty
    if not has_survival(family) or "precisions" in answer.encoding.options:
        raise OptionError(
            f"survival() needs a model of times, such as family='weibull', and this one is "
            f"{family.noun}{' with precisions=' * has_survival(family)}. For the spread of its "
            "responses, use predict(kind='observation')."
        )
    given = _checked(times)
    scales = [Scale(Surviving(family.bare, time)) for time in _as_response(answer, given)]
    uncertainty.doubt_level(level)

    def of(block: Block) -> Array:
        return np.stack([uncertainty.predict(s, block, level, noisy=False) for s in scales], axis=2)

    table = answer.source.every_row(new, "survival()")
    shape, size = (len(_COLUMNS), len(given)), uncertainty.block_rows
    values = by_rows.for_each_row(answer.encoding, table, (), of, shape, size, training=new is None)
    columns = pd.MultiIndex.from_product([_COLUMNS, given], names=[None, "time"])
    return pd.DataFrame(values.reshape(len(table), len(columns)), table.index, columns)


def _checked(times: Any) -> Array:
    given = np.atleast_1d(times)
    if (
        given.ndim > 1
        or not len(given)
        or given.dtype.kind not in "fiu"
        or not np.isfinite(given).all()
    ):
        raise OptionError(f"times={times!r} must be finite numbers, such as [180, 365].")
    return given


def _as_response(answer: Answer, times: Array) -> Array:
    """Times are in the column's own units, though the response be their log."""
    log, family, censoring = (
        log_of_response(answer.encoding),
        answer.family,
        answer.source.censoring,
    )
    if (log is not None or not family.is_location) and np.any(times < 0):
        raise OptionError(f"times= has {times.min():g}, but no time is below zero.")
    values = np.minimum(times, 1.0) if family.is_share else times.astype(float)
    if log is not None:
        values = np.log(np.maximum(times + log.shift, 1e-300)) / log.rate
    if censoring is not None and (is_late := values > censoring.follow_up).any():
        warn(
            f"The time {times[is_late][0]:g} is beyond the follow-up, so its survival comes from the "
            "family's shape alone."
        )
    return values


def hazard_ratios(answer: Answer, level: float) -> pd.DataFrame:
    layout, uncertainty, shown = answer.layout, answer.uncertainty, Shown(level=level)
    if not answer.family.bare.has_proportional_hazards:
        raise OptionError(
            f"The hazards of a {answer.family.noun} model keep no one ratio. Use "
            "family='weibull', or summary(exponentiate=True) for this model's own ratios."
        )
    if layout.further:
        raise OptionError(
            "With a formula for the shape, hazard ratios change over time. Use survival()."
        )
    shown.check(answer)
    shape = uncertainty.parameter(layout.names.index("shape"))
    ratios = [
        Derived(
            name,
            uncertainty.apply(_hazard_ratio, uncertainty.parameter(j), shape),
            {},
            POSITIVE,
            null=1.0,
        )
        for j, name in zip(layout.shown, answer.terms)
        if name != INTERCEPT
    ]
    return shown.table(answer, ratios, "hazard_ratio").rename_axis(
        index="term", columns="hazard ratios"
    )


def _hazard_ratio(coef: Array, shape: Array) -> Array:
    return np.exp(-shape * coef)


def kaplan_meier(times: Array, is_seen: Array) -> tuple[Array, Array]:
    """The distinct times, and the share that outlasts each."""
    from scipy import stats  # which is slow to import

    curve = stats.ecdf(stats.CensoredData.right_censored(times, ~is_seen)).sf
    return curve.quantiles, curve.probabilities


def as_recorded(block: Block, replicas: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Simulated data sets by rows, censored as the real one was; and which times are seen.

    A row whose event was seen would have been followed for longer, as the censored rows show.
    """
    if "observed" not in block.known:
        return replicas, np.ones(replicas.shape, dtype=bool)
    is_seen = block.known["observed"] == 1
    times, followed = kaplan_meier(block.y, ~is_seen)
    so_far = np.append(1.0, followed)[np.searchsorted(times, block.y)]
    later = np.searchsorted(-followed, -so_far * rng.random(replicas.shape))
    ends = np.where(is_seen, np.append(times, times[-1])[later], block.y)
    return np.minimum(replicas, ends), replicas <= ends
