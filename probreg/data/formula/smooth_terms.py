"""What a formula may do with s(x)."""

import ast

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
    by = [each.value for each in node.keywords if each.arg == "by"]
    return [ast.Call(node.func, node.args, [k for k in node.keywords if k.arg != "by"]), *by]


def smooth_first(term: Term) -> Term:
    """So that each curve's columns lie together."""
    return tuple(sorted(term, key=lambda factor: not is_smooth(factor)))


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
