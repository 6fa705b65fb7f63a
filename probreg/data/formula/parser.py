"""From the text of a formula to its response and terms. Nothing here evaluates anything."""

import ast
import functools
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from probreg import limits
from probreg.data.columns.readings import Reading
from probreg.data.columns.spelling import CONSTANTS, TEXT, is_plain, spelled
from probreg.data.columns.table import unknown_column
from probreg.data.formula import expressions, slips
from probreg.data.formula.bars import Bar, split_absorbed, split_bars
from probreg.data.formula.foreign import check_functions, check_operators
from probreg.data.formula.further import split_formulas
from probreg.data.formula.smooth_terms import check_smooths, is_smooth, smooth_first, split_by
from probreg.errors import FormulaError

_WORDS = re.compile(
    rf"""(?P<text>{TEXT})
      | (?P<kept>%in%|\d[\w.]*)
      | `(?P<quoted>[^`]+)`
      | (?P<name>[^\W\d][\w.]*)(?P<use>\s*(?:\(|=(?!=)))?""",
    re.VERBOSE,
)
_LOGIC = {"and": "(a > 0) & (b > 0)", "or": "(a > 0) | (b > 0)"}
_PLACEHOLDER = re.compile(r"_column(\d+)_")


@dataclass(frozen=True)
class Varying:
    """A group term as it is written."""

    slopes: "Formula"
    by: tuple[str, ...]  # the columns whose labels together name a level
    correlated: bool

    @property
    def group(self) -> str:
        return ":".join(self.by)


@dataclass(frozen=True)
class Formula:
    text: str
    available: tuple[str, ...]  # the columns that the text may name
    reserved: tuple[str, ...]  # those that `.` leaves out, because an option uses them
    response: ast.expr
    terms: tuple[tuple[ast.expr, ...], ...]  # each a product of factors, without the intercept
    intercept: bool
    varying: tuple[Varying, ...] = ()
    further: tuple[tuple[str, "Formula"], ...] = ()  # of other parameters, by name
    absorbed: tuple[tuple[str, ...], ...] = ()  # the columns whose labels name each factor's levels

    @functools.cached_property
    def factors(self) -> list[ast.expr]:
        inner = [*(each.slopes for each in self.varying), *(each for _, each in self.further)]
        terms = [term for formula in (self, *inner) for term in formula.terms]
        return list(dict.fromkeys(factor for term in terms for factor in term))

    @functools.cached_property
    def grouping_columns(self) -> list[str]:
        return list(dict.fromkeys(name for by in self.groupings.values() for name in by))

    @property
    def groupings(self) -> dict[str, tuple[str, ...]]:
        """Of the group terms or the absorbed factors, each with its columns."""
        return {":".join(by): by for by in (*(each.by for each in self.varying), *self.absorbed)}

    @functools.cached_property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(n for f in self.factors for n in expressions.columns(f)))

    @functools.cached_property
    def outcomes(self) -> list[str]:
        return expressions.columns(self.response)

    @functools.cached_property
    def readings(self) -> dict[str, Reading]:
        """The columns that number() or days() reads."""
        readings = {name: expressions.reading_of(node) for name, node in _uses(self)}
        return {name: reading for name, reading in readings.items() if reading is not None}


@functools.lru_cache(maxsize=64)
def parse(text: str, available: tuple[str, ...], reserved: tuple[str, ...] = ()) -> Formula:
    """Parse and check a formula for a table with these columns."""
    _check_size(text)
    try:
        (_, mean), *others = [(n, _parse(t, available, reserved)) for n, t in split_formulas(text)]
        formula = replace(mean, text=text, further=tuple(others))
        _check_further(formula)
        _check_readings(formula)
        return formula
    except FormulaError:
        raise
    except (RecursionError, MemoryError):
        raise FormulaError("The formula is nested too deeply. Simplify it.") from None
    # On malformed text formulaic's parser raises more than its own errors.
    except (FormulaicError, SyntaxError, ValueError, LookupError, TypeError, AttributeError,
            StopIteration) as error:  # fmt: skip
        reason = _as_typed(str(error).split("\n")[0], available)
        raise FormulaError(
            f"The formula {text[:200]!r} cannot be read. {reason} Write it like 'y ~ x + log(z)', "
            "with `backticks` around names that hold spaces or symbols."
        ) from None


def parse_typed(text: str, available: tuple[str, ...], reserved: tuple[str, ...] = ()) -> Formula:
    """As `parse`, but refuse likely slips too. A saved fit that holds one must still open."""
    _check_size(text)
    for _, part in split_formulas(text):
        check_operators(part, available)
        check_functions(part, available, parse)
        with suppress(SyntaxError, UnicodeError):  # which `parse` puts into words
            _mask(part, available)  # a name such as km/h needs backticks, and not I()
            slips.check_formula(part)
    return parse(text, available, reserved)


def parse_expression(text: str, available: tuple[str, ...]) -> ast.expr:
    """One expression of the kind that I() holds, in these names."""
    _check_size(text)
    try:
        masked = _mask(text, available)
        slips.check_logic(text)
        return _unmask(masked, available)
    except FormulaError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise FormulaError(
            f"The expression {text[:200]!r} cannot be read. Write it like 'a - 2 * b', with "
            "`backticks` around names that hold spaces or symbols."
        ) from None


