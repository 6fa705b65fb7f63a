"""Checks by simulation: from the posterior, and from the priors."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from probreg.arrays import Array
from probreg.bayes.default_priors import with_curves, with_horseshoe
from probreg.data.columns.table import Table
from probreg.data.design.absorbing import refuse_absorbed
from probreg.data.design.design import Design
from probreg.errors import OptionError, PriorError, listing
from probreg.inference.answer import Answer, SampledAnswer
from probreg.inference.effects.averages import subgroups
from probreg.inference.predictions import fitted
from probreg.inference.replication import totals_of_copies
from probreg.inference.survival import as_recorded, has_survival, kaplan_meier
from probreg.model.priors.arrays import PriorArrays, in_layout
from probreg.model.priors.distributions import Flat
from probreg.model.priors.stated import Priors
from probreg.numerics.quartiles import Counted
from probreg.numerics.rows import Block
from probreg.output.plots import by_group
from probreg.output.plots.axes import MOST_ROWS, in_bins, rows_to_show, shown
from probreg.output.plots.bins import binned, rootogram
from probreg.output.plots.drawing import replicas as drawing
from probreg.output.plots.drawing.points import Axis
from probreg.seeds import steady_rng

_REPLICAS, _COUNT_REPLICAS = 50, 200
_PRIOR_DRAWS, _PRIOR_ROWS = 400, 1000
_MOST_PANELS, _FEW_VALUES = 12, 6
_LARGEST_ETA = 35  # under a log link, NumPy cannot draw counts much beyond it


def ppc(answer: Answer, new: Any = None, by: Any = None) -> Figure:
    encoding, family, rng = answer.encoding, answer.family, steady_rng()
    table, note = _rows(answer, new, "plot('ppc')", by)
    if by in encoding.formula.grouping_columns:
        return by_group.ppc(answer, table, by, note)
    parts = _parts(answer, table, by)

    def replicas(block: Block, weight: Array, count: int) -> Array:
        etas, parameters = answer.uncertainty.some_etas(block, count)
        return family.simulate(rng, etas, weight[:, None], **parameters).T

    def shares(part: Table) -> tuple[Any, Array]:
        rows = fitted(answer, part)
        group = in_bins(rows.block, Axis("", rows.mean), 10)
        bins = binned(rows.block, rows.mean, rows.mean, group)
        counts = totals_of_copies(answer, rows.block, _REPLICAS, rng)
        return bins, np.array([np.bincount(group, row) for row in counts]) / bins.trials.to_numpy()

    if family.has_event:
        return drawing.shares(answer.source.event, {t: shares(p) for t, p in parts.items()}, note)
    blocks = {title: _observations(answer, part) for title, part in parts.items()}
    if not family.discrete:
        if any(
            family.has_mass(b.y, **b.known).any() for b in blocks.values()
        ):  # which no density shows
            return _shares_above(answer, blocks, note)
        samples = {title: (b.y, replicas(b, b.weight, _REPLICAS)) for title, b in blocks.items()}
        return drawing.densities(encoding.response, samples, note)
    bars = {t: rootogram(b, replicas(b, b.weight, _COUNT_REPLICAS)) for t, b in blocks.items()}
    return drawing.rootogram(encoding.response, bars, list(family.levels) or None, note)


def survival(answer: Answer, new: Any = None, by: Any = None) -> Figure:
    if not has_survival(answer.family):
        raise OptionError(
            f"plot('survival') needs a model of times, and this one is {answer.family.noun}."
        )
    table, note = _rows(answer, new, "plot('survival')", by)
    parts = _parts(answer, table, by)
    return _shares_above(answer, {t: _observations(answer, p) for t, p in parts.items()}, note)


def _rows(answer: Answer, new: Any, need: str, by: Any) -> tuple[Table, str]:
    if by is not None and not isinstance(by, str):
        raise OptionError(f"by={by!r} must be the name of one column.")
    return rows_to_show(answer, new, need, by)


def _observations(answer: Answer, table: Table) -> Block:
    encoding = answer.encoding
    return _one_by_one(encoding.block(table, *encoding.options, response=True), MOST_ROWS)


def _shares_above(answer: Answer, blocks: dict[str, Block], note: str) -> Figure:
    """Kaplan and Meier's curve of the data, among those of data sets from the model."""
    rng, curves = steady_rng(), {}
    for title, block in blocks.items():
        etas, parameters = answer.uncertainty.some_etas(block, _REPLICAS)
        replicas = answer.family.simulate(rng, etas, block.weight[:, None], **parameters).T
        is_seen = block.known.get("observed", np.ones(len(block))) == 1
        curves[title] = (
            kaplan_meier(block.y, is_seen),
            [kaplan_meier(*each) for each in zip(*as_recorded(block, replicas, rng))],
        )
    is_time = "observed" in answer.family.known
    return drawing.shares_above(answer.encoding.response, curves, is_time, note)


