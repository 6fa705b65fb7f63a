"""From a fit and the name of a plot to the arrays that the plot draws."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr

from probreg.analysis import checks
from probreg.analysis.effects import levels_of
from probreg.analysis.scales import Scale
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.errors import OptionError, check_choice, listing
from probreg.reporting.plots import coefficients, data, draws
from probreg.reporting.plots.data import Axis
from probreg.reporting.text import number
from probreg.tables.table import Table, suggestion

_MOST_ROWS, _REPLICAS, _LINES = 20_000, 50, 40


def plot(fit: Any, kind: str, x: Any, new: Any) -> Figure:
    kinds = _KINDS | (_POSTERIOR_KINDS if fit.method == "posterior" else {})
    if kind in _POSTERIOR_KINDS and kind not in kinds:
        raise OptionError(f"plot({kind!r}) shows draws, so it needs the result of sample().")
    check_choice("kind", kind, list(kinds))
    function, takes = kinds[kind]
    given = {name: value for name, value in {"x": x, "new": new}.items() if value is not None}
    for name in set(given) - set(takes):
        raise OptionError(f"plot({kind!r}) has no use for {name}=. Leave it out.")
    return function(fit, **given)


def _chosen(x: Any, known: list[str], most: int | None = None) -> list[str]:
    names = list(x) if isinstance(x, list | tuple) else [x]
    for name in names:
        if name not in known:
            hint = suggestion(str(name), known)
            raise OptionError(
                f"x={name!r} is not in the model.{hint} Choose from {listing(known)}."
            )
    if not names or len(set(names)) < len(names) or len(names) > (most or len(names)):
        raise OptionError(f"x={x!r} must be up to {most or len(known)} different names.")
    return names


def _rows(fit: Any, new: Any, need: str) -> tuple[Table, str]:
    """The rows to show, and a note if they are a sample."""
    if new is None:
        design = fit._source.training(need, takes_new=True)
        table, total = design.some_rows(_MOST_ROWS), design.totals.rows
    else:
        table = fit._observed(new, need, weighted=True, averaged=True)
        total = len(table)
        table = table.keep(np.random.default_rng(0).random(total) < _MOST_ROWS / total)
    sampled = f"From a random sample of {len(table):,} of the {total:,} rows. "
    return table, sampled if len(table) < total else ""


def _axis(fit: Any, table: Table, name: str) -> Axis:
    levels = levels_of(fit._source.encoding, table, name)
    if levels is None:
        return Axis(name, table.numbers(name))
    return Axis(name, checks.level_numbers(table, name, levels), levels)


def _predictors(fit: Any, table: Table, x: Any, count: int) -> list[Axis]:
    """The chosen predictors, or the first ones, numbers before factors."""
    known = fit._source.encoding.formula.predictors
    if not known:
        raise OptionError("This plot needs a predictor, and the model has none. Try plot('coef').")
    first = [] if x is None else _chosen(x, known, count)
    rest = [_axis(fit, table, name) for name in known if name not in first]
    rest.sort(key=lambda axis: axis.levels is not None or len(np.unique(axis.values)) < 3)
    return ([_axis(fit, table, name) for name in first] + rest)[:count]


def _grid(axis: Axis, points: int) -> tuple[Array, list[Any]]:
    """Positions along an axis, and the column's value at each."""
    if axis.levels is None:
        positions = np.linspace(axis.values.min(), axis.values.max(), points)
        return positions, positions.tolist()
    edges = np.arange(len(axis.levels))[:, None] + [-0.499, 0.499]
    return edges.ravel(), [level for level in axis.levels for _ in range(2)]


def _held(fit: Any, table: Table, shown: list[Axis]) -> tuple[dict[str, Any], str]:
    held = checks.typical(fit._source.encoding, table)
    others = [
        f"{name} = {number(value) if isinstance(value, float) else value}"
        for name, value in held.items()
        if name not in [axis.label for axis in shown]
    ]
    more = f" and {len(others) - 6} more" if len(others) > 6 else ""
    return held, f"The model is drawn at {', '.join(others[:6])}{more}." if others else ""


