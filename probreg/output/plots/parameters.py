"""Plots of the parameters and of their draws."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from probreg.arrays import Array
from probreg.errors import OptionError
from probreg.inference import summaries
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.loo.scores import scored_rows
from probreg.model.priors.arrays import in_layout
from probreg.output.plots.axes import chosen
from probreg.output.plots.drawing import chains as drawing
from probreg.output.plots.drawing import intervals


def coef(answer: Answer, x: Any = None) -> Figure:
    table = summaries.interval(answer, 0.95)
    table["estimate"] = answer.uncertainty.values[answer.layout.shown]
    if table.empty:
        table = summaries.parameters(answer)
    return intervals.intervals(
        {answer.method: table if x is None else table.loc[chosen(x, [*table.index])]}
    )


def history(answer: Answer) -> Figure:
    path = summaries.history(answer) if isinstance(answer, PointAnswer) else None
    if path is None:
        raise OptionError("Only irls() and gradient_descent() keep a history of their iterations.")
    return intervals.history(path)


def _some(answer: SampledAnswer, values: Array, kind: str, x: Any) -> tuple[dict[str, Array], str]:
    known, most, note = answer.layout.names, drawing.MOST_PANELS[kind], ""
    usual = [*answer.terms, *known[answer.layout.coef.stop :]] or known
    names = usual[:most] if x is None else chosen(x, known, 3 * most)
    if x is None and len(usual) > most:
        note = f"The first {most} of {len(usual)} parameters; choose others with x=."
        if kind in ("trace", "rank"):
            r_hat = answer.diagnostics.r_hat[[*map(known.index, usual)]]
            names = [usual[i] for i in np.sort(np.argsort(-r_hat)[:most])]
            note = f"The {most} of {len(usual)} parameters with the highest R-hat."
    return {name: values[..., known.index(name)] for name in names}, note


def chains(kind: str) -> Callable[..., Figure]:
    def draw(answer: SampledAnswer, x: Any = None) -> Figure:
        values, note = _some(answer, answer.chains, kind, x)
        return drawing.chains(kind, values, answer.statistics, note)

    return draw


def energy(answer: SampledAnswer) -> Figure:
    if not {"energy", "lp"} & {*answer.statistics}:
        raise OptionError(
            "The group sampler has no one energy to plot. Use plot('rank'), or "
            "sample(sampler='nuts')."
        )
    return drawing.energy(answer.statistics)


def loo(answer: SampledAnswer) -> Figure:
    scored = scored_rows(answer)
    return drawing.pareto_k(scored.rows.pareto_k, scored.limit)


def prior(answer: SampledAnswer, x: Any = None) -> Figure:
    assert answer.priors is not None
    values, note = _some(answer, answer.at_anchor(), "prior", x)
    stated = dict(zip(answer.layout.names, in_layout(answer.priors, answer.layout)))
    if answer.anchor.any():
        note += (
            " An intercept or a cutpoint is taken at the columns' means, where its prior applies."
        )
    return drawing.prior_and_posterior(values, [stated[name] for name in values], note)
