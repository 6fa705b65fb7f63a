"""A fit's formula with one thing changed, as text that can be pasted."""

import ast
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from probreg.data.columns.spelling import spelled
from probreg.data.design.encoding import labelled_part
from probreg.data.formula import expressions
from probreg.data.formula.expressions import called, column_name, label
from probreg.data.formula.parser import Formula, Varying
from probreg.data.formula.smooth_terms import is_smooth
from probreg.data.formula.transforms import TRANSFORMS
from probreg.inference.answer import SampledAnswer
from probreg.inference.checks.sample import Sample
from probreg.model.names import GLOBAL

_FEW_VALUES, _SPLINE_DF, _MORE_DF = 6, 4, 3
_KNOTS, _MOST_SLOPED_LEVELS = 10, 3


def rewritten(
    formula: Formula,
    replaced: Mapping[ast.expr, str] | None = None,
    response: str | None = None,
    added: str | None = None,
) -> str:
    """Group terms and further formulas stay as they are."""
    mean = f"{response or ast.unparse(formula.response)} ~ {_right_side(formula, replaced, added)}"
    return "; ".join([mean, *(f"{name} ~ {_right_side(own)}" for name, own in formula.further)])


def _right_side(
    formula: Formula, replaced: Mapping[ast.expr, str] | None = None, added: str | None = None
) -> str:
    terms = [*_terms(formula, replaced or {}), *map(_group_term, formula.varying)]
    terms += [f"absorb({':'.join(map(spelled, by))})" for by in formula.absorbed]
    terms += [added] if added else []
    return " + ".join(terms if formula.intercept else ["0", *terms]) or "1"


def with_further(formula: Formula, parameter: str, terms: str) -> str:
    others = tuple(each for each in formula.further if each[0] != parameter)
    return f"{rewritten(replace(formula, further=others))}; {parameter} ~ {terms}"


def for_parameter(sample: Sample, parameter: str, name: str | None, is_curved: bool) -> str | None:
    """The terms that let a parameter follow a predictor; None if it has them already."""
    formula = sample.answer.encoding.formula
    old = dict(formula.further).get(
        parameter, replace(formula, terms=(), varying=(), intercept=True)
    )
    if name is None:  # it follows the prediction
        new = [term for term in _terms(formula, {}) if term not in _terms(old, {})]
        return _right_side(old, added=" + ".join(new)) if new else None
    term, axis = ast.unparse(as_factor(sample, name)), sample.axes.get(name)
    shapes = [f for t in old.terms for f in t if axis is not None and _is_shape_of(f, axis)]
    if axis is not None and (shapes or is_curved):
        term = _spline(sample, name, shapes, can_smooth=any(map(is_smooth, shapes)))
    if term in _terms(old, {}):
        return None
    return _right_side(old, dict.fromkeys(shapes, term), added=None if shapes else term)


def _terms(formula: Formula, replaced: Mapping[ast.expr, str]) -> list[str]:
    products = (dict.fromkeys(replaced.get(f) or ast.unparse(f) for f in t) for t in formula.terms)
    return list(dict.fromkeys(map(":".join, products)))


def _group_term(term: Varying) -> str:
    slopes = " + ".join(["1" if term.slopes.intercept else "0", *_terms(term.slopes, {})])
    return f"({slopes} {'|' if term.correlated else '||'} {':'.join(map(spelled, term.by))})"


def with_curve(sample: Sample, axis: str, by_log: bool) -> tuple[str, str, str]:
    """The formula, the change in words, and what it does."""
    formula, node = sample.answer.encoding.formula, sample.axes[axis]
    factors = dict.fromkeys(factor for term in formula.terms for factor in term)
    old = [factor for factor in factors if _is_shape_of(factor, node)]
    in_products = any(len(term) > 1 and {*term} & {*old} for term in formula.terms)
    can_smooth = not in_products or any(map(is_smooth, old))
    new, purpose = _spline(sample, axis, old, can_smooth), f"which lets the line in {axis} bend"
    if new.startswith("C("):
        purpose = f"which gives each value of {axis} an effect of its own"
    elif by_log:
        new = f"log({ast.unparse(node)})"
    if new.startswith("s(") and any(map(is_smooth, old)):
        purpose = "since k is too small for that curve"
    elif new.startswith("s(") and sample.answer.method in ("ols", "irls"):
        purpose += f", by {'reml' if sample.answer.family.is_normal else 'mle'}() or sample()"
    if not old:
        return rewritten(formula, added=new), f"add {new}", purpose
    words = f"write {new} in place of {' and '.join(map(ast.unparse, old))}"
    return rewritten(formula, dict.fromkeys(old, new)), words, purpose


def _spline(sample: Sample, axis: str, old: list[ast.expr], can_smooth: bool = True) -> str:
    """One that bends more than the old factors do; for few values, a factor."""
    encoding, node = sample.answer.encoding, sample.axes[axis]
    values, inner = np.unique(sample.numbers[axis]), ast.unparse(node)
    width = sum(encoding.values(factor, sample.table.take([0])).shape[1] for factor in old)
    df = min(max(_SPLINE_DF, width + _MORE_DF), len(values) - 1)
    if len(values) <= _FEW_VALUES and column_name(node) is not None:
        return f"C({inner})"
    if can_smooth and _takes_smooths(sample):
        knots = [encoding.state[label(f)]["knots"] for f in old if is_smooth(f)]
        k = min(2 * (len(knots[0]) + 2) if knots else max(_KNOTS, width + _MORE_DF), len(values))
        return f"s({inner})" if k == _KNOTS else f"s({inner}, k={k})"
    if sample.design.table is not None:
        return f"cr({inner}, df={df})"
    knots = np.quantile(values, np.arange(1, df) / df)  # Dask cannot learn them
    digits = 2 - int(np.floor(np.log10(np.diff([values[0], *knots, values[-1]]).min())))
    return f"cr({inner}, knots={np.round(knots, digits).tolist()})"


def _takes_smooths(sample: Sample) -> bool:
    answer, family = sample.answer, sample.answer.family
    if sample.design.table is None or sample.has_sandwich or answer.layout.absorbed:
        return False
    has_horseshoe = isinstance(answer, SampledAnswer) and GLOBAL in answer.latent
    is_nominal = family.has_levels and not family.needs_order
    return not (has_horseshoe or is_nominal or answer.method in ("firth", "gradient_descent"))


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