def _coef(fit: Any, x: Any = None) -> Figure:
    table = fit.interval().assign(estimate=fit.coef)
    return coefficients.intervals(
        {fit.method: table if x is None else table.loc[_chosen(x, [*table.index])]}
    )


def _history(fit: Any) -> Figure:
    if getattr(fit, "history", None) is None:
        raise OptionError("Only irls() and gradient_descent() keep a history of their iterations.")
    return coefficients.history(fit.history)


def _fit(fit: Any, x: Any = None, new: Any = None) -> Figure:
    encoding, (table, note) = fit._source.encoding, _rows(fit, new, "plot('fit')")
    (axis,) = _predictors(fit, table, x, 1)
    positions, values = _grid(axis, 100)
    if axis.levels is not None:
        positions, values = np.arange(len(axis.levels)), axis.levels
    held, where = _held(fit, table, [axis])
    grid, scale = checks.grid_block(encoding, held, {axis.label: values}), Scale(encoding.family)
    block = encoding.block(table, *encoding.options, response=True)
    mean, spread = fit._uncertainty.predict(scale, grid, 0.95, False), None
    y = Axis(f"P({fit._source.event})", block.y / block.weight)
    if encoding.family.has_sigma:
        y = Axis(encoding.response, block.y)
        if "precisions" not in encoding.options and not where:
            spread = fit._uncertainty.predict(scale, grid, 0.95, True)
    return data.fit(axis, y, positions, mean, spread, note + where)


def _groups(block: Block, along: Array, most: int) -> Array:
    trials = block.frequency * block.weight
    return checks.bins(along, trials, int(np.clip(trials.sum() ** 0.5 / 1.5, 3, most)))


def _residuals(fit: Any, x: Any = None, new: Any = None) -> Figure:
    encoding, (table, note) = fit._source.encoding, _rows(fit, new, "plot('residuals')")
    block, mean = fit._fitted(table)
    linear = encoding.family.has_sigma
    axis = Axis(f"predicted {encoding.response if linear else f'P({fit._source.event})'}", mean)
    if x is not None:
        (axis,) = _predictors(fit, table, x, 1)
    if linear:
        standardised = (block.y - mean) * np.sqrt(block.weight) / (fit.sigma or 1)
        return data.residuals(axis, standardised, block.frequency, note)
    group = _groups(block, axis.values, 40)
    if axis.levels is not None:
        group = np.unique(axis.values, return_inverse=True)[1]
    return data.binned_residuals(axis, checks.binned(block, mean, axis.values, group), note)


def _calibration(fit: Any, new: Any = None) -> Figure:
    encoding, (table, note) = fit._source.encoding, _rows(fit, new, "plot('calibration')")
    block, mean = fit._fitted(table)
    if not encoding.family.has_sigma:
        bins = checks.binned(block, mean, mean, _groups(block, mean, 10))
        return data.calibration(fit._source.event, bins, note)
    # A row lies inside every interval whose level exceeds twice its distance from the median.
    coefs, sigmas = fit._uncertainty.some_draws(200)
    errors = (block.y - block.offset)[:, None] - block.X @ coefs.T
    with np.errstate(divide="ignore", invalid="ignore"):
        below = ndtr(errors * np.sqrt(block.weight)[:, None] / sigmas).mean(axis=1)
    levels = np.append(np.arange(1, 10) / 10, [0.95, 0.99])
    inside = block.frequency @ (2 * np.abs(below - 0.5)[:, None] <= levels)
    return data.coverage(encoding.response, levels, inside / block.frequency.sum(), note)


def _boundary(fit: Any, x: Any = None, new: Any = None) -> Figure:
    encoding = fit._source.encoding
    if encoding.family.has_sigma:
        raise OptionError("A linear model has no boundary between classes. Try plot('fit').")
    table, note = _rows(fit, new, "plot('boundary')")
    block = encoding.block(table, *encoding.options, response=True)
    share, axes = block.y / block.weight, _predictors(fit, table, x, 2)
    held, where = _held(fit, table, axes)
    labels = ["mostly failures", "mostly successes"]
    if encoding.classes is not None:
        labels = [f"{encoding.response} = {label}" for label in vars(encoding.classes).values()]
    if len(axes) == 1:  # the boundary is then a point, drawn across both classes
        axes.append(Axis("", (share > 0.5).astype(int), labels))
    (across, across_values), (up, up_values) = (_grid(axis, 60) for axis in axes)
    varied = {
        axes[0].label: across_values * len(up),
        axes[1].label: [value for value in up_values for _ in across],
    }
    grid = checks.grid_block(encoding, held, varied)
    coefs = np.vstack([fit._uncertainty.coef, fit._uncertainty.some_draws(_LINES)[0]])
    etas = (coefs @ grid.X.T + grid.offset).reshape(-1, len(up), len(across))
    return data.boundary((axes[0], axes[1]), (across, up), etas, share, labels, note + where)


