"""Our spelling of what R and its packages, Bambi, patsy, Stata and NumPy write otherwise."""

import functools
import re
from collections.abc import Callable

from probreg.data.columns.spelling import TEXT
from probreg.data.formula.expressions import CALLABLE
from probreg.errors import FormulaError, UnknownColumnError, suggestion
from probreg.model import boundary

Parser = Callable[[str, tuple[str, ...]], object]  # of a formula, for these columns

_QUOTED = rf"{TEXT}|`[^`]+`"
_CALL = re.compile(rf"{_QUOTED}|\d[\w.]*|(?P<function>[^\W\d](?:[\w.]|::)*)\s*\(")
_PACKAGE = re.compile(r"^(?:\w+::|(?:np|numpy|math|pd|pandas)\.)")
_KEYWORD = re.compile(r"([\w.]+)\s*=(?!=)\s*(.*)", re.DOTALL)
_TRIALS = ("cbind", "trials", "p", "prop", "proportion")
_TO_NUMBER = (
    "as.numeric", "as.double", "as.integer", "to_numeric", "float", "parse_number", "numeric",
)  # fmt: skip
_COLUMN = r"`[^`]+`|[^\W\d][\w.]*"
_FIXED_EFFECTS = re.compile(r"(?P<rest>[^|`\"']+~[^|`\"']+)\|(?P<factors>[\w\s.+^]+)")
_AMONG = re.compile(
    rf"{TEXT}|(?P<column>{_COLUMN})\s*(?:%in%|(?P<negated>\snot)?\s+in\b)\s*(?:c\(|\[)|`[^`]+`|[\w.]+"
)
_PREFIXED = re.compile(
    rf"{_QUOTED}|(?P<prefix>[ic]|i?b\d+|[LFD]\d*)\.(?P<column>[\w.]+)|[\w.]+|(?P<cross>##?)"
)
_CROSSED_WITH_ITSELF = re.compile(r"\bc\.(\w+)\s*(##?)\s*c\.\1\b")
_TILDE = re.compile(rf"{TEXT}(?!\s*~)|`[^`]+`(?!\s*~)|(?P<sides>(?:`[^`]+`|[\w)\]])\s*~)")
_OPTIONS = {
    "offset": "Name an offset's column with offset=; for counts, exposure= adds a column's log.",
    "weights": "Name a column of weights with frequencies= or precisions=.",
}
_SHIFTS = ("lag", "Lag", "l", "lead", "diff", "shift", "L", "d")
_SHIFT = (
    "Sort the table by time and add one as a column, with pandas' shift() or diff(); in a panel, "
    "after groupby()."
)
_REFERENCE_SLOPE = (
    "That estimates the reference level's slope too, which fixest holds at zero. To hold it there, "
    "as beside fixed effects, add a term I((factor == level) * variable) for each other level instead."
)
_RENAMED = {
    **dict.fromkeys(("as.Date", "to_datetime", "ymd", "date"), "days"),
    **dict.fromkeys(("ln", "Log"), "log"),
    **dict.fromkeys(("absolute", "fabs"), "abs"),
    **{"ceiling": "ceil", "zscore": "standardize", "centre": "center"},
}
_TO_FACTOR = (
    "as.factor", "as_factor", "as.character", "Categorical", "categorical", "factor", "ordered",
    "as.ordered",
)  # fmt: skip
_CONSTANTS = {"TRUE": "True", "FALSE": "False"}

# Each of these takes the arguments of the foreign function, and no others than we can honour.


def _factor(x: str, levels: str = "", *, categories: str = "", ordered: str = "") -> str:
    x = _unwrapped(x)
    return f"C({x}, levels={levels or categories})" if levels or categories else f"C({x})"


def _unwrapped(x: str) -> str:
    found = re.fullmatch(rf"C\(({_COLUMN})\)", x)
    return found[1] if found else x


def _natural_spline(x: str, df: str = "4", knots: str = "") -> str:
    if not knots:
        return f"cr({x}, df={df})"
    return f"cr({x}, knots={knots if knots.startswith('[') else f'[{knots}]'})"