def _parts(answer: Answer, table: Table, by: str | None) -> dict[str, Table]:
    """The rows at each value of a column; or, of a number with many, in each third."""
    if by is None:
        return {"": table}
    column = table.columns[by]
    count = len(np.unique(column.values))
    if column.labels is None and count > _FEW_VALUES:
        counted = Counted.of(column.values, answer.encoding.people(table))
        cuts = counted.at((counted.counts.sum() - 1) * np.array([1, 2]) // 3)
        third = np.searchsorted(cuts, column.values)
        parts = [table.keep(third == number) for number in np.unique(third)]
        ends = [np.unique(np.quantile(part.numbers(by), [0, 1])) for part in parts]
        return {f"{by} {' to '.join(map(shown, e))}": part for e, part in zip(ends, parts)}
    if count > _MOST_PANELS:
        raise OptionError(
            f"by={by!r} has {count:,} values, and a plot can show {_MOST_PANELS}. Group them in a "
            "column, or pass the rows of some as new=."
        )
    return {f"{by} = {shown(*about.values())}": part for about, part in subgroups(table, [by])}


def _one_by_one(block: Block, most: int) -> Block:
    """A row for each observation, or for an even sample of them."""
    total = block.frequency.sum()
    count = int(np.clip(total, 1, most))
    chosen = np.searchsorted(np.cumsum(block.frequency), np.arange(0.5, count) * total / count)
    return block[chosen].with_extras(frequencies=np.ones(count))


def prior_predictive(answer: SampledAnswer) -> Figure:
    assert answer.priors is not None
    return from_priors(
        answer.source.training("plot('prior_predictive')"), answer.priors, answer.seed
    )


def from_priors(design: Design, priors: Priors, seed: int) -> Figure:
    refuse_absorbed(design, "A draw from the priors")
    encoding, family, table = design.encoding, design.family, design.some_rows(MOST_ROWS)
    whole = encoding.block(table, *encoding.options, response=True)
    block = _one_by_one(whole, _PRIOR_ROWS)
    note = f"For {len(block):,} of the rows." if len(block) < round(whole.frequency.sum()) else ""
    eta, parameters = _draw_priors(design, block, priors, seed)
    if encoding.kind.is_chance:
        chances = encoding.kind.chances(whole.y, family.mean(eta, **parameters))
        shares = {e: (whole.frequency @ y / whole.people.sum(), p) for e, (y, p) in chances.items()}
        return drawing.prior_chances(shares, note)
    if family.discrete and eta.max() > _LARGEST_ETA > np.abs(design.baseline.eta):
        eta = np.minimum(eta, _LARGEST_ETA)
        note += f" The linear predictor goes beyond {_LARGEST_ETA}, and is cut off there."
    with np.errstate(over="ignore"):
        rng = np.random.default_rng(seed)
        replicas = family.simulate(rng, eta, block.weight[:, None], **parameters).T
    replicas = as_recorded(block, replicas, rng)[0]
    return drawing.prior_responses(encoding.response, block.y, replicas, note)


def _draw_priors(
    design: Design, block: Block, priors: Priors, seed: int
) -> tuple[Array, dict[str, Array]]:
    """Eta as rows by draws, and the other parameters, from the PyMC model."""
    from probreg.compat.pymc import draw, quietly
    from probreg.model.statement.plain import plain_model

    family, layout = design.family, design.layout
    stated = zip(layout.names, in_layout(priors, layout))
    if flat := [name for name, prior in stated if isinstance(prior, Flat)]:
        raise PriorError(f"A flat prior cannot be drawn from. Give {listing(flat)} a proper one.")
    arrays = PriorArrays.of(priors, layout, design.anchor)
    if arrays.smoothing:
        arrays = with_curves(arrays, design)
    if arrays.own_parameters:
        arrays = with_horseshoe(arrays, priors, design)
    with quietly():
        model = plain_model(family, layout, block, arrays, design.encoding.effect_labels)
    names = [each.name for each in layout.parameters]
    eta, *others = draw([model[name] for name in ["eta", *names]], _PRIOR_DRAWS, seed)
    drawn = {name: each.T if name in layout.designs else each for name, each in zip(names, others)}
    return eta.swapaxes(0, 1), drawn | {name: each[:, None] for name, each in block.known.items()}
