"""What a formula may do with s(x)."""

import ast
from collections.abc import Collection, Sequence

from probreg.data.formula import expressions
from probreg.data.formula.expressions import called, label
from probreg.errors import FormulaError

Term = tuple[ast.expr, ...]


def is_smooth(factor: ast.expr) -> bool:
    return called(factor) == "s"


def split_by(node: ast.expr) -> list[ast.expr]:
    """s(x, by=g) is the product s(x):g."""
    if not (isinstance(node, ast.Call) and is_smooth(node)):
        return [node]
    if any(each.arg == "bs" for each in node.keywords):
        raise FormulaError(
            "s() is always a cubic regression spline, so leave out bs=. For bs='re' write (1 | g), "
            "and for a cycle cc(x, df=6)."
        )
    if len(node.args) > 1 and not isinstance(node.args[1], ast.Constant):
        first, second = map(label, node.args[:2])
        raise FormulaError(f"s() takes one column. Write s({first}) + s({second}).")
    by = [each.value for each in node.keywords if each.arg == "by"]
    return [ast.Call(node.func, node.args, [k for k in node.keywords if k.arg != "by"]), *by]


def smooth_first(term: Term) -> Term:
    """So that each curve's columns lie together."""
    return tuple(sorted(term, key=lambda factor: not is_smooth(factor)))


def without_levels(terms: Sequence[Term], groupings: Collection[str]) -> list[str]:
    """Warnings of curves by a factor that has no term of its own: each is centred, so all lie level."""
    own = {name for term in terms if not is_smooth(term[0]) for name in map(label, term)}
    return [
        f"Each curve of {':'.join(map(label, term))} is centred, so the model holds every level of "
        f"{label(by)} at the same average. Add + {label(by)} to the formula."
        for term in terms
        if is_smooth(term[0])
        for by in term[1:]
        if label(by) not in own and {*expressions.columns(by)}.isdisjoint(groupings)
    ]


def check_smooths(terms: list[Term]) -> None:
    """Each curve holds its own straight line, which nothing else may hold too."""
    lines = {frozenset(map(label, term)): term for term in terms if not is_smooth(term[0])}
    for term in (each for each in terms if is_smooth(each[0])):
        text = ":".join(map(label, term))
        if any(map(is_smooth, term[1:])):
            raise FormulaError(f"{text} multiplies two smooths. Add them instead, as s(a) + s(b).")
        x = label(expressions.operands(term[0])[0])
        for others in ([], [*map(label, term[1:])]):
            if (line := lines.get(frozenset([x, *others]))) is not None:
                raise FormulaError(
                    f"{text} holds a straight line in {x} already. Remove {':'.join(map(label, line))}."
                )
