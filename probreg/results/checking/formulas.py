"""A fit's formula with one thing changed, as text that can be pasted."""

import ast
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from probreg.design.encoding import labelled_part
from probreg.formula import expressions
from probreg.formula.expressions import called, column_name
from probreg.formula.parser import Formula, Varying
from probreg.formula.transforms import TRANSFORMS
from probreg.results.checking.sample import Sample
from probreg.tables.spelling import spelled

_FEW_VALUES, _SPLINE_DF, _MORE_DF = 6, 4, 3
_MOST_SLOPED_LEVELS = 3


def rewritten(
    formula: Formula,
    replaced: Mapping[ast.expr, str] | None = None,
    response: str | None = None,
    added: str | None = None,
) -> str:
    """Group terms stay as they are."""
    terms = [*_terms(formula, replaced or {}), *map(_group_term, formula.varying)]
    terms += [added] if added else []
    right = " + ".join(terms if formula.intercept else ["0", *terms]) or "1"
    return f"{response or ast.unparse(formula.response)} ~ {right}"


def _terms(formula: Formula, replaced: Mapping[ast.expr, str]) -> list[str]:
    products = (dict.fromkeys(replaced.get(f) or ast.unparse(f) for f in t) for t in formula.terms)
    return list(dict.fromkeys(map(":".join, products)))


def _group_term(term: Varying) -> str:
    slopes = " + ".join(["1" if term.slopes.intercept else "0", *_terms(term.slopes, {})])
    return f"({slopes} {'|' if term.correlated else '||'} {':'.join(map(spelled, term.by))})"


def with_curve(sample: Sample, axis: str, by_log: bool) -> tuple[str, str, str]:
    """The formula, the change in words, and what it does."""
    encoding, node = sample.answer.encoding, sample.axes[axis]
    factors = dict.fromkeys(factor for term in encoding.formula.terms for factor in term)
    old = [factor for factor in factors if _is_shape_of(factor, node)]
    values, inner = np.unique(sample.numbers[axis]), ast.unparse(node)
    width = sum(encoding.values(factor, sample.table.take([0])).shape[1] for factor in old)
    df = min(max(_SPLINE_DF, width + _MORE_DF), len(values) - 1)
    purpose = f"which lets the line in {axis} bend"
    if len(values) <= _FEW_VALUES and column_name(node) is not None:
        new, purpose = f"C({inner})", f"which gives each value of {axis} an effect of its own"
    elif by_log:
        new = f"log({inner})"
    elif sample.design.table is None:  # Dask cannot learn the knots
        knots = np.quantile(values, np.arange(1, df) / df)
        digits = 2 - int(np.floor(np.log10(np.diff([values[0], *knots, values[-1]]).min())))
        new = f"cr({inner}, knots={np.round(knots, digits).tolist()})"
    else:
        new = f"cr({inner}, df={df})"
    if not old:
        return rewritten(encoding.formula, added=new), f"add {new}", purpose
    words = f"write {new} in place of {' and '.join(map(ast.unparse, old))}"
    return rewritten(encoding.formula, dict.fromkeys(old, new)), words, purpose


def _is_shape_of(factor: ast.expr, axis: ast.expr) -> bool:
    """Whether a spline along the axis does this factor's work."""
    if called(factor) in TRANSFORMS and called(factor) != "cc":
        factor = expressions.operands(factor)[0]
    match factor:
        case ast.Call(ast.Name("I"), [ast.BinOp(base, ast.Pow(), ast.Constant())]):
            return ast.unparse(axis) in (ast.unparse(base), ast.unparse(factor))
    return ast.unparse(factor) == ast.unparse(axis)


def as_factor(sample: Sample, name: str) -> ast.expr:
    """A predictor as a product or a slope should name it."""
    encoding = sample.answer.encoding
    if name in sample.axes:
        axis = sample.axes[name]
        rescaled = (f for f in encoding.formula.factors if called(f) in ("center", "scale"))
        return next((f for f in rescaled if _is_shape_of(f, axis)), axis)
    own = (f for f in encoding.levelled if column_name(labelled_part(f)) == name)
    return next(own, ast.Name(spelled(name)))


def product_cells(sample: Sample, pair: tuple[str, str]) -> list[str]:
    """Each column of a product, as a term of its own."""

    def parts(name: str) -> list[str]:
        if (axis := sample.axes.get(name)) is not None:
            text = ast.unparse(axis)
            return [text if isinstance(axis, ast.Name | ast.Call) else f"({text})"]
        return [f"({spelled(name)} == {level!r})" for level in sample.levels[name]]

    return [f"I({one} * {other})" for one in parts(pair[0]) for other in parts(pair[1])]


def with_slope(sample: Sample, name: str, group: str) -> tuple[str, str]:
    """The formula, and the change in words."""
    formula, factor = sample.answer.encoding.formula, as_factor(sample, name)
    terms = list(formula.varying)
    at = next(k for k, term in enumerate(terms) if term.group == group)
    old, levels = terms[at], len(sample.levels.get(name, ()))
    if levels > _MOST_SLOPED_LEVELS:
        term = f"(1 | {':'.join(map(spelled, [*old.by, name]))})"
        return rewritten(formula, added=term), f"add {term}"
    terms[at] = replace(old, slopes=replace(old.slopes, terms=(*old.slopes.terms, (factor,))))
    words = f"write {_group_term(terms[at])} in place of {_group_term(old)}"
    return rewritten(replace(formula, varying=tuple(terms))), words


def with_logs(formula: Formula, names: list[str], response: bool) -> str:
    replaced = {f: f"log({ast.unparse(f)})" for f in formula.factors if column_name(f) in names}
    return rewritten(
        formula, replaced, f"log({ast.unparse(formula.response)})" if response else None
    )
