"""Each column's imputed values, beside those that were observed."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from probreg.arrays import Array
from probreg.data.columns.table import Column
from probreg.data.design.completions import Filled
from probreg.errors import OptionError
from probreg.inference.answer import Answer
from probreg.output.plots.axes import chosen
from probreg.output.plots.drawing import canvas

_MOST_COLUMNS, _MOST_LINES, _MOST_VALUES = 12, 10, 10
_NOTE = (
    "Imputed values may differ from observed ones, as their rows do in the other columns. Look for "
    "a difference that those cannot explain."
)


def imputations(answer: Answer, x: Any = None) -> Figure:
    completions = answer.source.completions
    if completions is None:
        raise OptionError(
            "Nothing was imputed for this fit. Build the model with missing='impute'."
        )
    table = answer.source.training("plot('imputations')").table
    assert table is not None
    names = list(completions.filled)
    shown = names[:_MOST_COLUMNS] if x is None else chosen(x, names, _MOST_COLUMNS)
    figure, axes = canvas.for_each(len(shown), (5.5, 3.6))
    for name, panel in zip(shown, axes):
        lines = _draw(panel, table.columns[name], completions.filled[name])
        panel.set_xlabel(canvas.wrap(name))
    canvas.legend(figure, lines, ["observed", "each imputation"])
    return canvas.finish(figure, _NOTE)


def _draw(panel: Any, column: Column, filled: Filled) -> list[Any]:
    observed = np.delete(column.values, [*filled.rows, *np.flatnonzero(column.missing)])
    imputed = filled.values[:_MOST_LINES]
    distinct = np.unique(np.append(observed, imputed))
    if column.labels is None and len(distinct) > _MOST_VALUES:
        return _numbers(panel, observed, imputed)
    names = distinct.tolist() if column.labels is None else [column.labels[k] for k in distinct]
    order = np.arange(len(names)) if column.declared else np.argsort(names)
    places, distinct = np.arange(len(names)), distinct[order]
    bars = panel.bar(
        places, np.mean(observed[:, None] == distinct, axis=0), color=canvas.BLUE, alpha=0.5
    )
    for offset, values in zip(np.linspace(-0.25, 0.25, len(imputed)), imputed):
        shares = np.mean(values[:, None] == distinct, axis=0)
        (dots,) = panel.plot(places + offset, shares, "o", color=canvas.ORANGE, ms=3.5)
    labels = [
        canvas.tick(names[k]) if isinstance(names[k], float) else canvas.wrap(names[k], 14)
        for k in order
    ]
    panel.set_xticks(places, labels, rotation=45 if sum(map(len, labels)) > 30 else 0, fontsize=8)
    panel.set_ylabel("share")
    return [bars, dots]


def _numbers(panel: Any, observed: Array, imputed: Array) -> list[Any]:
    shares = np.linspace(0, 1, 201)
    for values in imputed:
        (thin,) = panel.plot(np.quantile(values * 1.0, shares), shares, color=canvas.ORANGE, lw=0.7)
    (thick,) = panel.plot(np.quantile(observed * 1.0, shares), shares, color=canvas.BLUE, lw=2)
    panel.set_ylabel("share at or below")
    canvas.in_full(panel.xaxis, observed, 5)
    return [thick, thin]
