"""Say why design columns are collinear, in the user's variables and not in dummy columns."""

import ast
import math
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Table
from probreg.data.design.design import Design
from probreg.data.design.encoding import Encoding, labelled_part
from probreg.data.formula.columns import INTERCEPT
from probreg.data.formula.expressions import column_name, label
from probreg.errors import listing

Term = tuple[ast.expr, ...]
_MOST_NAMED = 4
_LAST_DIGITS = 1e-12


@dataclass(frozen=True)
class Cause:
    words: str
    terms: list[Term]  # whose collinearity it accounts for, with that of the terms inside them


@dataclass(frozen=True)
class Spread:
    """The least and the greatest values of one factor, at each level of another."""

    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array, codes: Array, levels: int) -> "Spread":
        values = values.reshape(len(codes), -1)
        low, high = (np.full((levels, values.shape[1]), end) for end in (np.inf, -np.inf))
        np.minimum.at(low, codes, values)
        np.maximum.at(high, codes, values)
        return cls(low, high)

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    @property
    def constant(self) -> Array:
        return np.all(self.low == self.high, axis=1)


Spreads = dict[tuple[ast.expr, ast.expr], Spread]  # by the factor, and the one that groups it


def explain(design: Design, dependent: Array) -> str:
    """Why the design columns at these positions depend on each other."""
    encoding, rows, p = design.encoding, design.totals.rows, len(design.columns)
    involved = list(dict.fromkeys(encoding.columns.terms[column] for column in dependent))
    terms = [term for term in encoding.formula.terms if _name(term) in involved]
    if blurred := _lost_in_rounding(design, dependent):
        return blurred
    cells, spreads = _look(design, terms)
    causes = [
        *_empty_cells(encoding, cells),
        *_nested(encoding, terms, spreads),
        *_without_slope(encoding, terms, spreads),
    ]
    said = [cause.words for cause in causes[:_MOST_NAMED]]
    if rows < p:
        return "; ".join([f"{p:,} coefficients cannot be told apart with {rows:,} rows", *said])
    if not causes:
        return _combination([design.columns[column] for column in dependent], involved)
    explained = [set(term) for cause in causes[:_MOST_NAMED] for term in cause.terms]
    if others := [_name(t) for t in terms if not any(set(t) <= factors for factors in explained)]:
        said.append(f"also involved: {listing(others)}")
    return "; ".join(said)


def _lost_in_rounding(design: Design, dependent: Array) -> str | None:
    """A column that does vary, but by too little of its size to tell it from the intercept."""
    moments = design.moments.columns
    sds, sizes = moments.sd(), moments.rms
    for j in dependent:
        if 0 < sds[j] < _LAST_DIGITS * sizes[j]:
            term = design.encoding.columns.terms[j]
            centred = (
                f"center({spelled(term) if term in design.encoding.formula.available else term})"
            )
            return (
                f"{design.columns[j]!r} varies only in its last digits (an sd of {sds[j]:.3g} around "
                f"{moments.mean[j]:.3g}). Unless that is mere rounding, write {centred}"
            )
    return None


def _combination(columns: list[str], terms: list[str]) -> str:
    if len(columns) == 1:
        return f"{columns[0]!r} is zero in every row"
    if len(columns) == 2 and columns[0] == INTERCEPT:
        return f"{columns[1]!r} is constant, and so repeats the intercept"
    if len(set(terms) - {INTERCEPT}) == 1:
        return f"{terms[-1]!r} has more columns than its values can tell apart"
    return f"one of {listing(terms)} is a linear combination of the others"


def _look(design: Design, terms: list[Term]) -> tuple[dict[Term, Array], Spreads]:
    """In one pass, the rows in each cell of crossed factors, and the spreads within levels."""
    encoding, levels = design.encoding, design.encoding.levelled
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    crossed = list(dict.fromkeys(tuple(f for f in term if f in levels) for term in terms))
    shapes = {term: [len(levels[f]) for f in term] for term in crossed if len(term) > 1}
    pairs = [(f, group) for group in factors if group in levels for f in factors if f is not group]
    if not pairs:
        return {}, {}

    def look(table: Table) -> tuple[Array | Spread, ...]:
        if len(table) == 0:
            return ()
        values = {factor: encoding.values(factor, table) for factor in factors}
        cells = [
            np.bincount(
                np.ravel_multi_index([values[f] for f in term], shape), minlength=math.prod(shape)
            ).reshape(shape)
            for term, shape in shapes.items()
        ]
        return *cells, *(Spread.of(values[f], values[g], len(levels[g])) for f, g in pairs)

    found = design.used.reduce(look, _add_unless_empty)
    return dict(zip(shapes, found)), dict(zip(pairs, found[len(shapes) :]))


def _add_unless_empty(left: tuple, right: tuple) -> tuple:
    return tuple(a + b for a, b in zip(left, right)) if left and right else left or right


def _empty_cells(encoding: Encoding, cells: dict[Term, Array]) -> list[Cause]:
    causes, levels = [], encoding.levelled
    gaps = {term: np.argwhere(counts == 0) for term, counts in cells.items() if not counts.all()}
    for term, empty in gaps.items():
        if any(set(other) < set(term) for other in gaps):  # the simpler crossing says it
            continue
        named = [
            " with ".join(f"{_variable(f)} = {levels[f][i]}" for f, i in zip(term, cell))
            for cell in empty[:_MOST_NAMED]
        ]
        if len(empty) > len(named):
            named.append(f"{len(empty) - len(named):,} other combinations")
        within = [other for other in encoding.formula.terms if set(term) <= set(other)]
        causes.append(Cause(words=f"no rows have {', or '.join(named)}", terms=within))
    return causes


def _nested(encoding: Encoding, terms: list[Term], spreads: Spreads) -> list[Cause]:
    """Terms that a factor's own effects absorb, since they are constant within its levels."""
    causes: list[Cause] = []
    groups = [term[0] for term in terms if len(term) == 1 and term[0] in encoding.levelled]
    for group in sorted(groups, key=lambda factor: -len(encoding.levelled[factor])):
        if any((group,) in cause.terms for cause in causes):
            continue
        fixed = {f for (f, by), spread in spreads.items() if by is group and spread.constant.all()}
        if absorbed := [term for term in terms if set(term) <= fixed]:
            names = list(dict.fromkeys(_variable(factor) for term in absorbed for factor in term))
            verb = "is" if len(names) == 1 else "are"
            words = f"{listing(names)} {verb} constant within {_variable(group)!r}"
            causes.append(Cause(words=words, terms=[(group,), *absorbed]))
    return causes


def _without_slope(encoding: Encoding, terms: list[Term], spreads: Spreads) -> list[Cause]:
    """Levels that are given a slope of their own, on a number that does not vary there."""
    causes, levels = [], encoding.levelled
    for (factor, group), spread in spreads.items():
        if factor in levels or not any({factor, group} == set(term) for term in terms):
            continue
        flat = spread.constant
        if (group,) not in encoding.formula.terms:  # then only a zero leaves the slope unknown
            flat = flat & np.all(spread.low == 0, axis=1)
        if flat.any():
            where = listing([levels[group][i] for i in np.flatnonzero(flat)], _MOST_NAMED)
            words = f"{_variable(factor)!r} does not vary where {_variable(group)!r} is {where}"
            causes.append(Cause(words=words, terms=[(factor, group)]))
    return causes


def _name(term: Term) -> str:
    return ":".join(map(label, term))


def _variable(factor: ast.expr) -> str:
    part = labelled_part(factor)
    return column_name(part) or label(part)
