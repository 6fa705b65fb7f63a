"""One answer from the answers to each completion."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from probreg.arrays import Array
from probreg.classical.goodness import Goodness
from probreg.data.design.completions import Completions
from probreg.inference.answer import Answer, AnyAnswer, PointAnswer, SampledAnswer
from probreg.inference.completions import in_turn
from probreg.inference.curves import edf
from probreg.inference.uncertainty.pooled import Pooled, between_scale
from probreg.inference.uncertainty.wald import Wald
from probreg.model.layout import Curve
from probreg.numerics.diagnostics import Diagnostics, EffectDraws
from probreg.numerics.sparse.effects import Modes

# How much a standard error may change with the seed; and what the advised m brings that to.
_MOST_CHANCE, _ADVISED_CHANCE = 0.075, 0.05
_FEWEST_KEPT = 10  # draws of a chain, from each completion


def pool(each: Iterable[AnyAnswer], completions: Completions) -> AnyAnswer:
    answers: list[Any] = []
    for answer in each:  # only the first keeps its rows
        answers.append(
            replace(answer, source=replace(answer.source, design=None)) if answers else answer
        )
    first = answers[0]
    pooled: Any = _mixed(answers) if isinstance(first, SampledAnswer) else _by_rubin(answers)
    return replace(
        pooled,
        source=replace(first.source, completions=completions),
        converged=all(answer.converged for answer in answers),
        notes=_too_few(pooled, answers) + _notes(answers),
    )


def _by_rubin(answers: list[PointAnswer]) -> PointAnswer:
    first, walds = answers[0], [each.wald for each in answers]
    count, values = len(walds), np.array([each.values for each in walds])
    mean = values.mean(axis=0)
    between = (values - mean).T * between_scale(count)
    within, signs = np.hstack([each.root for each in walds]) / np.sqrt(count), None
    if all(each.signs is None for each in walds):
        within = np.linalg.qr(within.T, mode="r").T
    else:
        own = [each.positive if each.signs is None else each.signs for each in walds]
        signs = np.concatenate([*own, np.ones(count)])
    typical = walds[_typical(values[:, first.layout.coef.stop :])]
    wald = Pooled(
        layout=first.layout,
        values=mean,
        root=np.hstack([within, between]),
        df=typical.df,
        t_df=typical.t_df or max(first.df_resid, 1),
        signs=signs,
        modes=_modes(walds, typical, between) if first.layout.effect_count else typical.modes,
        cov_slopes=typical.cov_slopes,
        count=count,
    )
    measures: dict[str, Any] = {
        name: None
        if getattr(first.goodness, name) is None or name == "loglik"
        else float(np.mean([getattr(each.goodness, name) for each in answers]))
        for name in (field.name for field in fields(Goodness))
    }
    return replace(
        first,
        wald=wald,
        goodness=replace(first.goodness, **measures),
        few_clusters=tuple(dict.fromkeys(name for each in answers for name in each.few_clusters)),
        wald_is_poor=next((each.wald_is_poor for each in answers if each.wald_is_poor), None),
        smoothing=tuple(_smoothness(answers, wald.within, each) for each in first.layout.curves),
        path=None,
        profiled={},
    )


def _typical(parameters: Array) -> int:
    """The completion whose variances are nearest to their mean."""
    spread = parameters.std(axis=0)
    distance = (parameters - parameters.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    return int(np.argmin(np.sum(distance**2, axis=1)))


def _smoothness(answers: list[PointAnswer], within: Wald, curve: Curve) -> float:
    """The sd at which a curve has the completions' mean edf."""
    left = curve.rank + 1 - np.mean([edf(each, curve) for each in answers])
    return float(np.linalg.norm(within.root[curve.wiggles]) / np.sqrt(left))


def _modes(walds: list[Wald], typical: Wald, between: Array) -> Modes:
    """The effects' own errors are a typical completion's, and what the coefficients leave of B."""
    effects, modes = np.array([each.modes.effects for each in walds]), typical.modes
    mean = effects.mean(axis=0)
    left = (effects - mean).T * between_scale(len(walds)) - modes.follow(between)
    own = sparse.hstack([modes.errors.own, sparse.csr_array(left)], format="csr")
    return Modes(mean, replace(modes.errors, own=own), modes.drift)


