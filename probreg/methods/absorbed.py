"""A fit to the rows without their absorbed factors, as one to the rows as they were."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from probreg import limits
from probreg.classical import goodness
from probreg.data.columns.spelling import spelled
from probreg.data.design.design import Design
from probreg.errors import ExactFitError, OptionError
from probreg.inference.answer import PointAnswer, SampledAnswer
from probreg.inference.source import Source
from probreg.methods.problem import Problem
from probreg.numerics.diagnostics import EffectDraws

_SHORT_PANEL = 30  # trials in a level, where the bias is about one part in so many


def inner(problem: Problem, method: str) -> Problem:
    """The plain problem to solve."""
    design = problem.design
    if method in ("map", "sample") and not design.family.least_squares:
        factor = ":".join(map(spelled, design.encoding.formula.absorbed[0]))
        raise OptionError(
            f"A {design.family.noun} model with absorbed factors has irls() and mle(). For {method}(), "
            f"write (1 | {factor}) in place of absorb({factor})."
        )
    if problem.within.lost + len(design.columns) > design.totals.nobs:
        raise ExactFitError(
            "The absorbed levels and the terms outnumber the rows. Absorb fewer factors."
        )
    return Problem(problem.within.integrated, problem.stated)


def restored(problem: Problem, answer: PointAnswer) -> PointAnswer:
    design, within, wald = problem.design, problem.within, answer.wald
    measures, coef = answer.goodness, wald.values[design.layout.coef]
    if design.family.least_squares:
        whole = goodness.of_least_squares(design, measures.deviance)
        loglik = None if measures.loglik is None else whole.loglik
        measures = replace(whole, loglik=loglik, within_deviance=measures.null_deviance)
    else:
        measures = replace(
            measures, null_deviance=goodness.null_deviance(design.fixed, wald.values)
        )
    return replace(
        answer,
        source=Source.of(design),
        notes=(*answer.notes, *_short_panels(design)),
        absorbed_df=within.lost,
        wald=replace(wald, layout=design.layout, modes=within.modes(coef, answer.sigma or 1.0)),
        goodness=measures,
    )


def with_effects(problem: Problem, answer: SampledAnswer) -> SampledAnswer:
    """Given the coefficients and sigma, the effects are normal."""
    within, layout, (chains, draws, _) = problem.within, problem.design.layout, answer.chains.shape
    thinning = min(-(-chains * draws * layout.effect_count // limits.KEPT_EFFECTS), draws // 10)
    coef, constants = layout.split(answer.chains[:, ::thinning].reshape(-1, layout.size))
    effects = within.projection.errors().draws(
        np.random.default_rng([answer.seed, *b"absorbed"]), len(coef)
    )
    effects *= constants["sigma"]
    effects += within.effects(coef)
    return replace(
        answer,
        source=Source.of(problem.design),
        absorbed_df=within.lost,
        effects=EffectDraws.of(effects.reshape(len(effects), chains, -1), thinning),
    )


def _short_panels(design: Design) -> Iterator[str]:
    if not design.family.has_event:
        return
    name, grouping = max(design.encoding.groupings.items(), key=lambda each: len(each[1].levels))
    if (size := design.totals.weight / len(grouping.levels)) < _SHORT_PANEL:
        yield (
            f"Each level of {name!r} has about {size:.0f} observations. With so few, a logistic "
            "model's coefficients are biased away from zero, by about "
            f"{1 / max(size - 1, 1):.0%} however many levels there are. Use (1 | {name}), or a "
            "conditional logit, such as statsmodels' ConditionalLogit."
        )
