"""A pooled fit, taken apart again for the questions that read its training rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.completions import Filled
from probreg.data.design.design import assemble
from probreg.inference.answer import Answer, AnyAnswer, PointAnswer, SampledAnswer
from probreg.inference.uncertainty.pooled import Pooled, between_scale
from probreg.inference.uncertainty.quantities import Derived
from probreg.numerics.parts import InMemory


def parameters_in(answer: AnyAnswer, number: int) -> AnyAnswer:
    """What one completion gave. A pooled posterior's draws take the completions in turn."""
    assert answer.source.completions is not None
    count = answer.source.completions.count
    if isinstance(answer, SampledAnswer):
        return answer.with_draws(np.arange(number, answer.chains.shape[1], count))
    assert isinstance(answer, PointAnswer) and isinstance(answer.wald, Pooled)
    wald = answer.wald
    step, modes = wald.deviations[:, number] / between_scale(count), wald.modes
    modes = replace(modes, effects=modes.effects + modes.follow(step))
    return replace(answer, wald=replace(wald.within, values=wald.values + step, modes=modes))


def each_completion(answer: AnyAnswer, new: object = None) -> Iterator[AnyAnswer]:
    """The fit to each, with its rows. Any other fit, or a question about `new` rows, has one."""
    completions = answer.source.completions
    if completions is None or new is not None or answer.source.design is None:
        yield answer
        return
    for number in range(completions.count):
        yield replace(parameters_in(answer, number), source=answer.source.completion(number))


def with_observed_responses(answer: Answer) -> Iterator[Answer]:
    """Each completion, without the rows whose responses only echo the model."""
    completions, outcomes = answer.source.completions, answer.encoding.formula.outcomes
    assert completions is not None
    gaps = replace(
        completions, filled={n: v for n, v in completions.filled.items() if n in outcomes}
    )
    for each in each_completion(answer):
        design = each.source.training("check()")
        if gaps.filled and design.table is not None:
            rows = InMemory(gaps.as_given(design.table))
            design = replace(assemble(design.encoding, rows, design.notes), origin=design.origin)
        yield replace(each, source=replace(each.source, design=design, nobs=design.totals.nobs))


def in_gaps(answer: Answer, function: Callable[[Answer, Table], Array]) -> Filled | None:
    """What each completion says of the training rows that lack a predictor, if any do."""
    completions, design = answer.source.completions, answer.source.design
    if completions is None or design is None or design.table is None:
        return None
    predictors = answer.encoding.formula.predictors
    lacking = [each.rows for name, each in completions.filled.items() if name in predictors]
    if not lacking:
        return None
    rows = np.unique(np.concatenate(lacking))
    each = [
        function(parameters_in(answer, number), completions.table(design.table, number).take(rows))
        for number in range(completions.count)
    ]
    return Filled(rows, np.array(each))


def pool_derived(answer: Answer, each: Sequence[list[Derived]]) -> list[Derived]:
    """From each completion's list. A subgroup that only some completions have is left out."""
    keyed = [{repr((one.name, one.about)): one for one in derived} for derived in each]
    found, uncertainty = [], answer.uncertainty
    for key, first in keyed[0].items():
        if not all(key in derived for derived in keyed):
            continue
        parts = [derived[key].quantity for derived in keyed]
        whole = uncertainty.mean_of(parts) if isinstance(uncertainty, Pooled) else in_turn(parts)
        found.append(replace(first, quantity=whole, ends=None, tested=None))
    return found


def in_turn(parts: Sequence[Array], axis: int = 0) -> Array:
    """The first draw of each completion, then the second of each, and so on."""
    shape = list(parts[0].shape)
    shape[axis] *= len(parts)
    return np.stack(parts, axis + 1).reshape(shape)


def pool_intervals(each: Array, z: float) -> Array:
    """From completions by ... by estimate, lower and upper, whose reach is about `z` errors."""
    estimates, ends = each[..., :1], each[..., 1:]
    mean, scale = estimates.mean(axis=0), between_scale(len(each))
    between = np.sum((z * scale * (estimates - mean)) ** 2, axis=0)
    reach = np.sqrt(np.mean((ends - estimates) ** 2, axis=0) + between)
    # A mixture's quantile lies among those of its parts, which keeps it in range.
    widest = ends[..., :1].min(axis=0), ends[..., 1:].max(axis=0)
    return np.concatenate([mean, np.clip(mean + reach * [-1, 1], *widest)], axis=-1)
