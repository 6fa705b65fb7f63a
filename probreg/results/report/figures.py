"""A report's pictures, as addresses that hold them."""

from contextlib import suppress

import numpy as np
import pandas as pd

from probreg import progress
from probreg.errors import NoMeanError
from probreg.reporting.plots import effects
from probreg.reporting.plots.canvas import PALETTE, data_url
from probreg.reporting.plots.coefficients import intervals
from probreg.reporting.plots.curves import Curve
from probreg.reporting.plots.data import Axis
from probreg.results.answer import Answer, SampledAnswer
from probreg.results.plots import plot
from probreg.results.plots.axes import shown
from probreg.results.report.associations import Association, partner_values
from probreg.results.report.averages import Averages
from probreg.results.report.sentences import outcome

MOST_EFFECTS = 36
_POINTS, _MARGIN, _MOST_LEVELS = 21, 0.01, 12


def of_effects(averages: Averages, found: list[Association]) -> dict[str, str]:
    """By variable, all on one scale."""
    panels = [_panel(averages, each) for each in found[:MOST_EFFECTS]]
    family = averages.answer.family
    is_share = family.has_event or family.has_levels
    label = "chance" if family.has_levels and not family.needs_order else outcome(averages, 0)
    figures = effects.on_one_scale(panels, label if is_share else f"average {label}", is_share)
    return {panel.x.label: data_url(figure) for panel, figure in zip(panels, figures)}


def _panel(averages: Averages, found: Association) -> effects.Panel:
    name, family, rough = found.name, averages.answer.family, averages.rough
    if averages.is_factor(name):
        values = averages.usual[name][:_MOST_LEVELS]
        grid, rest = np.arange(len(values)), len(averages.usual[name]) - len(values)
        x = Axis(name, grid, [*map(shown, values)])
        note = f"Without {rest:,} more levels." if rest else ""
    else:
        values = [*averages.grid(name, _POINTS, _MARGIN)]
        grid, note = np.array(values), ""
        x = Axis(name, grid)
    if family.has_levels and not family.needs_order:
        means, levels = rough.means(name, values), family.levels[: len(PALETTE)]
        curves = [Curve(str(level), grid, means[:, k]) for k, level in enumerate(levels)]
        return effects.Panel(x, curves, averages.answer.encoding.response, note)
    if found.partner is None:
        return effects.Panel(x, [Curve("", grid, rough.means(name, values)[:, 0])], "", note)
    curves = [
        Curve(shown(value), grid, rough.where(found.partner, value).means(name, values)[:, 0])
        for value in partner_values(averages, found.partner)
    ]
    return effects.Panel(x, curves, found.partner, note)


def of_methods(tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    return {"wide": data_url(intervals(tables)), "narrow": data_url(intervals(tables, columns=1))}


def of_diagnostics(answer: Answer) -> dict[str, str]:
    is_sampled, kinds = isinstance(answer, SampledAnswer), []
    if answer.source.design is not None:
        kinds += ["residuals", "ppc"] if is_sampled else ["residuals"]
        if answer.family.has_event or answer.family.has_levels:
            kinds.append("calibration")
    if answer.layout.groups:
        kinds.append("groups")
    if is_sampled:
        kinds.append("trace")
    images = {}
    for kind in progress.each(kinds, "Drawing", " plots"):
        with suppress(NoMeanError):  # residuals are drawn against the mean
            images[kind] = data_url(plot(answer, kind))
    return images
