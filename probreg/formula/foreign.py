"""Our spelling of what R, brms, Bambi, patsy, Stata and NumPy write otherwise, for error messages."""

import re
from collections.abc import Callable

from probreg.errors import FormulaError
from probreg.formula.expressions import CALLABLE
from probreg.tables.spelling import TEXT
from probreg.tables.table import suggestion

_QUOTED = rf"{TEXT}|`[^`]+`"
_CALL = re.compile(rf"{_QUOTED}|\d[\w.]*|(?P<function>[^\W\d](?:[\w.]|::)*)\s*\(")
_PACKAGE = re.compile(r"^(?:\w+::|(?:np|numpy|math|pd|pandas)\.)")
_KEYWORD = re.compile(r"^[\w.]+\s*=(?!=)\s*")
_TRIALS = ("cbind", "trials", "p", "prop", "proportion")
_TO_NUMBER = (
    "as.numeric", "as.double", "as.integer", "to_numeric", "float", "parse_number", "numeric",
)  # fmt: skip
_COLUMN = r"`[^`]+`|[^\W\d][\w.]*"
_AMONG = re.compile(rf"{TEXT}|(?P<column>{_COLUMN})\s*(?:%in%|\sin\b)\s*(?:c\(|\[)|`[^`]+`|[\w.]+")
_PREFIXED = re.compile(
    rf"{_QUOTED}|(?P<prefix>[ic]|i?b\d+|[LFD]\d*)\.(?P<column>[\w.]+)|[\w.]+|(?P<cross>##?)"
)
_CROSSED_WITH_ITSELF = re.compile(r"\bc\.(\w+)\s*(##?)\s*c\.\1\b")
_OPTIONS = {
    "offset": "Name an offset's column with offset=; for counts, exposure= adds a column's log.",
    "weights": "Name a column of weights with frequencies= or precisions=.",
}
_RENAMED = {
    **dict.fromkeys(("as.factor", "as_factor", "as.character", "Categorical", "categorical"), "C"),
    **dict.fromkeys(("factor", "ordered", "as.ordered"), "C"),
    **dict.fromkeys(("as.Date", "to_datetime", "ymd", "date"), "days"),
    **dict.fromkeys(("ln", "Log"), "log"),
    **dict.fromkeys(("absolute", "fabs"), "abs"),
    **dict.fromkeys(("pmin", "fmin"), "minimum"),
    **dict.fromkeys(("pmax", "fmax"), "maximum"),
    **{"ceiling": "ceil", "zscore": "standardize", "centre": "center", "i": "I"},
}


def _value(argument: str) -> str:
    return _KEYWORD.sub("", argument)


def _spline(x: str, size: str = "df=4", *_: str) -> str:
    size = size if size.startswith("knots") else f"df={_value(size)}"
    return f"cr({x}, {size})"


def _baseline(x: str, level: str) -> str:
    column = x[2:-1] if x.startswith("C(") else x
    return f"C({column}, Treatment({_value(level)}))"


def _power(x: str, power: str = "2") -> str:
    return f"I({_operand(x)}**{_operand(power)})"


def _number(x: str) -> str:
    return f"number({x})" if re.fullmatch(_COLUMN, x) else f"I({x})"


_REWRITTEN: dict[str, Callable[..., str]] = {
    **dict.fromkeys(_TO_NUMBER, _number),
    **dict.fromkeys(("ns", "rcs", "s"), _spline),
    **dict.fromkeys(("relevel", "fct_relevel"), _baseline),
    **dict.fromkeys(("power", "pow", "square"), _power),
    "percent": "number({}, '%')".format,
    "c": lambda *items: f"[{', '.join(items)}]",
    "interaction": lambda *factors: ":".join(factors),
    "S": "C({}, Sum)".format,
}


def check_operators(text: str, available: tuple[str, ...]) -> None:
    """Refuse R's test of membership and Stata's operators, and say what to write."""
    for found in _AMONG.finditer(text):
        if found["column"]:
            values, end = _arguments(text, found.end())
            either = " | ".join(f"({found['column']} == {value})" for value in values)
            raise FormulaError(
                f"A formula has no test of membership. Write I({either}) in place of "
                f"{text[found.start() : end]}."
            )
    if any("#" in name and name in text and f"`{name}`" not in text for name in available):
        return  # a name that lacks its backticks
    if _from_stata(text, available) != text:
        squares = {"#": "I({0}**2)", "##": "({0} + I({0}**2))"}
        text = _CROSSED_WITH_ITSELF.sub(lambda found: squares[found[2]].format(found[1]), text)
        raise FormulaError(
            f"A formula has none of Stata's operators. Write {_from_stata(text, available)!r}."
        )


