"""Coefficients in words: ``Education: college`` for ``C(edu, Treatment('HS'))[T.college]``."""

import ast
import copy
import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from probreg.data.columns.table import as_number
from probreg.data.design.encoding import Encoding, labelled_part
from probreg.data.design.keys import canonical_name
from probreg.data.formula.columns import INTERCEPT, Coded
from probreg.data.formula.expressions import called, column_name, columns, label
from probreg.data.formula.transforms import SPLINES, arguments
from probreg.errors import OptionError, suggestion
from probreg.output.text import SUPERSCRIPTS

Labels = Mapping[str, str]  # the user's words for columns, levels, terms and parameters

_TIMES = " \u00d7 "
_RESCALED = {"center": "centred", "scale": "per SD", "standardize": "per SD"}
_DEGREES = ("linear", "quadratic", "cubic")
_POWERS = str.maketrans("0123456789", SUPERSCRIPTS)
# By the mark that formulaic puts before a level's name.
_CONTRASTS = {"S.": "{} vs the mean", "D.": "{} vs the previous", "H.": "{} (Helmert)"}


@dataclass(frozen=True)
class Row:
    """A coefficient, or the reference level of a factor."""

    name: str | None  # None for a reference level
    label: str
    key: Hashable  # equal for the same thing in another model, however it is spelled there
    term: str
    term_label: str
    columns: tuple[str, ...] = ()  # of the table
    column: str | None = None  # of the design; the name, without a multinomial's level
    predictor: str | None = None  # that level, or a parameter with a formula


class _Part(NamedTuple):
    key: Hashable
    words: str


def readable(encoding: Encoding, labels: Labels | None = None) -> dict[str, str]:
    """A distinct label for each coefficient and each other parameter, by name."""
    given = _respelled(labels or {}, encoding)
    found = {row.name: row.label for row in rows(encoding, labels) if row.name is not None}
    for parameter in encoding.layout.all_blocks:
        prefix = "Cutpoint: " if parameter.is_intercept else ""
        found |= {name: given.get(name, prefix + name) for name in parameter.names}
    counts = Counter(found.values())
    return {n: words if counts[words] == 1 else f"{words} ({n})" for n, words in found.items()}


def rows(encoding: Encoding, labels: Labels | None = None) -> list[Row]:
    """The coefficients in order, with each reference level in its place among the others."""
    given, layout = _respelled(labels or {}, encoding), encoding.layout

    def under(row: Row, prefix: str | None) -> Row:
        if prefix is None:
            return row
        name = None if row.name is None else f"{prefix} ~ {row.name}"
        words = given.get(name or "", f"{given.get(prefix, prefix)} ~ {row.label}")
        return replace(row, name=name, label=words, key=(prefix, row.key), predictor=prefix)

    of_mean = [*_design_rows(encoding, given)][layout.used.start :]
    found = [under(row, each.prefix) for each in layout.of_mean for row in of_mean]
    for name, further in encoding.further.items():
        found += [under(row, name) for row in _design_rows(further, given)]
    return found


def shown_rows(encoding: Encoding, labels: Labels | None = None) -> list[Row]:
    """Without a smooth's pieces, or an intercept that absorbed factors take up."""
    names = encoding.names
    hidden = {*names} - {names[j] for j in encoding.layout.shown}
    return [row for row in rows(encoding, labels) if row.name not in hidden]


def check_labels(labels: Any, encodings: Sequence[Encoding]) -> Labels:
    """Refuse a label for something that none of the models has."""
    if labels is None:
        return {}
    if not isinstance(labels, Mapping) or not all(isinstance(s, str) for s in labels.values()):
        raise OptionError("labels= must map names to text, as in labels={'edu': 'Education'}.")
    known = set().union(*map(_nameable, encodings))
    labels = {_as_name(key, known): words for key, words in labels.items()}
    for key in labels:
        if key not in known and not any(canonical_name(key, each) in known for each in encodings):
            raise OptionError(
                f"labels= has {key!r}, which is no column, level, term or parameter of the fit."
                f"{suggestion(key, sorted(known))} Correct it, or leave it out."
            )
    return labels


def _as_name(key: Any, known: set[str]) -> str:
    """A level may be given as the number that it is: 2 for the level 2 or 2.0."""
    if isinstance(key, Real) and str(key) not in known:
        return next((name for name in sorted(known) if as_number(name) == key), str(key))
    return str(key)


def _nameable(encoding: Encoding) -> set[str]:
    formula, layout = encoding.formula, encoding.layout
    return {
        *layout.names,
        *layout.columns,
        *(name for each in encoding.further.values() for name in _nameable(each)),
        *encoding.further,
        *map(str, encoding.family.levels if layout.levels else ()),
        *encoding.columns.terms,
        *formula.predictors,
        *formula.outcomes,
        encoding.response,
        *map(label, formula.factors),
        *(str(level) for levels in encoding.levelled.values() for level in levels),
    }


def _respelled(labels: Labels, encoding: Encoding) -> Labels:
    known = _nameable(encoding) if labels else set()
    return {k if k in known else canonical_name(k, encoding): v for k, v in labels.items()}


