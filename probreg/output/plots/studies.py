"""A meta-analysis's forest plot: each study as it was observed, and as the model shrinks it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from probreg.errors import OptionError
from probreg.inference import meta_analysis, summaries
from probreg.inference.answer import Answer
from probreg.output.labels import check_labels
from probreg.output.plots.axes import shown
from probreg.output.plots.drawing import forest_rows as drawing

_MOST_STUDIES = 60
_LEVEL = 0.95
_ENDS = ["estimate", "lower", "upper"]


def forest(answer: Answer, by: Any, exponentiate: bool, labels: Any) -> Figure:
    found = meta_analysis.studies(answer, _LEVEL)
    words = check_labels(labels, [answer.encoding])
    names = _names(answer, by) if by is not None else [shown(name) for name in found.index]
    drawn = np.sort(np.argsort(found.error.to_numpy(), kind="stable")[:_MOST_STUDIES])
    reach = ndtri(0.5 + _LEVEL / 2) * np.outer(found.error, [0, -1, 1])
    observed = dict(enumerate((found.observed.to_numpy()[:, None] + reach)[drawn]))
    shrunken = dict(enumerate(found[_ENDS].to_numpy()[drawn]))
    lines, note = [drawing.Row(words.get(names[row], names[row])) for row in drawn], ""
    if not answer.layout.further:
        spread = meta_analysis.heterogeneity(answer, _LEVEL)[_ENDS]
        note = "I\u00b2 is {:.0%} ({:.0%} to {:.0%}).".format(*spread.loc["i_squared"])
        if "new_study" in spread.index:
            for name, ends in [
                ("Average", summaries.summary(answer, _LEVEL)[_ENDS].iloc[0]),
                ("A new study", spread.loc["new_study"]),
            ]:
                shrunken[len(lines)] = ends.to_numpy()
                lines.append(drawing.Row(name, True))
    if len(found) > len(drawn):
        note += f" The {len(drawn)} most precise of {len(found):,} studies."
    response = words.get(answer.encoding.response, answer.encoding.response)
    transform = np.exp if exponentiate else np.asarray
    measure = f"exp({response})" if exponentiate else response
    return drawing.forest(
        lines,
        {
            name: {place: tuple(transform(ends)) for place, ends in cells.items()}
            for name, cells in [("observed", observed), ("shrunken", shrunken)]
        },
        drawing.Axis(f"{measure}, with 95% intervals", float(exponentiate), exponentiate),
        note.strip(),
    )


def _names(answer: Answer, by: Any) -> list[str]:
    if not isinstance(by, str):
        raise OptionError(f"by={by!r} must be the name of the column that names the studies.")
    column = answer.source.complete_rows(None, "plot('forest')", by=[by]).columns[by]
    return [shown(column.item(row)) for row in range(len(column.values))]