def thinned(answer: AnyAnswer, draws: int, count: int) -> AnyAnswer:
    """One completion's share of that many draws. R-hat stays that of all that were taken."""
    assert isinstance(answer, SampledAnswer)
    whole, wanted = answer.with_all_effects(), max(math.ceil(draws / count), _FEWEST_KEPT)
    length = whole.chains.shape[1]
    if answer.effects is not None:  # or their limit on memory would be passed
        wanted = min(wanted, max(math.ceil(length / count), _FEWEST_KEPT))
    return whole.with_draws(np.unique(np.linspace(0, length - 1, wanted).astype(int)))


def _mixed(answers: list[SampledAnswer]) -> SampledAnswer:
    length = min(each.with_all_effects().chains.shape[1] for each in answers)
    answers = [each.with_all_effects().with_draws(np.arange(length)) for each in answers]
    first, kept = answers[0], length * len(answers[0].chains)

    def joined(record: str) -> dict[str, Array]:
        each = [getattr(answer, record) for answer in answers]
        names = [name for name in each[0] if all(name in other for other in each)]
        return {name: in_turn([other[name] for other in each], axis=1) for name in names}

    effects = None
    if draws := [each.effects for each in answers if each.effects is not None]:
        values = in_turn([each.values for each in draws], axis=2)
        effects = EffectDraws(values, 1, _diagnostics([each.diagnostics for each in draws], kept))
    is_alike = len({each.sampler for each in answers}) == 1
    named = first if is_alike else next((each for each in answers if each.sampler == "nuts"), first)
    return replace(
        first,
        sampler=named.sampler,
        sampler_reason=named.sampler_reason,
        chains=in_turn([each.chains for each in answers], axis=1),
        statistics=joined("statistics"),
        latent=joined("latent"),
        diagnostics=_diagnostics([each.diagnostics for each in answers], kept),
        effects=effects,
    )


def _diagnostics(each: list[Diagnostics], kept: int) -> Diagnostics:
    """Within each completion, since chains of different ones are meant to differ."""
    return Diagnostics(
        r_hat=np.max([one.r_hat for one in each], axis=0),
        ess_bulk=np.minimum([one.ess_bulk for one in each], kept).sum(axis=0),
        ess_tail=np.minimum([one.ess_tail for one in each], kept).sum(axis=0),
    )


def _too_few(pooled: Answer, answers: Sequence[Answer]) -> tuple[str, ...]:
    """By von Hippel's (2020) rule."""
    count, shown = len(answers), pooled.layout.shown
    between = (1 + 1 / count) * np.var(
        [each.uncertainty.values for each in answers], axis=0, ddof=1
    )
    within = np.mean([each.uncertainty.se**2 for each in answers], axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.nan_to_num(between / (between + within))[shown]
    if not shares.max(initial=0) > _MOST_CHANCE * np.sqrt(2 * (count - 1)):
        return ()
    advised = 10 * math.ceil((1 + (shares.max() / _ADVISED_CHANCE) ** 2 / 2) / 10)
    return (
        f"About {shares.max():.0%} of the information on {pooled.terms[shares.argmax()]!r} is "
        f"missing, so {count} imputations are too few: its interval would change with the seed. "
        f"Take {advised}, as in missing=pr.Impute(m={advised}).",
    )


def _notes(answers: Sequence[Answer]) -> tuple[str, ...]:
    """One of each kind. Those of fits that did not converge come last, where a report looks."""
    kinds: dict[str, list[str]] = {}
    for answer in sorted(answers, key=lambda each: not each.converged):
        for note in answer.notes:
            kinds.setdefault(re.sub(r"[\d.,e+-]+|'[^']*'", "", note), []).append(note)
    return tuple(
        notes[0]
        if len(notes) >= len(answers)
        else f"In {len(notes)} of {len(answers)} imputations: {notes[0]}"
        for notes in kinds.values()
    )