def _design_rows(encoding: Encoding, given: Labels) -> Iterator[Row]:
    design = zip(encoding.columns.names, encoding.columns.terms)
    if encoding.formula.intercept:
        next(design)
        words = given.get(INTERCEPT, INTERCEPT)
        yield Row(INTERCEPT, words, INTERCEPT, INTERCEPT, words, column=INTERCEPT)
    for product in encoding.columns.products:
        used = tuple(dict.fromkeys(name for coded in product for name in columns(coded.factor)))
        whole = _TIMES.join(of_factor(coded.factor, given) for coded in product)
        each = [_parts(coded, encoding, given) for coded in reversed(product)]
        own = []
        # As in the design, the first factor varies fastest.
        for parts, (name, term) in zip(itertools.product(*each), design):
            words = _TIMES.join(part.words for part in reversed(parts))
            if len(parts) > 1 and term in given:
                words = f"{given[term]}: {words}"
            row = Row(
                name=name,
                label=given.get(name, words),
                key=frozenset(part.key for part in parts),
                term=term,
                term_label=given.get(term, whole),
                columns=used,
                column=name,
            )
            own.append(row)
        if (place := _reference_place(product)) is not None:
            factor = product[0].factor
            level = _level(factor, str(encoding.levelled[factor][place]), encoding, given)
            key = frozenset([level.key])
            own.insert(place, replace(row, name=None, column=None, label=level.words, key=key))
        yield from own


def _reference_place(product: list[Coded]) -> int | None:
    """Among a main effect's levels, that of the one that the others are measured from."""
    coded = product[0]
    if len(product) > 1 or coded.coding is None or _mark(coded) != "T.":
        return None
    return int(np.flatnonzero(~coded.coding.any(axis=1))[0])


def _mark(coded: Coded) -> str:
    """How the levels are coded: T. for treatment contrasts, say, or nothing for a column each."""
    assert coded.coding is not None
    if coded.coding.shape[0] == coded.coding.shape[1]:
        return ""
    return coded.names[0].removeprefix(f"{label(coded.factor)}[")[:2]


def _parts(coded: Coded, encoding: Encoding, given: Labels) -> list[_Part]:
    """The words for each column of one factor."""
    factor, count = coded.factor, len(coded.names)
    words, numbers = of_factor(factor, given), range(1, count + 1)
    if coded.coding is not None and (mark := _mark(coded)) in ("", "T.", *_CONTRASTS):
        levels = [name.removeprefix(f"{label(factor)}[{mark}")[:-1] for name in coded.names]
        return [
            _level(factor, each, encoding, given, _CONTRASTS.get(mark, "{}")) for each in levels
        ]
    if called(factor) in SPLINES:
        each = [f"{words}: spline {k} of {count}" for k in numbers]
    elif called(factor) == "poly" and encoding.state[label(factor)]["centres"] is None:
        each = [_power(words, k) for k in numbers]
    elif called(factor) in ("poly", "C"):
        each = [f"{words}: {_DEGREES[k - 1] if k <= 3 else f'degree {k}'}" for k in numbers]
    else:
        return [_Part(of_factor(factor, {}), words)]
    return [*map(_Part, coded.names, each)]


def _level(
    factor: ast.expr, level: str, encoding: Encoding, given: Labels, form: str = "{}"
) -> _Part:
    # A column "treated" may have a level "treated", and the label is then the column's.
    words = level if level in encoding.formula.predictors else given.get(level, level)
    key = of_factor(labelled_part(factor), {}), form, level
    return _Part(key, f"{of_factor(factor, given)}: {form.format(words)}")


def of_factor(node: ast.expr, given: Labels) -> str:
    """The words for a factor as a whole, or for the response."""
    if label(node) in given:
        return given[label(node)]
    if (name := column_name(node)) is not None:
        return given.get(name, name)
    match node:
        case ast.Call(ast.Name("C" | "I" | "poly" | "bs" | "cr" | "cc" | "s"), [inner, *_]):
            return of_factor(inner, given)
        case ast.Call(ast.Name(function), [inner, *_]) if function in _RESCALED:
            if all(arguments(node).get(step, True) for step in ("center", "scale")):
                return f"{of_factor(inner, given)} ({_RESCALED[function]})"
        case ast.BinOp(base, ast.Pow(), ast.Constant(int() as power)) if column_name(base):
            return _power(of_factor(base, given), power)
    return ast.unparse(_Renamed(given).visit(copy.deepcopy(node)))


def _power(words: str, power: int) -> str:
    if power == 1:
        return words
    base = words if re.fullmatch(r"[\w ]+", words) else f"({words})"
    return base + str(power).translate(_POWERS)


@dataclass
class _Renamed(ast.NodeTransformer):
    """An expression with the user's words in place of its columns."""

    given: Labels

    def visit(self, node: ast.AST) -> ast.AST:
        if (name := column_name(node)) is not None:
            return ast.Name(self.given.get(name, name))
        if isinstance(node, ast.Call):  # a function's name is no column
            return ast.Call(node.func, [*map(self.visit, node.args)], node.keywords)  # type: ignore[list-item]
        return self.generic_visit(node)
