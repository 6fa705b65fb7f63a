"""Where an average is right, but answers another question than its reader is likely to have."""

import ast
import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from probreg.data.columns.spelling import spelled
from probreg.data.design.derived_columns import DerivedColumn
from probreg.data.formula.columns import INTERCEPT
from probreg.data.formula.expressions import column_name, columns
from probreg.data.formula.parser import Formula, parse_expression
from probreg.errors import listing, warn
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.checks.rewriting import rewritten
from probreg.inference.effects.populations import Over, Rows
from probreg.rounding import number

_VISIBLE = 0.1  # a move, in widths of an interval


def few_cluster_notes(answer: Answer, used: Mapping[Any, str]) -> list[str]:
    """A table or a figure travels without the fit's warnings. `used` labels its coefficients."""
    few = {*answer.few_clusters} if isinstance(answer, PointAnswer) else set()
    if not (names := [label for name, label in used.items() if name in few - {INTERCEPT}]):
        return []
    return [
        f"Few effective clusters decide {listing(names, 4)}, so the uncertainty shown can be far "
        "too small."
    ]


def about_moving(answer: Answer, names: list[str]) -> None:
    if message := frozen_message(answer, names):
        warn(message)


def frozen_message(answer: Answer, names: list[str]) -> str | None:
    """If moving one of these columns would leave behind another that is computed from it."""
    derived = answer.source.derived_columns
    tied = {n: each for n, each in derived.items() if {*names} & {n, *each.sources}}
    if not tied:
        return None
    facts = " and ".join(f"{n!r} follows {each.expression[2:-1]}" for n, each in tied.items())
    return (
        f"In every row {facts}, but the model takes them as separate columns. Moving one while "
        "the others stay describes rows that cannot exist, so such an effect or mean misleads. "
        f'Fit "{_written_out(answer.encoding.formula, derived)}", in which they move together.'
    )


def _written_out(formula: Formula, derived: dict[str, DerivedColumn]) -> str:
    class Substitute(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            name = column_name(node) if isinstance(node, ast.expr) else None
            if name not in derived:
                return self.generic_visit(node)
            return self.visit(parse_expression(derived[name].expression, formula.available))

    def substituted(factor: ast.expr) -> str:
        return ast.unparse(Substitute().visit(copy.deepcopy(factor)))

    changed = [factor for factor in formula.factors if derived.keys() & {*columns(factor)}]
    return rewritten(formula, {factor: substituted(factor) for factor in changed})


def about_subgroups(rows: Rows, names: list[str]) -> None:
    """Without a product, a subgroup's effect is everyone's."""
    encoding, missing = rows.answer.encoding, list[tuple[str, str]]()
    sources = [used for part in rows.scale.parts(encoding) for used in part.sources]
    for name in names:
        together = {other for used in sources if name in used for other in used}
        for term in encoding.formula.varying:
            if name in term.slopes.predictors:
                together |= {*term.by}
        missing += [(name, other) for other in rows.by if other not in {name, *together}]
    if not missing:
        return
    (name, other), groupings = missing[0], encoding.formula.grouping_columns
    remedy = (
        f"For each subgroup's own effect and a test, use model.subgroups({name!r}, by={other!r})."
    )
    if other in groupings:
        remedy = (
            f"Give it a slope in that group term, as in (1 + {spelled(name)} | {spelled(other)})."
        )
    warn(
        f"The model has no product {listing(map(':'.join, missing), 4)}, so it assumes one "
        "effect for all the subgroups. Each row borrows the evidence of the others, and shows "
        f"nothing about its own. {remedy}"
    )


def about_ignored_groups(rows: Rows, over: Over, need: str) -> None:
    if over.new is None or (own := rows.in_own_groups(over)) is None:
        return
    ignored = rows.answer.encoding.pooled.keys() - own.answer.encoding.pooled.keys()
    warn(
        f"{need} averages over the population of groups, and so ignores the new rows' "
        f'{listing(sorted(ignored))}. Pass groups="own" for these very groups, as for a census; or '
        'groups="new" to keep this answer.'
    )


def about_population(default: pd.DataFrame, own: pd.DataFrame, is_new: bool) -> None:
    """Where the groups at hand give another conclusion; or, for new rows, another estimate."""
    null, ends = default.attrs["null"], ["estimate", "lower", "upper"]
    ours, theirs = default[ends].to_numpy(), own[ends].to_numpy()
    sides = [(each[:, 1] > null) * 1 - (each[:, 2] < null) for each in (ours, theirs)]
    moved = abs(ours - theirs) > _VISIBLE * (ours[:, 2:] - ours[:, 1:2])
    differs = ((sides[0] != sides[1]) & moved.any(axis=1)) | (is_new & moved[:, 0])
    if not differs.any():
        return
    row = int(np.argmax(differs))
    here, there = ("{} ({} to {})".format(*map(number, each[row])) for each in (ours, theirs))
    warn(
        f"The effect of {default.index[row]!r} depends on which groups are meant. It is {here} "
        f"over the population of groups, as given here, but {there} in the rows' own groups. Pass "
        'groups="own" for those, or groups="new" to keep this answer.'
    )
