"""A report's pictures, as addresses that hold them."""

from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.text import Text

from probreg import progress
from probreg.data.columns.table import Label
from probreg.errors import NoMeanError
from probreg.inference.answer import Answer, SampledAnswer
from probreg.inference.meta_analysis import has_studies
from probreg.model.ranges import SHARE
from probreg.output.plots import plot
from probreg.output.plots.axes import in_own_order
from probreg.output.plots.drawing import effect_panels
from probreg.output.plots.drawing.bands import Curve
from probreg.output.plots.drawing.canvas import PALETTE, data_url, wrap
from probreg.output.plots.drawing.intervals import intervals
from probreg.output.plots.drawing.points import Axis
from probreg.output.report.associations import Association, partner_values
from probreg.output.report.averages import Averages
from probreg.output.report.naming import Naming
from probreg.output.report.subject import Subject
from probreg.output.report.wording import outcome

MOST_EFFECTS = 36
_ROOM = 20  # letters by which a line of a label may grow
_POINTS, _MARGIN, _MOST_LEVELS = 41, 0.01, 12


def of_effects(averages: Averages, naming: Naming, found: list[Association]) -> dict[str, str]:
    """By variable, all on one scale."""
    found, family = found[:MOST_EFFECTS], averages.answer.family
    panels = [_panel(averages, naming, each) for each in found]
    is_share = averages.scale.range == SHARE
    is_nominal = family.has_levels and not family.needs_order
    label = "chance" if is_nominal else outcome(averages, naming, 0)
    figures = effect_panels.on_one_scale(
        panels, label if is_share else f"average {label}", is_share
    )
    return {each.name: data_url(figure) for each, figure in zip(found, figures)}


def _panel(averages: Averages, naming: Naming, found: Association) -> effect_panels.Panel:
    name, family, rough = found.name, averages.answer.family, averages.rough
    if averages.is_factor(name):
        values = _levels_to_draw(averages, found)
        grid, rest = np.arange(len(values)), len(averages.usual[name]) - len(values)
        x = Axis(naming.column(name), grid, [naming.value(name, value) for value in values])
        note = f"Without {rest:,} more levels." if rest else ""
    else:
        values = [*averages.grid(name, _POINTS, _MARGIN)]
        grid, note = np.array(values), ""
        x = Axis(naming.column(name), grid)
    if family.has_levels and not family.needs_order:
        means, levels = rough.means(name, values), family.levels[: len(PALETTE)]
        curves = [Curve(naming.level(level), grid, means[:, k]) for k, level in enumerate(levels)]
        return effect_panels.Panel(x, curves, naming.response, note)
    if (partner := found.partner) is None:
        return effect_panels.Panel(x, [Curve("", grid, rough.means(name, values)[:, 0])], "", note)
    curves = [
        Curve(naming.value(partner, at), grid, rough.where(partner, at).means(name, values)[:, 0])
        for at in partner_values(averages, partner)
    ]
    return effect_panels.Panel(x, curves, naming.column(partner), note)


def _levels_to_draw(averages: Averages, found: Association) -> list[Label]:
    """In their own order, and with the two that the sentence compares."""
    levels = averages.usual[found.name]
    chosen = list(dict.fromkeys([found.main.start, found.main.end, *levels]))[:_MOST_LEVELS]
    return in_own_order(averages.answer, found.name, (each for each in levels if each in chosen))


def of_methods(tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    return {"wide": data_url(intervals(tables)), "narrow": data_url(intervals(tables, columns=1))}


def of_diagnostics(answer: Answer, subject: Subject) -> dict[str, str]:
    is_sampled, kinds = isinstance(answer, SampledAnswer), []
    if answer.source.design is not None:
        kinds += ["residuals", "ppc"] if is_sampled else ["residuals"]
        if answer.kind.is_chance:
            kinds.append("calibration")
        if "observed" in answer.family.known:
            kinds = ["residuals", "survival"]
        if has_studies(answer):
            kinds.append("forest")
        if answer.source.completions is not None:
            kinds.append("imputations")
    if is_sampled:
        kinds.append("trace")
    images = {}
    for kind in progress.each(kinds, "Drawing", " plots"):
        with suppress(NoMeanError):  # residuals are drawn against the mean
            images[kind] = data_url(_relabelled(plot(answer, kind), subject.naming))
    shown = [name for name in answer.encoding.groupings if name not in subject.hide]
    if shown and answer.layout.groups:
        images["groups"] = data_url(_relabelled(plot(answer, "groups", x=shown), subject.naming))
    return images


def _relabelled(figure: Figure, naming: Naming) -> Figure:
    """With the user's words in its titles and along its axes."""
    for panel in figure.axes:
        titles = [each for each in panel.get_children() if isinstance(each, Text)]
        for text in (*titles, panel.xaxis.label, panel.yaxis.label):
            old = " ".join(text.get_text().split("\n"))
            if (new := naming.parameters.get(old) or naming.in_prose(old)) != old:
                text.set_text(wrap(new, max(map(len, text.get_text().split("\n"))) + _ROOM))
    return figure
