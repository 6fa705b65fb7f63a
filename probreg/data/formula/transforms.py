"""Transforms that learn something from the training rows, and apply it unchanged to new ones.

Each learns through passes, counting frequencies and trials, so single rows and Dask partitions
give the same columns. What it learns is plain data, which a saved fit keeps as JSON.
"""

import ast
import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import basis_spline, contrasts

from probreg import limits
from probreg.arrays import Array
from probreg.compat.formulaic import cubic_basis
from probreg.data.columns.readings import READINGS
from probreg.data.formula import smooth
from probreg.errors import FormulaError, warn
from probreg.numerics.moments import Moments, quantiles
from probreg.numerics.parts import InMemory, Parts

Sample = Parts[tuple[Array, Array]]  # values, and their frequencies
Learned = dict[str, Any]


def _treatment(reference: Any = contrasts.UNSET) -> contrasts.Contrasts:
    return contrasts.TreatmentContrasts(base=reference)


CONTRASTS: dict[str, Callable[..., Any]] = {
    "Treatment": _treatment,
    "Sum": lambda: contrasts.SumContrasts(),
    "Helmert": lambda: contrasts.HelmertContrasts(),
    "Diff": lambda: contrasts.DiffContrasts(),
    "Poly": lambda: contrasts.PolyContrasts(),
}
_MOST_DEGREES, _FEWEST_KNOTS, _MOST_KNOTS = 30, 3, limits.DESIGN_COLUMNS // 10


def _moments(x: Sample, function: Callable[[Array], Array] = np.asarray) -> Moments:
    return x.reduce(lambda part: Moments.of(function(part[0]), part[1]))


def _learn_scale(x: Sample, center: bool = True, scale: bool = True, ddof: int = 1) -> Learned:
    moments = _moments(x)
    shift = float(moments.mean) if center else 0.0
    squares = moments.squares + moments.count * (moments.mean - shift) ** 2
    if scale and squares == 0:
        raise ValueError("its column is constant, so remove the term")
    unit = float(np.sqrt(squares / max(moments.count - ddof, 1))) if scale else 1.0
    return {"shift": shift, "unit": unit}


def _scaled(x: Array, shift: float, unit: float) -> Array:
    return (x - shift) / unit


def _learn_poly(x: Sample, degree: int = 1, raw: bool = False) -> Learned:
    """Find the recurrence of the orthonormal polynomials, one degree a pass."""
    if raw:
        return {"degree": degree, "centres": None, "norms": None}
    moments = _moments(x)
    centres, norms = [float(moments.mean)], [moments.count**0.5]
    for known in range(1, degree + 1):
        unscaled = functools.partial(_poly, degree=known, centres=centres, norms=[*norms, 1.0])

        def sums(part: tuple[Array, Array], unscaled: Any = unscaled) -> tuple[float, float]:
            squares = part[1] * unscaled(part[0])[:, -1] ** 2
            return squares.sum(), squares @ (part[0] - centres[0])

        squares, moment = x.reduce(sums)
        if not squares > 1e-20 * moments.sd() ** 2:
            raise ValueError(f"its column has only {known} distinct value(s), so lower the degree")
        centres.append(centres[0] + float(moment / squares))
        norms.append(float(squares**0.5))
    return {"degree": degree, "centres": centres, "norms": norms}


def _poly(x: Array, degree: int, centres: Any, norms: Any) -> Array:
    if centres is None:
        return x[:, None] ** np.arange(1.0, degree + 1)
    basis = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for k in range(degree):
        basis.append(((x - centres[k]) * basis[-1] - norms[k] * basis[-2]) / norms[k + 1])
    return np.column_stack(basis[2:])


def _bounds(x: Sample, lower: float | None, upper: float | None) -> Learned:
    low, high = x.reduce(
        lambda part: (part[0].min(initial=np.inf), part[0].max(initial=-np.inf)),
        lambda a, b: (min(a[0], b[0]), max(a[1], b[1])),
    )
    low, high = float(low if lower is None else lower), float(high if upper is None else upper)
    if not low < high:
        raise ValueError("its column is constant, or its bounds are out of order")
    return {"lower_bound": low, "upper_bound": high}