def _restricted_spline(x: str, parms: str = "5") -> str:
    """That of rms, which counts its outer knots too."""
    if parms.isdecimal():
        return f"cr({x}, df={int(parms) - 1})"
    low, *inner, high = _arguments(parms, 1)[0]
    return f"cr({x}, knots=[{', '.join(inner)}], lower_bound={low}, upper_bound={high})"


def _baseline(x: str, ref: str) -> str:
    return f"C({_unwrapped(x)}, Treatment({ref}))"


def _indicators(factor_var: str, var: str = "", ref: str = "") -> str:
    """That of fixest; but around arithmetic, it is a slip for I()."""
    if not (var or ref or re.fullmatch(_COLUMN, _unwrapped(factor_var))):
        return f"I({factor_var})"
    if ref.startswith("["):
        raise ValueError("several references")
    factor = _baseline(factor_var, ref) if ref else _factor(factor_var)
    if not var:
        return factor
    # Without the main effect, the reference would have a slope like any other level.
    return f"({var} + {factor}:{var})" if ref else f"{factor}:{var}"


def _power(x: str, power: str = "2") -> str:
    return f"I({_operand(x)}**{_operand(power)})"


def _number(x: str) -> str:
    return f"number({_unwrapped(x)})" if re.fullmatch(_COLUMN, _unwrapped(x)) else f"I({x})"


def _extreme(name: str) -> Callable[..., str]:
    return lambda *values: functools.reduce(f"{name}({{}}, {{}})".format, values)


_REWRITTEN: dict[str, Callable[..., str]] = {
    **dict.fromkeys(_TO_NUMBER, _number),
    **dict.fromkeys(_TO_FACTOR, _factor),
    **dict.fromkeys(("relevel", "fct_relevel"), _baseline),
    **dict.fromkeys(("power", "pow", "square"), _power),
    **dict.fromkeys(("pmin", "fmin"), _extreme("minimum")),
    **dict.fromkeys(("pmax", "fmax"), _extreme("maximum")),
    "ns": _natural_spline,
    "rcs": _restricted_spline,
    "i": _indicators,
    "percent": lambda x: f"number({x}, '%')",
    "c": lambda *items: f"[{', '.join(items)}]",
    "interaction": lambda *factors, drop="": ":".join(map(_factor, factors)),
    "S": lambda x: f"C({x}, Sum)",
}


def check_operators(text: str, available: tuple[str, ...]) -> None:
    """Refuse a first stage, R's test of membership and Stata's operators; say what to write."""
    if sum(bool(found["sides"]) for found in _TILDE.finditer(text)) > 1:
        raise FormulaError(
            f"A formula has one ~, and no first stage. {boundary.INSTRUMENTS} A further parameter's "
            "formula follows a semicolon."
        )
    if found := _FIXED_EFFECTS.fullmatch(text):
        factors = [
            f"absorb({each.strip().replace('^', ':')})" for each in found["factors"].split("+")
        ]
        raise FormulaError(
            f"For fixed effects, write {' + '.join([found['rest'].strip(), *factors])!r}. A group term "
            "has one bar in brackets of its own, as in 'y ~ x + (1 + x | g)', and a model of the "
            f"zeros follows a semicolon, as '; zero ~ z'. Or does the bar lead to instruments? "
            f"{boundary.INSTRUMENTS}"
        )
    for found in _AMONG.finditer(text):
        if found["column"]:
            values, end = _arguments(text, found.end())
            test, joint = ("!=", " & ") if found["negated"] else ("==", " | ")
            either = joint.join(f"({found['column']} {test} {value})" for value in values)
            raise FormulaError(
                f"A formula has no test of membership. Write I({either}) in place of "
                f"{text[found.start() : end]}."
            )
    if any("#" in name and name in text and f"`{name}`" not in text for name in available):
        return  # a name that lacks its backticks
    if _from_stata(text, available) != text:
        squares = {"#": "I({0}**2)", "##": "({0} + I({0}**2))"}
        text = _CROSSED_WITH_ITSELF.sub(lambda found: squares[found[2]].format(found[1]), text)
        ours = _translate(_from_stata(text, available))
        raise FormulaError(f"A formula has none of Stata's operators. Write {ours!r}.")