def _parse(text: str, available: tuple[str, ...], reserved: tuple[str, ...]) -> Formula:
    # formulaic sees only placeholders, so a column's name or a level can hold anything.
    check_functions(text, available, parse)
    masked = _mask(text, available)
    if len(set(_PLACEHOLDER.findall(masked))) > limits.DESIGN_COLUMNS + 1:
        raise FormulaError(
            f"The formula names more columns than the limit of {limits.DESIGN_COLUMNS:,}. "
            "Leave some out."
        )
    left, tilde, right = masked.partition("~")
    if not (tilde and left.strip()):
        raise FormulaError(f"The formula {text[:200]!r} has no response. Write it like 'y ~ x'.")
    right, absorbed = split_absorbed(right)
    right, bars = split_bars(right)
    taken = _PLACEHOLDER.findall(" ".join([left, *absorbed, *(bar.grouping for bar in bars)]))
    spoken_for = {available[int(number)] for number in taken} | {*reserved}
    others = [f"_column{i}_" for i, name in enumerate(available) if name not in spoken_for]
    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.TWOSIDED)

    @functools.cache
    def factor(code: str) -> ast.expr:
        return _unmask(code, available)

    def formula_of(right: str) -> Formula:
        _count_products(parser.get_ast(f"{left}~{right}"), len(others), available)
        context = {"__formulaic_variables_available__": others}
        sides: Any = parser.get_terms(f"{left}~{right}", context=context)
        return Formula(text, available, reserved, *_sides(sides, factor))

    formula = formula_of(right)
    if bars:
        varying = tuple(each for bar in bars for each in _varying(bar, formula_of))
        formula = replace(formula, varying=varying)
    factors = (term for each in absorbed for term in formula_of(each).terms)
    return replace(
        formula,
        intercept=formula.intercept or bool(absorbed),
        absorbed=tuple(dict.fromkeys(tuple(map(_grouping_column, t)) for t in factors)),
    )


def _sides(
    sides: Any, factor: Callable[[str], ast.expr]
) -> tuple[ast.expr, tuple[tuple[ast.expr, ...], ...], bool]:
    """The response, the terms, and whether there is an intercept."""
    responses = [[part.expr for part in term.factors] for term in sides.lhs]
    if len(responses) != 1 or len(responses[0]) != 1:
        raise FormulaError(
            "The response must be one column, or one expression inside I(). For successes out of "
            "attempts, make the successes the response and name the attempts with trials=."
        )
    products = [[part.expr for part in term.factors] for term in sides.rhs]
    terms = [
        smooth_first(tuple(map(factor, (part for code in term for part in _split_by(code)))))
        for term in sorted(products, key=len)
        if term != ["1"]
    ]
    check_smooths(terms)
    if not products:
        raise FormulaError("The formula has no terms. For a mean alone, write 'y ~ 1'.")
    if len(products) > limits.DESIGN_COLUMNS:
        raise FormulaError(
            f"The formula has {len(products):,} terms; the limit is {limits.DESIGN_COLUMNS:,}. "
            "Leave some out."
        )
    response = factor(responses[0][0])
    expressions.check_response(response)
    if any(response in term for term in terms):
        raise FormulaError(f"{ast.unparse(response)} is on both sides of the formula. Remove one.")
    return response, tuple(terms), ["1"] in products


def _split_by(code: str) -> list[str]:
    if not re.match(r"s\s*\(", code):
        return [code]
    return [*map(ast.unparse, split_by(ast.parse(code, mode="eval").body))]


def _varying(bar: Bar, formula_of: Callable[[str], Formula]) -> Iterator[Varying]:
    """One for each grouping: a/b stands for a and a:b."""
    if not re.search(r"[^\s0+-]", bar.slopes.replace("- 1", "").replace("-1", "")):
        raise FormulaError("Nothing varies in a group term. For an intercept, write (1 | g).")
    slopes, groupings = formula_of(bar.slopes), formula_of(bar.grouping).terms
    if any(map(is_smooth, slopes.factors)):
        raise FormulaError(
            "A group term cannot hold s(). For a curve in each level, write s(x, by=g)."
        )
    if not groupings:
        raise FormulaError("A group term needs a column after its bar, as in (1 | g).")
    for term in groupings:
        yield Varying(slopes, tuple(map(_grouping_column, term)), bar.correlated)


def _grouping_column(node: ast.expr) -> str:
    inner = expressions.operands(node)[0] if expressions.called(node) == "C" else node
    name = expressions.column_name(inner)
    if name is None or expressions.reading_of(inner) is not None:
        raise FormulaError(
            f"The grouping {ast.unparse(node)} must be a column as it is. Add its labels to the "
            "table, and name that column."
        )
    return name


def _uses(formula: Formula) -> Iterator[tuple[str, ast.expr]]:
    """Each mention of a column."""
    for factor in (formula.response, *formula.factors):
        for node in expressions.inside_out(factor):
            if (name := expressions.column_name(node)) is not None:
                yield name, node


