"""Run the checks that apply to a fit, so that one fault is not reported as several."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.data.formula.expressions import columns
from probreg.inference.answer import Answer
from probreg.inference.checks import wording
from probreg.inference.checks.products import Interactions
from probreg.inference.checks.records import NAMES, Checked, Misfit
from probreg.inference.checks.remedies import Remedies, Step
from probreg.inference.checks.sample import Sample, sample_of
from probreg.inference.checks.statistics import ends, proportional_odds, spread
from probreg.inference.checks.statistics.curves import Curves, missed_curves
from probreg.inference.checks.statistics.influence import Influence, are_stray, influential
from probreg.inference.checks.statistics.residuals import Residuals
from probreg.inference.completions import with_observed_responses
from probreg.threads import serial_blas

_COMPLETIONS = 3  # of a pooled fit

_LEAST_DF = 4
_ROUNDING = 1e-12  # of the response, in the noise of an exact fit
_MOST_STEPS = 2  # of advice


@dataclass
class _Tally:
    """What the checks have seen so far."""

    found: list[Misfit] = field(default_factory=list)
    small: list[tuple[str, str]] = field(default_factory=list)
    hints: list[tuple[str, str]] = field(default_factory=list)
    ran: set[str] = field(default_factory=set)
    widening: float = 1.0
    unmodelled: str | None = None


def check(answer: Answer) -> Checked:
    if answer.source.completions is None or answer.source.design is None:
        return _check(answer)
    runs = [*map(_check, itertools.islice(with_observed_responses(answer), _COMPLETIONS))]
    counts = Counter(code for run in runs for code in {each.code for each in run.found})
    agreed = {code for code, count in counts.items() if count > len(runs) / 2}
    best = max(runs, key=lambda run: len(agreed & {each.code for each in run.found}))
    found = tuple(each for each in best.found if each.code in agreed)
    note = (
        f"A finding must hold in most of {len(runs)} completed tables, among the rows that have a "
        "response. Imputed values follow the model, so they hide some of any misfit."
    )
    shifts = best.shifts if "influence" in agreed else {}
    return replace(best, found=found, shifts=shifts, notes=(*best.notes, note))


def _check(answer: Answer) -> Checked:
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
    if np.max(noise) <= _ROUNDING * np.abs(rows.y).max() or not np.any(rows.slopes):
        return "the model fits every row exactly"
    if not (np.isfinite(rows.slopes).all() and np.isfinite(rows.information).all()):
        return "the model gives some rows no chance at all"
    return None


def _notes(sample: Sample, tally: _Tally) -> Iterator[str]:
    yield from (words for _, words in tally.hints)
    if tally.unmodelled:
        yield (
            f"{tally.unmodelled}. The standard errors already allow for that, but the intervals "
            "for an observation do not."
        )
    elif sample.has_sandwich and not sample.is_of_labels:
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
    tally = _Tally()
    strays, curves, interactions, rows = _in_the_mean(sample, tally)
    remedies = Remedies(sample, rows, strays.rows if strays else np.empty(0, dtype=int))
    between = {n: x for each in sample.intercepts for n, x in each.curves(sample.numbers).items()}
    _curves(sample, curves, between, remedies, tally)
    _interactions(sample, interactions, remedies, tally)
    at_random = rows if len(rows) == sample.at_random else rows[: sample.at_random]
    is_count = rows.family.discrete and not sample.is_of_labels
    # Such responses, and lines that fan out, also vary unequally and far into the tails.
    is_explained = (_counts if is_count else _piles)(sample, at_random, remedies, tally)
    if "zeros" in rows.family.wrapping:
        _uneven_zeros(sample, at_random, remedies, tally)
    if not (is_explained or any(each.is_slope for each in interactions.found)):
        _spread(sample, at_random, remedies, tally)
    if not between:  # a missed curve gives the intercepts odd tails too
        _far_levels(sample, remedies, tally)
    if strays is not None:
        problem, terms = wording.influence(sample, strays)
        steps = remedies.influence(any(each.code == "dispersion" for each in tally.found))
        found = _misfit("influence", problem, steps, terms, _labels(sample, strays.rows))
        tally.found.insert(0, found)
    return Checked(
        found=tuple(tally.found),
        ran=tuple(code for code in NAMES if code in tally.ran),
        notes=tuple(_notes(sample, tally)),
        widening=tally.widening,
        small=tuple(tally.small),
        hinted=tuple(code for code, _ in tally.hints),
        unmodelled=tally.unmodelled,
        shifts={} if strays is None else _shifts(sample.answer, strays),
    )


def _shifts(answer: Answer, strays: Influence) -> dict[str, float]:
    return dict(zip(answer.encoding.names, strays.shifts[:, answer.layout.used].ravel().tolist()))


def _labels(sample: Sample, rows: Array) -> tuple[Any, ...]:
    return tuple(sample.table.index[rows].unique().tolist())


def _in_the_mean(
    sample: Sample, tally: _Tally
) -> tuple[Influence | None, Curves, Interactions, Residuals]:
    """Stray rows, curves and products, each allowing for the others; and the fit with those terms."""
    rows, of_coefficients = sample.rows, sample.inflation.copy()
    if sample.design.intercept and (len(of_coefficients) > 1 or sample.answer.layout.used.start):
        of_coefficients[0] = np.inf  # the intercept is not the answer
    layout = sample.answer.layout
    if layout.curves:  # nor is one piece of a curve, which the rows alone may hardly settle
        of_coefficients[layout.used][layout.curve_of[layout.mean] >= 0] = np.inf
    strays = influential(rows, sample.frame, sample.coef, of_coefficients)
    others = strays.without if strays and strays.is_large else rows
    along = {axis: sample.inflation_along(axis) for axis in sample.axes}
    curves = missed_curves(others, sample.numbers, along)
    interactions = Interactions(
        sample, others.with_columns(curves.splines) if curves.large else others
    )
    added = [
        interactions.search.columns(each.pair) for each in interactions.found if not each.is_slope
    ]
    if added:  # a product of correlated predictors looks like a curve
        curves = missed_curves(others.with_columns(np.hstack(added)), sample.numbers, along)
    if added or curves.large:
        rows = rows.with_columns(np.hstack([curves.splines, *added]))
    has_new_terms = interactions.found or curves.large
    if strays and has_new_terms and not are_stray(interactions.with_slopes(rows), strays.rows):
        strays = None
    tally.ran.add("influence")
    if strays is not None and not strays.is_large:
        tally.small.append(("influence", wording.slight_influence(sample, strays)))
        strays = None
    return strays, curves, interactions, rows


def _curves(
    sample: Sample, curves: Curves, between: dict[str, Array], remedies: Remedies, tally: _Tally
) -> None:
    if any(np.any((x > x.min()) & (x < x.max())) for x in sample.numbers.values()):
        tally.ran.add("nonlinearity")
    for axis in dict.fromkeys([*curves.large, *between]):
        problem = wording.curve(sample, axis, between.get(axis, 0.0))
        steps = remedies.curve(axis, is_between_levels=axis in between)
        terms = tuple(columns(sample.axes[axis]))
        tally.found.append(_misfit("nonlinearity", problem, steps, terms))
    if small := [axis for axis in curves.small if axis not in between]:
        tally.small.append(("nonlinearity", f"the model misses a curve in {' and '.join(small)}"))


def _interactions(
    sample: Sample, interactions: Interactions, remedies: Remedies, tally: _Tally
) -> None:
    if interactions.applies:
        tally.ran.add("interaction")
    for each in interactions.missed:
        if each.is_large:
            problem, steps = (
                wording.interaction(sample, each),
                remedies.interaction(interactions, each),
            )
            found = _misfit("interaction", problem, steps, interactions.sources(each))
            if each.is_clear:
                tally.found.append(found)
            else:
                tally.hints.append(("interaction", wording.hint(each, found.advice)))
        elif each.is_clear:
            tally.small.append(("interaction", wording.differing(each)))


def _counts(sample: Sample, rows: Residuals, remedies: Remedies, tally: _Tally) -> bool:
    """Whether they are far from their distribution."""
    dispersion = spread.dispersion(rows)
    zeros = None if "zeros" in rows.family.wrapping else spread.excess_zeros(rows)
    tally.ran |= {"zeros"} if sample.has_sandwich else {"zeros", "dispersion"}
    if dispersion is not None:
        ratio, words = dispersion.ratio, wording.variance_ratio(sample, dispersion.ratio)
        if sample.has_sandwich:
            tally.unmodelled = words if dispersion.is_large else None
        elif dispersion.is_large:
            problem = wording.dispersion(sample, ratio)
            tally.found.append(_misfit("dispersion", problem, remedies.dispersion(ratio)))
            tally.widening = max(ratio, 1.0) ** 0.5
        else:
            tally.small.append(("dispersion", words))
    if zeros is not None and zeros.is_large:
        tally.found.append(_misfit("zeros", f"{wording.zeros(sample, zeros)}.", remedies.zeros()))
    elif zeros is not None:
        tally.small.append(("zeros", wording.zeros(sample, zeros)))
    return any(each.is_large for each in (dispersion, zeros) if each is not None)


def _piles(sample: Sample, rows: Residuals, remedies: Remedies, tally: _Tally) -> bool:
    """Whether a continuous response has any."""
    family = rows.family
    if family.discrete or not remedies.suits(floor=0.0):
        return False
    tally.ran |= set() if family.known else {"limit"}
    found = [pile for pile in ends.piles(rows) if pile.option not in family.known]
    if "observed" in family.known:  # a study's end piles up the censored times
        found = [
            pile for pile in found if np.all(rows.parameters["observed"][rows.y == pile.value])
        ]
    for pile in found:
        tally.found.append(_misfit("limit", wording.pile(sample, pile), remedies.limit(pile)))
    return bool(found)


def _uneven_zeros(sample: Sample, rows: Residuals, remedies: Remedies, tally: _Tally) -> None:
    tally.ran.add("zeros")
    if (name := ends.uneven_zeros(rows, *_predictors(sample, rows))) is not None:
        problem = f"The share of zeros changes with {name}, in a way that the model misses."
        tally.found.append(_misfit("zeros", problem, remedies.zeros_along(name), (name,)))


def _predictors(sample: Sample, rows: Residuals) -> tuple[dict[str, Array], dict[str, Array]]:
    """The numbers and the factors of these rows, which are the sample's first."""
    numbers = {name: x[: len(rows)] for name, x in sample.numbers.items()}
    return numbers, {name: x[: len(rows)] for name, x in sample.factors.items()}


