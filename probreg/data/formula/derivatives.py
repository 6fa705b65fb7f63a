"""How fast an expression changes as one column moves, by the chain rule.

A difference across a step or a steep bend can be anything, so none is taken. Each row moves in a
`direction` of 1 or -1, which settles the side of a corner. A step itself adds nothing.
"""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.formula.expressions import State, called, column_name, evaluate, label, operands
from probreg.data.formula.transforms import TRANSFORMS

_STEPS = ("floor", "ceil", ast.FloorDiv, ast.BitAnd, ast.BitOr, ast.Compare)
# The derivative in each operand.
_PARTIALS: dict[Any, tuple[Callable[..., Any], ...]] = {
    "I": (lambda x: 1.0,),
    "sqrt": (lambda x: 0.5 / np.sqrt(x),),
    "exp": (np.exp,),
    "expm1": (np.exp,),
    "log": (lambda x: 1 / x,),
    "log2": (lambda x: 1 / (x * np.log(2)),),
    "log10": (lambda x: 1 / (x * np.log(10)),),
    "log1p": (lambda x: 1 / (1 + x),),
    "sin": (np.cos,),
    "cos": (lambda x: -np.sin(x),),
    "tan": (lambda x: np.cos(x) ** -2,),
    "tanh": (lambda x: np.cosh(x) ** -2,),
    ast.UAdd: (lambda x: 1.0,),
    ast.USub: (lambda x: -1.0,),
    ast.Add: (lambda a, b: 1.0, lambda a, b: 1.0),
    ast.Sub: (lambda a, b: 1.0, lambda a, b: -1.0),
    ast.Mult: (lambda a, b: b, lambda a, b: a),
    ast.Div: (lambda a, b: 1 / b, lambda a, b: -a / b / b),
    ast.Mod: (lambda a, b: 1.0, lambda a, b: -(a // b)),
    ast.Pow: (
        lambda a, b: np.where(b == 0, 0.0, b * a ** (b - 1)),
        lambda a, b: np.where((a == 0) & (b > 0), 0.0, a**b * np.log(a)),
    ),
}
# The rate itself, from the operands and then their rates.
_CORNERS: dict[Any, Callable[..., Array]] = {
    "abs": lambda x, dx: np.where(x == 0, np.abs(dx), np.sign(x) * dx),
    "maximum": lambda a, b, da, db: np.select([a > b, a < b], [da, db], np.maximum(da, db)),
    "minimum": lambda a, b, da, db: np.select([a < b, a > b], [da, db], np.minimum(da, db)),
}
_IMAGINARY_STEP = 1e-60


def _operation(node: ast.expr) -> Any:
    return called(node) or type(getattr(node, "op", node))


def is_step(node: ast.expr) -> bool:
    """Whether the node's own operation jumps."""
    return _operation(node) in (*_STEPS, ast.Mod)


def varies_smoothly(node: ast.expr, name: str) -> bool:
    """Whether a column reaches an expression by any path without a step."""
    if column_name(node) is not None:
        return column_name(node) == name
    return _operation(node) not in _STEPS and any(varies_smoothly(p, name) for p in operands(node))


def rate(node: ast.expr, table: Table, state: State, name: str, direction: Array) -> Array:
    """Rows [by a basis's columns]. It is not finite where there is no derivative."""
    if not varies_smoothly(node, name):
        return np.zeros(len(table))
    if column_name(node) is not None:
        return direction
    operation, parts = _operation(node), operands(node)
    values = [evaluate(part, table, state) for part in parts]
    rates = [rate(part, table, state, name, direction) for part in parts]
    with np.errstate(all="ignore"):
        if operation in _CORNERS:
            return _CORNERS[operation](*values, *rates)
        if operation in TRANSFORMS:
            slopes = _transform_slopes(operation, state[label(node)], values[0], rates[0] >= 0)
            return (slopes.T * rates[0]).T
        moved = [j for j, part in enumerate(parts) if varies_smoothly(part, name)]
        return np.sum([_PARTIALS[operation][j](*values) * rates[j] for j in moved], axis=0)


def _transform_slopes(function: str, learned: dict[str, Any], x: Array, rising: Array) -> Array:
    def apply(values: Array) -> Array:
        return TRANSFORMS[function].apply(values, **learned)

    if "knots" not in learned:  # a polynomial, for which a complex step is exact
        return apply(x + 1j * _IMAGINARY_STEP).imag / _IMAGINARY_STEP
    low, high = learned["lower_bound"], learned["upper_bound"]
    if learned.get("cyclic"):
        x = np.minimum(low + (x - low) % (high - low), high)
    breaks = np.unique([2 * low - high, low, *learned["knots"], high, 2 * high - low])
    upward = (rising | (x == low)) & (x != high)
    inner = breaks[1:-1]
    pieces = np.where(upward, inner.searchsorted(x, "right"), inner.searchsorted(x, "left"))
    degree, slopes = learned.get("degree", 3), np.empty((len(x), apply(np.array([low])).shape[1]))
    for piece in np.unique(pieces):
        # Between knots a spline is a polynomial, which so many points give exactly.
        ends, rows = breaks[piece : piece + 2], pieces == piece
        points = ends.mean() + np.diff(ends) / 2 * chebyshev.chebpts1(degree + 1)
        for j, basis in enumerate(apply(points).T):
            slopes[rows, j] = Chebyshev.fit(points, basis, degree).deriv()(x[rows])
    return slopes
