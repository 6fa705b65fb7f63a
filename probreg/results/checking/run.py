"""Run the checks that apply to a fit, so that one fault is not reported as several."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from probreg.analysis.misfit import levels, spread
from probreg.analysis.misfit.curves import missed_curves
from probreg.analysis.misfit.influence import Influence, are_stray, influential
from probreg.analysis.misfit.residuals import Residuals
from probreg.arrays import Array
from probreg.formula.expressions import columns
from probreg.results.answer import Answer
from probreg.results.checking import wording
from probreg.results.checking.records import NAMES, Checked, Misfit
from probreg.results.checking.remedies import Remedies, Step
from probreg.results.checking.sample import Sample, sample_of
from probreg.threads import serial_blas

Outcomes = Iterator[tuple[str, Misfit | None]]  # each check that ran, and what it found

_LEAST_DF = 4
_ROUNDING = 1e-12  # of the response, in the noise of an exact fit
_MOST_STEPS = 2  # of advice


def check(answer: Answer) -> Checked:
    design = answer.source.training("check()")
    with serial_blas(), np.errstate(all="ignore"):
        try:
            sample = sample_of(answer, design)
            if (obstacle := _obstacle(sample.rows, answer)) is None:
                return _examine(sample)
        except np.linalg.LinAlgError:
            obstacle = "the rows leave some of its parameters undetermined"
        except NotImplementedError:
            obstacle = "PyMC cannot simulate its family"
    return Checked(notes=(f"The fit to the data was not checked, since {obstacle}.",))


def _obstacle(rows: Residuals, answer: Answer) -> str | None:
    if rows.df < _LEAST_DF:
        return "there are too few rows for so many coefficients"
    noise = answer.layout.noise(rows.parameters) if answer.family.is_location else np.inf
    if noise <= _ROUNDING * np.abs(rows.y).max() or not np.any(rows.slopes):
        return "the model fits every row exactly"
    if not (np.isfinite(rows.slopes).all() and np.isfinite(rows.information).all()):
        return "the model gives some rows no chance at all"
    return None


def _notes(sample: Sample) -> Iterator[str]:
    if sample.has_sandwich and not sample.is_of_labels:
        yield "The standard errors already allow for unequal or excess variance."
    if not sample.is_whole:
        extremes = len(sample.rows) - sample.at_random
        yield (
            f"The checks used a random sample of {sample.at_random:,} of the "
            f"{sample.design.totals.nobs:,} observations"
            f"{f', and the {extremes} most extreme' if extremes else ''}."
        )


def _misfit(
    code: str,
    problem: str,
    steps: list[Step | None],
    terms: tuple[str, ...] = (),
    rows: tuple[Any, ...] = (),
) -> Misfit:
    first, *others = [step for step in steps if step is not None][:_MOST_STEPS]
    advice = f"{first.words[0].upper()}{first.words[1:]}."
    for step in (first, *others):
        rows = rows or tuple(step.change.get("drop", ()))
    advice += "".join(f" Or {step.words}." for step in others)
    return Misfit(
        code=code,
        terms=terms,
        message=f"{problem} {advice}",
        problem=problem,
        advice=advice,
        remedy=first.change,
        rows=rows,
    )


def _examine(sample: Sample) -> Checked:
    strays, curves, rows = _in_the_mean(sample)
    remedies = Remedies(sample, rows, strays.rows if strays else np.empty(0, dtype=int))
    at_random = rows if len(rows) == sample.at_random else rows[: sample.at_random]
    around = dict(_around_the_mean(sample, at_random, remedies))
    found, ran = [], {"influence", *around}
    if strays is not None:
        problem, terms = wording.influence(sample, strays)
        steps = remedies.influence(is_overdispersed=around.get("dispersion") is not None)
        found.append(_misfit("influence", problem, steps, terms, _labels(sample, strays.rows)))
    if any(np.any((x > x.min()) & (x < x.max())) for x in sample.numbers.values()):
        ran.add("nonlinearity")
    between = {n: x for each in sample.intercepts for n, x in each.curves(sample.numbers).items()}
    for axis in dict.fromkeys([*curves, *between]):
        problem = wording.curve(sample, axis, between.get(axis, 0.0))
        steps = remedies.curve(axis, is_between_levels=axis in between)
        found.append(_misfit("nonlinearity", problem, steps, tuple(columns(sample.axes[axis]))))
    found += filter(None, around.values())
    if sample.intercepts and not between:  # a missed curve gives the intercepts odd tails too
        ran.add("tails")
        found += _far_levels(sample, remedies)
    ratio = spread.dispersion(at_random) if around.get("dispersion") else None
    return Checked(
        found=tuple(found),
        ran=tuple(code for code in NAMES if code in ran),
        notes=tuple(_notes(sample)),
        widening=max(ratio or 1.0, 1.0) ** 0.5,
    )


def _labels(sample: Sample, rows: Array) -> tuple[Any, ...]:
    return tuple(sample.table.index[rows].unique().tolist())


def _in_the_mean(sample: Sample) -> tuple[Influence | None, list[str], Residuals]:
    """Stray rows and missed curves, each allowing for the other; and the fit with those curves."""
    rows, of_coefficients = sample.rows, sample.inflation.copy()
    if sample.design.intercept and (len(of_coefficients) > 1 or sample.answer.layout.used.start):
        of_coefficients[0] = np.inf  # the intercept is not the answer
    strays = influential(rows, sample.frame, sample.coef, of_coefficients)
    along = {axis: sample.inflation_along(axis) for axis in sample.axes}
    curves, splines = missed_curves(strays.without if strays else rows, sample.numbers, along)
    if curves:
        rows = rows.with_columns(splines)
        if strays is not None and not are_stray(rows, strays.rows):
            strays = None
    return strays, curves, rows


def _around_the_mean(sample: Sample, rows: Residuals, remedies: Remedies) -> Outcomes:
    family, is_label = rows.family, sample.is_of_labels
    if is_label and not family.needs_order:
        return
    if family.discrete and not is_label:
        ratio, expected = spread.dispersion(rows), spread.expected_zeros(rows)
        if not sample.has_sandwich:
            yield "dispersion", None if ratio is None else _dispersion(sample, ratio, remedies)
        yield "zeros", None if expected is None else _zeros(sample, expected, remedies)
        if ratio is not None or expected is not None:
            return  # such counts also vary unequally, and far into the tails
    numbers = {name: x[: len(rows)] for name, x in sample.numbers.items()}
    factors = {name: x[: len(rows)] for name, x in sample.factors.items()}
    unequal = spread.unequal_spread(rows, numbers, factors)
    if is_label and unequal is None and (uneven := levels.uneven_shift(rows, numbers, factors)):
        yield "variance", _uneven(sample, uneven, remedies)
    # No sandwich mends the probabilities of ordered levels.
    elif (numbers or factors) and (is_label or not sample.has_sandwich):
        yield "variance", None if unequal is None else _variance(sample, unequal, remedies)
    if not is_label:
        distances = spread.heavy_tails(rows, unequal)
        yield "tails", None if distances is None else _tails(sample, distances, remedies)


def _far_levels(sample: Sample, remedies: Remedies) -> Iterator[Misfit]:
    for each in sample.intercepts:
        if (distances := spread.heavy_tails(each.levels, None)) is not None:
            codes = each.codes[_farthest(distances)]
            problem = wording.far_levels(sample, each.group, codes, np.abs(distances).max())
            by = sample.answer.encoding.groupings[each.group].by
            yield _misfit("tails", problem, remedies.far_levels(each.group, codes), by)


def _farthest(distances: Array) -> Array:
    return np.argsort(-np.abs(distances))[: np.sum(np.abs(distances) > spread.FAR)]


def _dispersion(sample: Sample, ratio: float, remedies: Remedies) -> Misfit:
    return _misfit("dispersion", wording.dispersion(sample, ratio), remedies.dispersion(ratio))


def _zeros(sample: Sample, expected: float, remedies: Remedies) -> Misfit:
    return _misfit("zeros", wording.zeros(sample, expected), remedies.zeros())


def _variance(sample: Sample, unequal: spread.Unequal, remedies: Remedies) -> Misfit:
    terms = () if unequal.name is None else (unequal.name,)
    steps = remedies.variance(unequal.name)
    return _misfit("variance", wording.variance(sample, unequal), steps, terms)


def _uneven(sample: Sample, uneven: levels.Uneven, remedies: Remedies) -> Misfit:
    return _misfit(
        "variance", wording.uneven(sample, uneven), remedies.variance(None), (uneven.name,)
    )


def _tails(sample: Sample, distances: Array, remedies: Remedies) -> Misfit:
    problem, far = wording.tails(sample, distances), _farthest(distances)
    return _misfit("tails", problem, remedies.tails(), rows=_labels(sample, far))