def _spread(sample: Sample, rows: Residuals, remedies: Remedies, tally: _Tally) -> None:
    is_label = sample.is_of_labels
    if is_label and not rows.family.needs_order:
        return
    numbers, factors = _predictors(sample, rows)
    unequal = spread.unequal_spread(rows, numbers, factors)
    large = unequal if unequal is not None and unequal.is_large else None
    uneven = (
        proportional_odds.uneven_shift(rows, numbers, factors) if is_label and not large else None
    )
    # No sandwich mends the probabilities of ordered levels.
    if sample.has_sandwich and not is_label:
        tally.unmodelled = wording.spreads(sample, large) if large else tally.unmodelled
    elif numbers or factors:
        tally.ran.add("variance")
        _variance(sample, uneven or unequal, remedies, tally)
    if is_label:
        return
    tally.ran.add("tails")
    if (tails := spread.heavy_tails(rows, large)) is None:
        return
    if tails.is_large:
        problem, far = wording.tails(sample, tails.distances), _farthest(tails.distances)
        tally.found.append(_misfit("tails", problem, remedies.tails(), rows=_labels(sample, far)))
    else:
        tally.small.append(("tails", wording.extremes(sample, tails.distances)))


def _variance(
    sample: Sample,
    found: spread.Unequal | proportional_odds.Uneven | None,
    remedies: Remedies,
    tally: _Tally,
) -> None:
    if found is None:
        return
    if isinstance(found, proportional_odds.Uneven):
        problem = wording.uneven(sample, found)
        slight = f"{found.name} does not move all the levels alike"
    else:
        problem, slight = wording.variance(sample, found), wording.spreads(sample, found)
    if found.is_large:
        terms = () if found.name is None else (found.name,)
        tally.found.append(_misfit("variance", problem, remedies.variance(found), terms))
    else:
        tally.small.append(("variance", slight))


def _far_levels(sample: Sample, remedies: Remedies, tally: _Tally) -> None:
    for each in sample.intercepts:
        tally.ran.add("tails")
        if (tails := spread.heavy_tails(each.levels, None)) is None:
            continue
        if not tails.is_large:
            words = f"more levels of {each.group} lie far from the rest than the model expects"
            tally.small.append(("tails", words))
            continue
        codes = each.codes[_farthest(tails.distances)]
        problem = wording.far_levels(sample, each.group, codes, np.abs(tails.distances).max())
        by = sample.answer.encoding.groupings[each.group].by
        tally.found.append(_misfit("tails", problem, remedies.far_levels(each.group, codes), by))


def _farthest(distances: Array) -> Array:
    return np.argsort(-np.abs(distances))[: np.sum(np.abs(distances) > spread.FAR)]