def _from_stata(text: str, available: tuple[str, ...]) -> str:
    def ours(found: re.Match[str]) -> str:
        prefix, column = found["prefix"], found["column"]
        if found["cross"]:
            return "*" if found["cross"] == "##" else ":"
        if column not in available or found[0] in available:
            return found[0]
        if prefix[0] in "LFD":
            raise FormulaError(
                f"A formula has no lags, leads or differences, such as {found[0]}. {_SHIFT} "
                f"{boundary.DYNAMICS}"
            )
        if "b" in prefix:
            return f"C({column}, Treatment({prefix.lstrip('ib')}))"
        return column if prefix == "c" else f"C({column})"

    return _PREFIXED.sub(ours, text)


def check_functions(text: str, available: tuple[str, ...], parse: Parser) -> None:
    """Refuse the first call of a function that formulas lack, and say what to write."""
    for call in _CALL.finditer(text):
        name = call["function"]
        if name is not None and name not in (*CALLABLE, "absorb"):
            raise FormulaError(f"A formula cannot call {name}().{_remedy(call, available, parse)}")


def _remedy(call: re.Match[str], available: tuple[str, ...], parse: Parser) -> str:
    name, text = _PACKAGE.sub("", call["function"]), call.string
    arguments, end = _arguments(text, call.end())
    typed = text[call.start() : end]
    for column in available:
        if f"{call['function']}(" in column.replace(" (", "(") and column in text:
            return f" Put backticks around such a name: `{column}`."
    if name in _TRIALS and "~" in text[end:]:
        return _trials(name, arguments, before=text[: call.start()], after=text[end:])
    if name in _SHIFTS:
        return f" {_SHIFT} {boundary.DYNAMICS}"
    if (elsewhere := boundary.tool_for(name)) is not None:
        return f" {elsewhere}"
    if name in _OPTIONS:
        return f" {_OPTIONS[name]}"
    before, after = text[: call.start()], text[end:]
    ours = _in_place(_translate(typed), before)
    # A whole term is judged alone, since the others may have faults of their own.
    is_term = "~" in before and before.count("(") == before.count(")")
    trial = f"{before.partition('~')[0]} ~ {ours}" if is_term else before + ours + _translate(after)
    if _parses(trial, available, parse):
        hint = f" Did you mean {name!r}?" if name in CALLABLE else ""
        if name in _TO_NUMBER and ours.startswith("number"):
            return (
                f" Write {ours} in its place for numerals. Give labels their scores in the table."
            )
        if name == "i" and ours.startswith("("):
            return f" Write {ours} in its place. {_REFERENCE_SLOPE}"
        return f"{hint} Write {ours} in its place."
    return (
        f"{suggestion(name.rpartition('.')[2], CALLABLE)} It may use {', '.join(CALLABLE)}. "
        "Compute anything else as a column of the table."
    )


def _in_place(ours: str, before: str) -> str:
    """A translation, as it must be after this text."""
    if re.search(r"(?:\bC\(|\([^()]*\|[^()]*)\s*$", before):  # already taken as a factor
        return _unwrapped(ours)
    if re.fullmatch(rf"\[(?:{_COLUMN})\]", ours) and not before.rstrip().endswith(("=", ",")):
        return f"C({ours[1:-1]})"  # c(g) is a slip, and no list
    return ours


def _parses(text: str, available: tuple[str, ...], parse: Parser) -> bool:
    """Only what can be pasted is advised."""
    if any(found["function"] not in (None, *CALLABLE) for found in _CALL.finditer(text)):
        return False
    try:
        parse(text, available)
    except UnknownColumnError:
        return True  # another mistake, whose turn comes next
    except FormulaError:
        return False
    return True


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
    name, values, named = _PACKAGE.sub("", call["function"]), [], {}
    for argument in map(_translate, given):
        if keyword := _KEYWORD.fullmatch(argument):
            named[keyword[1]] = _CONSTANTS.get(keyword[2], keyword[2])
        else:
            values.append(argument)
    if name == "C" and values:
        values[0] = _unwrapped(values[0])
    arguments = [*values, *(f"{key}={value}" for key, value in named.items())]
    ours = f"{_RENAMED.get(name, name)}({', '.join(arguments)})"
    if name in _REWRITTEN:
        try:
            ours = _REWRITTEN[name](*values, **named)
        except (TypeError, ValueError):  # not the arguments that we know it by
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