def _parameters(fit: Any, kind: str, x: Any) -> tuple[dict[str, Array], str]:
    known, most, note = fit._parameters, draws.MOST_PANELS[kind], ""
    names = known[:most] if x is None else _chosen(x, known, 3 * most)
    if x is None and len(known) > most:
        note = f"The first {most} of {len(known)} parameters; choose others with x=."
        if kind in ("trace", "rank"):
            names = [known[i] for i in np.sort(np.argsort(-fit._diagnostics.r_hat)[:most])]
            note = f"The {most} of {len(known)} parameters with the highest R-hat."
    return {name: fit._chains[..., known.index(name)] for name in names}, note


def _chains(kind: str) -> Callable[..., Figure]:
    def draw(fit: Any, x: Any = None) -> Figure:
        values, note = _parameters(fit, kind, x)
        return draws.chains(kind, values, fit._statistics, note)

    return draw


def _energy(fit: Any) -> Figure:
    return draws.energy(fit._statistics)


def _loo(fit: Any) -> Figure:
    return draws.pareto_k(fit._loo.pareto_k, fit._loo.pareto_k_limit)


def _prior(fit: Any, x: Any = None) -> Figure:
    (values, note), priors = _parameters(fit, "prior", x), fit._priors
    stated = {"Intercept": priors.intercept, "sigma": priors.sigma, **priors.coef}
    if "Intercept" in values and fit._anchor.any():
        values["Intercept"] = (
            values["Intercept"] + fit._chains[..., : len(fit._anchor)] @ fit._anchor
        )
        note += " The intercept is taken at the columns' means, where its prior applies."
    return draws.prior_and_posterior(values, [stated[name] for name in values], note)


def _ppc(fit: Any, new: Any = None) -> Figure:
    encoding, (table, note) = fit._source.encoding, _rows(fit, new, "plot('ppc')")
    (block, mean), rng = fit._fitted(table), np.random.default_rng(0)
    coefs, sigmas = fit._uncertainty.some_draws(_REPLICAS)
    if encoding.family.has_sigma:
        total = block.frequency.sum()
        count = int(min(total, _MOST_ROWS))
        block = block[
            np.searchsorted(np.cumsum(block.frequency), np.arange(0.5, count) * total / count)
        ]
        etas = coefs @ block.X.T + block.offset
        replicas = encoding.family.simulate(rng, etas, block.weight, sigmas[:, None])
        return draws.ppc(encoding.response, block.y, replicas, note)
    group = _groups(block, mean, 10)
    bins = checks.binned(block, mean, mean, group)
    etas = coefs @ block.X.T + block.offset
    counts = encoding.family.simulate(rng, etas, block.frequency * block.weight, None)
    shares = np.array([np.bincount(group, row) for row in counts]) / bins.trials.to_numpy()
    return draws.ppc_shares(fit._source.event, bins, shares, note)


Kinds = dict[str, tuple[Callable[..., Figure], tuple[str, ...]]]
_KINDS: Kinds = {
    "coef": (_coef, ("x",)),
    "fit": (_fit, ("x", "new")),
    "residuals": (_residuals, ("x", "new")),
    "calibration": (_calibration, ("new",)),
    "boundary": (_boundary, ("x", "new")),
    "history": (_history, ()),
}
_POSTERIOR_KINDS: Kinds = {
    **{kind: (_chains(kind), ("x",)) for kind in ("trace", "rank", "dist", "pair")},
    "energy": (_energy, ()),
    "ppc": (_ppc, ("new",)),
    "prior": (_prior, ("x",)),
    "loo": (_loo, ()),
}
