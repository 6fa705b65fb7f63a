"""The little language inside a formula's terms. It is interpreted here, and never run as Python."""

import ast
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.data.columns.levels import match_labels
from probreg.data.columns.readings import READINGS, Days, Reading
from probreg.data.columns.spelling import CONSTANTS
from probreg.data.columns.table import Column, Table
from probreg.data.formula.transforms import BASES, CONTRASTS, TRANSFORMS, arguments
from probreg.errors import DataError, FormulaError

State = Mapping[str, Any]  # what was learned from the training rows, by expression

FUNCTIONS: dict[str, np.ufunc] = {
    "I": np.positive,
    **{
        name: getattr(np, name)
        for name in (
            *("abs", "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p"),
            *("sin", "cos", "tan", "tanh", "floor", "ceil", "minimum", "maximum"),
        )
    },
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
CALLABLE = (*FUNCTIONS, *TRANSFORMS, *READINGS, "C", "Q", *CONTRASTS)
NAMES = (*CALLABLE, *CONSTANTS)
# Sums of squares of anything larger overflow.
_LARGEST = 1e150


def called(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def column_name(node: ast.AST) -> str | None:
    """The column that a node stands for, if it is nothing more than a column or its reading."""
    if isinstance(node, ast.Name):
        return node.id[1:-1] if node.id.startswith("`") else node.id
    if isinstance(node, ast.Call) and called(node) == "Q":
        return str(ast.literal_eval(node.args[0]))
    if isinstance(node, ast.Call) and called(node) in READINGS:
        return column_name(node.args[0])
    return None


def reading_of(node: ast.expr) -> Reading | None:
    if isinstance(node, ast.Call) and called(node) in READINGS:
        return READINGS[str(called(node))](**arguments(node))
    return None


@functools.lru_cache(maxsize=4096)
def label(node: ast.expr) -> str:
    return str(column_name(node)) if isinstance(node, ast.Name) else ast.unparse(node)


def operands(node: ast.AST) -> list[ast.expr]:
    """The parts of a node that are evaluated row by row."""
    match node:
        case ast.Call(ast.Name(name)) if name == "Q" or name in READINGS:
            return []
        case ast.Call():
            return node.args if called(node) in FUNCTIONS else node.args[:1]
        case ast.BinOp():
            return [node.left, node.right]
        case ast.UnaryOp():
            return [node.operand]
        case ast.Compare():
            return [node.left, *node.comparators]
    return []


def inside_out(node: ast.expr) -> list[ast.expr]:
    return [*(inner for part in operands(node) for inner in inside_out(part)), node]


def columns(node: ast.expr) -> list[str]:
    names = (column_name(part) for part in inside_out(node))
    return list(dict.fromkeys(name for name in names if name is not None))


def check_factor(node: ast.expr) -> None:
    _check(node, depth=0)
    if not columns(node):
        raise FormulaError(f"The term {label(node)} uses no column. Remove it.")


def check_response(node: ast.expr) -> None:
    if any(called(part) in ("C", *BASES) for part in inside_out(node)):
        raise FormulaError(f"The response {label(node)} must be one number or label for each row.")


def _check(node: ast.expr, depth: int) -> None:
    if depth > 4 * limits.FORMULA_NESTING:
        raise FormulaError("A term of the formula is nested too deeply. Make it a column.")
    parts = operands(node)
    match node:
        case ast.Name() if node.id not in CONSTANTS:
            pass
        case ast.Constant(value=int() | float() as number) if abs(number) < _LARGEST:
            pass
        case ast.BinOp(op=ast.BitXor()):
            power = label(node).replace(" ^ ", "**")
            raise FormulaError(f"In {label(node)}, ^ is not a power. Write I({power}).")
        case ast.BinOp() | ast.UnaryOp() if type(node.op) in _OPERATORS:
            pass
        case ast.Compare(left, [operator], [ast.Constant(value=str() as text)]) if (
            called(left) == "days" and type(operator) in _OPERATORS
        ):
            _check(left, depth + 1)
            if np.isnan(_day(left, text)):
                raise FormulaError(f"In {label(node)}, write the date like '2024-12-31'.")
            parts = []
        case ast.Compare(
            left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [ast.Constant(str())]
        ):
            raise FormulaError(
                f"In {label(node)}, text has no order. Compare a label by == or !=, and a date as "
                f"in I(days({ast.unparse(left)}) >= '2024-12-31')."
            )
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [ast.Constant(value=str())]):
            if not _is_column(left):
                raise FormulaError(f"In {label(node)}, only a column can be compared with text.")
            parts = [left]
        case ast.Compare(ops=[operator]) if type(operator) in _OPERATORS:
            pass
        case ast.Call(ast.Name("Q"), [ast.Constant(value=str())], []):
            pass
        case ast.Call(ast.Name(name), args) if name in READINGS:
            if not args or not _is_column(args[0]):
                raise FormulaError(f"In {label(node)}, {name} must be given a column as it is.")
            arguments(node)
            parts = args[:1]
        case ast.Call(ast.Name(name), args, []) if name in FUNCTIONS:
            if len(args) != FUNCTIONS[name].nin:
                raise FormulaError(
                    f"In {label(node)}, {name} takes {FUNCTIONS[name].nin} value(s)."
                )
        case ast.Call(ast.Name(name), [first, *_]) if name == "C" or name in TRANSFORMS:
            if depth and name not in ("center", "scale", "standardize"):
                raise FormulaError(f"{label(node)} gives several columns, so it must stand alone.")
            _check(first, depth + 1)
            if not columns(first):
                raise FormulaError(f"{label(node)} must be given a column.")
            arguments(node)
            parts = []
        case _:
            raise FormulaError(
                f"{ast.unparse(node)} is not allowed in a formula, which holds only columns, "
                "numbers, arithmetic, comparisons and the documented functions."
            )
    for part in parts:
        _check(part, depth + 1)


def _is_column(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or called(node) == "Q"


def _day(call: ast.expr, text: str) -> float:
    """A date that is compared with days(): in that call's format, or else in ISO 8601."""
    day = (reading_of(call) or Days()).read([text])[0]
    return Days().read([text])[0] if np.isnan(day) else day


def evaluate(node: ast.expr, table: Table, state: State) -> Array:
    """The values of an expression in float64, for a table of complete rows."""
    with np.errstate(all="ignore"):
        values = np.asarray(_values(node, table, state), dtype=np.float64)
    if values.ndim and values.size and not -_LARGEST < values.min() <= values.max() < _LARGEST:
        _refuse_non_finite(node, table, values)
    if values.ndim == 0 and not abs(values) < _LARGEST:
        raise FormulaError(f"{label(node)} is {values}. Use a finite number.")
    return values


def evaluate_labels(node: ast.expr, table: Table, state: State) -> Column:
    """The values of an expression, taken as labels."""
    if (name := column_name(node)) is not None:
        if table.columns[name].labels is None:
            evaluate(node, table, state)  # an infinity is no label
        return table.columns[name].labelled()
    values = evaluate(node, table, state)
    inner = operands(node)[0] if called(node) == "I" else node
    yes_or_no = isinstance(inner, ast.Compare) or isinstance(
        getattr(inner, "op", None), ast.BitAnd | ast.BitOr
    )
    return Column(values > 0 if yes_or_no else values, np.zeros(len(table), dtype=bool)).labelled()


def _values(node: ast.expr, table: Table, state: State) -> Any:
    if (name := column_name(node)) is not None:
        reading = reading_of(node)  # text is left to read only where effects() has set a value
        return table.numbers(name) if reading is None else table.read(name, reading, is_fitted=True)
    match node:
        case ast.Constant():
            return node.value
        case ast.Compare(left, [operator], [ast.Constant(value=str() as text)]):
            if called(left) == "days":
                return _OPERATORS[type(operator)](evaluate(left, table, state), _day(left, text))
            column = evaluate_labels(left, table, state)
            equal = (match_labels(column.labels or [], [text]) == 0)[column.values]
            return equal if isinstance(operator, ast.Eq) else ~equal
    parts = [evaluate(part, table, state) for part in operands(node)]
    if isinstance(node, ast.Compare):
        return _OPERATORS[type(node.ops[0])](*parts)
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return _OPERATORS[type(node.op)](*parts)
    if (function := str(called(node))) in FUNCTIONS:
        return FUNCTIONS[function](*parts)
    try:
        return TRANSFORMS[function].apply(parts[0], **state[label(node)])
    except ValueError as error:
        raise DataError(f"{label(node)} cannot be computed: {error}") from None


def _refuse_non_finite(node: ast.expr, table: Table, values: Array) -> None:
    bad = ~(np.abs(values).reshape(len(table), -1).max(axis=1) < _LARGEST)
    if (name := column_name(node)) is not None:
        table.refuse(bad, name, "which is infinite or too large. Correct it, or leave it empty.")
    first = int(bad.argmax())
    given = ", ".join(f"{name!r} is {table.columns[name].item(first)!r}" for name in columns(node))
    raise DataError(
        f"{label(node)} is {values[first]} in {table.row(first)}, where column {given}. "
        "Correct or remove such rows, or change the term (log1p, for one, allows zero)."
    )