def _check_further(formula: Formula) -> None:
    for name, further in formula.further:
        if further.absorbed:
            raise FormulaError(f"The formula of {name} cannot absorb a factor. Add it as C(g).")
        if further.varying:
            raise FormulaError(
                f"The formula of {name} cannot have a group term. Give each level a coefficient "
                f"with C({spelled(further.varying[0].by[0])}), or keep that term in the mean alone."
            )


def _check_readings(formula: Formula) -> None:
    first: dict[str, ast.expr] = {}
    for name, node in _uses(formula):
        if expressions.reading_of(first.setdefault(name, node)) != expressions.reading_of(node):
            raise FormulaError(
                f"Column {name!r} is read both as {ast.unparse(first[name])} and as "
                f"{ast.unparse(node)}. Use one of them throughout, or copy the column. After a "
                f"dot, take it out first: . - {spelled(name)}"
            )


def _check_size(text: str) -> None:
    if len(text) > limits.FORMULA_LENGTH:
        raise FormulaError(
            f"The formula has {len(text):,} characters; the limit is {limits.FORMULA_LENGTH:,}. "
            "Write 'y ~ .' for all other columns, or use from_arrays."
        )
    depth = 0
    for character in _WORDS.sub(lambda word: word["use"] or "", text):
        depth += (character in "([{") - (character in ")]}")
        if depth > limits.FORMULA_NESTING:
            raise FormulaError(
                f"The formula nests brackets more than {limits.FORMULA_NESTING} deep. Simplify it."
            )


def _mask(text: str, available: tuple[str, ...]) -> str:
    positions = {name: position for position, name in enumerate(available)}

    def placeholder(word: re.Match[str]) -> str:
        name = word["quoted"] or word["name"]
        if word["text"]:
            return repr(ast.literal_eval(word["text"]).encode().hex())
        if word["kept"]:
            return word[0]
        if word["use"]:
            if _PLACEHOLDER.search(name):
                raise FormulaError(f"No function takes an argument {name!r}.")
            return word[0]
        if name in positions:
            return f"_column{positions[name]}_"
        if name in CONSTANTS:
            return name
        if name in ("TRUE", "FALSE"):
            raise unknown_column(name, available, f" For the constant, write {name.title()}.")
        if name in _LOGIC:
            raise unknown_column(name, available, f" For logic, write {_LOGIC[name]}.")
        spaced = [other for other in available if name in other and other in text]
        longest = max(spaced, key=len, default=None)
        hint = f" Put backticks around such a name: {spelled(longest)}." if longest else ""
        raise unknown_column(name, available, hint)

    return _WORDS.sub(placeholder, text)


def _as_typed(masked: str, available: tuple[str, ...]) -> str:
    text = re.sub(r"'((?:[0-9a-f]{2})+)'", lambda m: repr(bytes.fromhex(m[1]).decode()), masked)
    return _PLACEHOLDER.sub(lambda m: spelled(available[int(m[1])]), text)


def _unmask(code: str, available: tuple[str, ...]) -> ast.expr:
    node = ast.parse(code.strip(), mode="eval").body
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and (match := _PLACEHOLDER.fullmatch(part.id)):
            name = available[int(match[1])]
            part.id = name if is_plain(name) else f"`{name}`"
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            part.value = bytes.fromhex(part.value).decode()
        elif isinstance(part, ast.Name) and part.id not in expressions.NAMES:
            raise unknown_column(part.id, available)
    expressions.check_factor(node)
    return node


def _count_products(tree: Any, others: int, available: tuple[str, ...]) -> None:
    """Bound the work of multiplying out the terms, before doing it."""
    sizes: dict[int, float] = {}
    work = 0.0
    for node in reversed(list(_operators(tree))):
        symbol = node.operator.symbol
        parts = [sizes.get(id(part), 1) for part in node.args]
        if symbol in ("**", "^"):
            if parts[0] == 1:
                base, exponent = (_as_typed(str(part), available) for part in node.args)
                raise FormulaError(
                    f"In a formula {symbol} builds interactions, so {base}{symbol}{exponent} would "
                    f"mean {base} alone. For a power, write I({base}**{exponent})."
                )
            power = int(node.args[1].token)
            size = parts[0] ** min(power, 20)
        elif symbol == "*":
            size = math.prod(parts) + sum(parts)
        elif symbol == ":":
            size = math.prod(parts)
        else:
            size = others if symbol == "." else sum(parts)
        sizes[id(node)] = size
        work += size if symbol in ("**", "^", "*", ":", ".") else 0
        if work > limits.FORMULA_PRODUCTS:
            raise FormulaError(
                f"The formula multiplies out to more than {limits.FORMULA_PRODUCTS:,} terms. "
                "List the interactions that you need."
            )


def _operators(tree: Any) -> Iterator[ASTNode]:
    """Walk from the root without recursion: a long sum is a deep tree."""
    stack = [tree]
    while stack:
        if isinstance(node := stack.pop(), ASTNode):
            yield node
            stack.extend(node.args)