def _inner_knots(x: Sample, count: int, bounds: Learned, distinct: bool) -> list[float]:
    """Equally spaced quantiles of the values, or of the distinct ones."""
    if count < 0:
        raise ValueError(f"df is too small, so raise it by {-count}")
    if count == 0:
        return []
    if not isinstance(x, InMemory):
        raise ValueError("quantiles cannot be learned in passes over a Dask table, so give knots=")
    values, frequency = x.whole
    inside = (values >= bounds["lower_bound"]) & (values <= bounds["upper_bound"])
    unique, shares = np.unique(values[inside]), np.linspace(0, 1, count + 2)[1:-1]
    if len(unique) < count + 2:
        raise ValueError(f"its column has only {len(unique)} distinct values, so lower df")
    if distinct:
        return quantiles(unique, None, shares)
    return quantiles(values[inside], frequency[inside], shares)


def _learn_bs(
    x: Sample,
    df: int | None = None,
    knots: list[float] | None = None,
    degree: int = 3,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str | None = None,
) -> Learned:
    bounds = _bounds(x, lower_bound, upper_bound)
    if knots is None:
        knots = _inner_knots(x, (df or degree) - degree, bounds, distinct=False)
    if not all(bounds["lower_bound"] <= knot <= bounds["upper_bound"] for knot in knots):
        raise ValueError("a knot lies outside the range of its column, so move or remove it")
    return {**bounds, "knots": sorted(knots), "degree": degree, "extrapolation": extrapolation}


def _bs(x: Array, extrapolation: str | None, **learned: Any) -> Array:
    low, high = learned["lower_bound"], learned["upper_bound"]
    if extrapolation is None and np.any((x < low) | (x > high)):
        warn(
            f"Some values lie outside {low:g} to {high:g}, the range of a bs() spline, where it is "
            "extended as a polynomial and soon goes astray. cr() extends as a straight line."
        )
    basis = basis_spline(x, extrapolation=extrapolation or "extend", **learned)
    return np.column_stack(list(basis.values()))


def _learn_cubic(
    x: Sample,
    df: int | None = None,
    knots: list[float] | None = None,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = "center",
    cyclic: bool = False,
) -> Learned:
    if df is None and knots is None:
        raise ValueError("give df= or knots=")
    bounds = _bounds(x, lower_bound, upper_bound)
    if knots is None:
        count = (df or 0) - 2 + bool(constraints) + cyclic
        knots = _inner_knots(x, count, bounds, distinct=True)
    learned: Learned = {**bounds, "knots": sorted(knots), "cyclic": cyclic, "constraints": None}
    _cubic(np.array([bounds["lower_bound"]]), **learned)  # fails here if the knots are unusable
    if constraints:
        # The plain basis sums to one, which is collinear with an intercept.
        return {**learned, "constraints": _moments(x, lambda v: _cubic(v, **learned)).mean.tolist()}
    return learned


def _cubic(x: Array, constraints: list[float] | None, **learned: Any) -> Array:
    fixed = None if constraints is None else np.array([constraints])
    return cubic_basis(x, constraints=fixed, **learned)


def _learn_smooth(x: Sample, k: int = 10) -> Learned:
    if not isinstance(x, InMemory):
        raise ValueError("it needs the table in memory, so on Dask write cr() with knots=")
    distinct = np.unique(x.whole[0])
    if len(distinct) < k:
        remedy = f"write k={len(distinct)}" if len(distinct) >= _FEWEST_KNOTS else "leave out s()"
        raise ValueError(
            f"its column has {len(distinct)} distinct values for {k} knots, so {remedy}"
        )
    lower, *knots, upper = np.quantile(distinct, np.linspace(0, 1, k)).tolist()
    heights = smooth.heights_of(np.array([lower, *knots, upper]), *x.whole)
    return {"lower_bound": lower, "upper_bound": upper, "knots": knots, "heights": heights.tolist()}


@dataclass(frozen=True)
class Transform:
    learn: Callable[..., Learned]
    apply: Callable[..., Array]


TRANSFORMS = {
    "center": Transform(lambda x: _learn_scale(x, scale=False), _scaled),
    "scale": Transform(_learn_scale, _scaled),
    "standardize": Transform(lambda x, ddof=0: _learn_scale(x, ddof=ddof), _scaled),
    "poly": Transform(_learn_poly, _poly),
    "bs": Transform(_learn_bs, _bs),
    "cr": Transform(_learn_cubic, _cubic),
    "cc": Transform(functools.partial(_learn_cubic, cyclic=True), _cubic),
    "s": Transform(_learn_smooth, smooth.basis),
}
SPLINES = ("bs", "cr", "cc", "s")
BASES = ("poly", *SPLINES)  # which give several columns


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e150