def _from_stata(text: str, available: tuple[str, ...]) -> str:
    def ours(found: re.Match[str]) -> str:
        prefix, column = found["prefix"], found["column"]
        if found["cross"]:
            return "*" if found["cross"] == "##" else ":"
        if column not in available or found[0] in available:
            return found[0]
        if prefix[0] in "LFD":
            raise FormulaError(
                f"A formula has no lags, leads or differences, such as {found[0]}. Sort the table "
                "by time and add one as a column, with pandas' shift() or diff(); in a panel, "
                "after groupby()."
            )
        if "b" in prefix:
            return f"C({column}, Treatment({prefix.lstrip('ib')}))"
        return column if prefix == "c" else f"C({column})"

    return _PREFIXED.sub(ours, text)


def check_functions(text: str, available: tuple[str, ...]) -> None:
    """Refuse the first call of a function that formulas lack, and say what to write."""
    for call in _CALL.finditer(text):
        name = call["function"]
        if name is not None and name not in CALLABLE:
            raise FormulaError(f"A formula cannot call {name}().{_remedy(call, available)}")


def _remedy(call: re.Match[str], available: tuple[str, ...]) -> str:
    name, text = _PACKAGE.sub("", call["function"]), call.string
    arguments, end = _arguments(text, call.end())
    typed = text[call.start() : end]
    for column in available:
        if f"{call['function']}(" in column.replace(" (", "(") and column in text:
            return f" Put backticks around such a name: `{column}`."
    if name in _TRIALS and "~" in text[end:]:
        return _trials(name, arguments, before=text[: call.start()], after=text[end:])
    if name in _OPTIONS:
        return f" {_OPTIONS[name]}"
    ours = _translate(typed)
    if all(found["function"] in (None, *CALLABLE) for found in _CALL.finditer(ours)):
        hint = f" Did you mean {name!r}?" if name in CALLABLE else ""
        if name in _TO_NUMBER and ours.startswith("number"):
            return (
                f" Write {ours} in its place for numerals. Give labels their scores in the table."
            )
        return f"{hint} Write {ours} in its place."
    return (
        f"{suggestion(name.rpartition('.')[2], CALLABLE)} It may use {', '.join(CALLABLE)}. "
        "Compute anything else as a column of the table."
    )


def _trials(name: str, arguments: list[str], before: str, after: str) -> str:
    if name == "trials":
        arguments = [before.strip().rstrip("|").strip(), *arguments]
    if len(arguments) != 2:
        return " Make the successes the response, and name the column of attempts with trials=."
    successes, attempts = arguments
    formula = f"{successes} ~{_translate(after.partition('~')[2])}"
    less_successes = rf"\s*-\s*{re.escape(successes)}" if name == "cbind" else ""
    if found := re.fullmatch(f"({_COLUMN}){less_successes}", attempts):
        return f" Write {formula!r} and pass trials={found[1].strip('`')!r}."
    total = f"{successes} + {attempts}" if name == "cbind" else attempts
    return f" Write {formula!r}, add a column that holds {total}, and name it with trials=."


def _translate(text: str) -> str:
    """The text with every foreign call that we know respelled."""
    call = next((found for found in _CALL.finditer(text) if found["function"]), None)
    if call is None:
        return text
    given, end = _arguments(text, call.end())
    name, arguments = _PACKAGE.sub("", call["function"]), [_translate(part) for part in given]
    ours = f"{_RENAMED.get(name, name)}({', '.join(arguments)})"
    if name in _REWRITTEN:
        try:
            ours = _REWRITTEN[name](*arguments)
        except (TypeError, IndexError):  # not the arguments that we know it by
            ours = text[call.start() : end]
    return text[: call.start()] + ours + _translate(text[end:])


def _operand(text: str) -> str:
    return text if re.fullmatch(r"[\w.]+|`[^`]+`", text) else f"({text})"


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """The arguments that begin at `start`, and where their closing bracket ends."""
    arguments, depth = [], 0
    for token in re.compile(rf"{_QUOTED}|[][(),]").finditer(text, start):
        if depth == 0 and token[0] in (",", ")", "]"):
            arguments.append(text[start : token.start()].strip())
            start = token.end()
            if token[0] != ",":
                return arguments, start
        elif token[0] in ("(", "["):
            depth += 1
        elif token[0] in (")", "]"):
            depth -= 1
    return [*arguments, text[start:].strip()], len(text)