def _is_date_format(value: Any) -> bool:
    """Without a directive, pandas takes words such as "mixed" as leave to guess."""
    if not isinstance(value, str) or "%" not in value:
        return False
    try:
        READINGS["days"](value).read(["1"])
    except (ValueError, re.error):
        return False
    return True


def _count(least: int, most: int) -> tuple[Callable[[Any], bool], str]:
    return lambda v: type(v) is int and least <= v <= most, f"a whole number, {least} to {most}"


_FLAG = (lambda v: isinstance(v, bool), "True or False")
_ARGUMENTS: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(("center", "scale", "raw", "cyclic"), _FLAG),
    **dict.fromkeys(("lower_bound", "upper_bound"), (_is_number, "a number")),
    "k": _count(_FEWEST_KNOTS, _MOST_KNOTS),
    "ddof": _count(0, 1),
    "degree": _count(1, _MOST_DEGREES),
    "df": _count(1, _MOST_KNOTS),
    "knots": (
        lambda v: isinstance(v, list | tuple) and len(v) <= _MOST_KNOTS and all(map(_is_number, v)),
        f"a list of at most {_MOST_KNOTS} numbers",
    ),
    "extrapolation": (lambda v: v in ("extend", "clip", "raise"), "'extend', 'clip' or 'raise'"),
    "constraints": (lambda v: v in ("center", None), "'center' or None"),
    "contrasts": (lambda v: isinstance(v, contrasts.Contrasts), f"one of {', '.join(CONTRASTS)}"),
    "levels": (
        lambda v: isinstance(v, list | tuple) and all(isinstance(i, str | int | float) for i in v),
        "a list of labels",
    ),
    "unit": (lambda v: isinstance(v, str), "text, such as '%' or '$'"),
    "decimal": (lambda v: v in (".", ","), "'.' or ','"),
    "format": (_is_date_format, "a format of strptime, such as '%d/%m/%Y'"),
    "missing": (
        lambda v: isinstance(v, list | tuple) and all(isinstance(i, str) for i in v),
        "a list of text, such as ['Refused']",
    ),
}


def _factor(x: Sample, contrasts: Any = None, *, levels: Any = None) -> None:
    """The signature of C()."""


def arguments(call: ast.Call) -> dict[str, Any]:
    """The checked arguments of a transform, a reading or C(), after the first, by name."""
    name, text = ast.unparse(call.func), ast.unparse(call)
    try:
        positional, named = _literals(call)
        if name in READINGS:
            given = inspect.signature(READINGS[name]).bind(*positional, **named)
        else:
            function = _factor if name == "C" else TRANSFORMS[name].learn
            given = inspect.signature(function).bind(None, *positional, **named)
    except (TypeError, ValueError, KeyError) as error:
        raise FormulaError(f"The arguments of {text} are not valid: {error}.") from None
    values = {key: value for key, value in given.arguments.items() if key != "x"}
    for key, value in values.items():
        if not _ARGUMENTS[key][0](value):
            raise FormulaError(f"In {text}, {key} must be {_ARGUMENTS[key][1]}.")
    if "df" in values and "knots" in values:
        raise FormulaError(f"In {text}, give df or knots, not both.")
    return values


def _literals(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
    def literal(node: ast.expr) -> Any:
        if isinstance(node, ast.Name) and node.id in CONTRASTS:
            return CONTRASTS[node.id]()
        if isinstance(node, ast.Call) and ast.unparse(node.func) in CONTRASTS:
            values = {str(item.arg): ast.literal_eval(item.value) for item in node.keywords}
            return CONTRASTS[ast.unparse(node.func)](*map(ast.literal_eval, node.args), **values)
        try:
            return ast.literal_eval(node)
        except ValueError:
            raise ValueError(f"{ast.unparse(node)} must be written out as a constant") from None

    named = {str(item.arg): literal(item.value) for item in call.keywords}
    return list(map(literal, call.args[1:])), named


def check_learned(state: dict[str, Learned]) -> None:
    """Hold what a file says was learned to the limits of a typed formula."""
    for name, learned in state.items():
        for key in {"degree", "knots"} & set(learned):
            if not _ARGUMENTS[key][0](learned[key]):
                raise FormulaError(f"In {name}, {key} must be {_ARGUMENTS[key][1]}.")
