"""One variable's effect within subgroups, from a refit with each product in turn."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from probreg.bayes.default_priors import check_priors
from probreg.classical import irls
from probreg.classical.edges import Edges
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Label, Table
from probreg.data.design.build import build_design, checked_request
from probreg.data.design.design import Design, assemble
from probreg.data.design.origin import lost
from probreg.data.formula.expressions import columns
from probreg.errors import CollinearityError, DataError, OptionError, SeparationError, listing, warn
from probreg.inference import contrasts, hypotheses
from probreg.inference.checks.rewriting import rewritten
from probreg.inference.effects import averages, changes
from probreg.inference.effects.populations import Over
from probreg.inference.effects.tables import Effects, Shown
from probreg.inference.source import Source
from probreg.methods.by_name import Method, method_named
from probreg.methods.problem import Problem
from probreg.methods.robust import Errors
from probreg.numerics.parts import InMemory

_MOST_VALUES = 30  # of a column of numbers, to be taken as subgroups
_NEED_AN_MLE = "ols", "irls", "reml", "mle"
_STEPS_TO_A_LIMIT = 60


@dataclass(frozen=True, kw_only=True)
class Request:
    variable: str
    method: str | None
    scale: str
    level: float
    errors: Errors
    seed: int


def subgroups(problem: Problem, by: Any, request: Request) -> pd.DataFrame:
    design, names = problem.design, contrasts.as_texts(by, "sex")
    design.whole("subgroups()")
    problem.refuse_imputed(
        "subgroups()",
        "each product needs imputations of its own. Write it in the formula, and use effects(by=).",
    )
    usual = Source.of(design).usual_changes or {}
    if not isinstance(request.variable, str):
        raise OptionError("subgroups() takes one column, such as the treatment's, and then by=.")
    changes.check_variable(request.variable, usual)
    # The ends of the whole table, so that every subgroup compares the same values.
    asked: Any = [request.variable]
    if request.scale != "slope" and len(usual[request.variable]) == 2:
        asked = {request.variable: tuple(usual[request.variable])}
    tables = [_Split.of(problem, name, request).table(asked) for name in dict.fromkeys(names)]
    attrs = tables[0].attrs | {"variable": request.variable}
    attrs["notes"] = [
        *dict.fromkeys(note for each in tables for note in each.attrs["notes"]),
        "Each set of subgroups comes from a refit with its product, which p for interaction tests "
        "on the scale of the linear predictor.",
    ]
    table = pd.concat(tables)
    if table.estimate.isna().any():
        attrs["notes"].append(
            "A blank subgroup has no estimate: one of the values compared has no rows there, or "
            "only one outcome."
        )
    table.attrs = attrs
    return table


@dataclass(frozen=True)
class _Split:
    """The subgroups of one column."""

    problem: Problem
    by: str
    request: Request
    frame: pd.DataFrame
    without: str  # the formula without the product, and with it
    with_product: str

    @classmethod
    def of(cls, problem: Problem, by: str, request: Request) -> "_Split":
        design, variable = problem.design, request.variable
        formula, table = design.encoding.formula, design.table
        assert table is not None
        if by in (variable, *formula.outcomes):
            raise OptionError(f"{by!r} cannot split its own effect. Name another column in by=.")
        if by in formula.grouping_columns:
            raise OptionError(
                f"{by!r} has a group term. Write (1 + {spelled(variable)} | {spelled(by)}), and "
                f"use effects({variable!r}, by={by!r})."
            )
        if design.origin is None and by not in table.columns:
            raise lost([by], "Build the model from its table again.")
        frame = table.to_frame() if design.origin is None else design.origin.frame
        factor = _as_factor(design, Table.of(frame, [by]), by)

        def uses(term: tuple[ast.expr, ...]) -> set[str]:
            return {name for each in term for name in columns(each)}

        own = [":".join(map(ast.unparse, t)) for t in formula.terms if uses(t) == {variable}]
        if not own:
            raise OptionError(f"{variable!r} has no term of its own. Add it to the formula.")
        kept = [t for t in formula.terms if uses(t) != {by}]
        apart = [t for t in kept if not {variable, by} <= uses(t)]
        more = [t for t in kept if uses(t) != {variable, by}]
        products = " + ".join([factor, *(f"{term}:{factor}" for term in own)])
        return cls(
            problem=problem,
            by=by,
            request=request,
            frame=frame,
            without=rewritten(replace(formula, terms=tuple(apart)), added=factor),
            with_product=rewritten(replace(formula, terms=tuple(more)), added=products),
        )

    def _design(self, text: str, left_out: list[Table] | None = None) -> Design:
        encoding, is_kept = self.problem.design.encoding, np.ones(len(self.frame), dtype=bool)
        for rows in left_out or []:
            is_kept[rows.positions] = False
        event = encoding.classes and encoding.classes.event
        levels = list(encoding.family.levels) or None
        frame = self.frame[is_kept]
        return build_design(
            checked_request(encoding.family, text, frame, encoding.options, event, levels)
        )

    def _problem(self, design: Design) -> Problem:
        return Problem(design, check_priors(self.problem.stated, design))

    def _method(self, name: str | None) -> Method:
        name = name or self.problem.classical_method or "mle"
        return method_named(name, self.request.seed, self.request.errors)

    def table(self, asked: Any) -> pd.DataFrame:
        by, request, whole = self.by, self.request, self._design(self.with_product)
        parts = averages.subgroups(whole.whole("subgroups()")[0], [by])
        levels = {next(iter(about.values())): rows for about, rows in parts}
        faults = dict(self._faults(whole, levels))
        blank = list(faults) if request.method in (None, *_NEED_AN_MLE) else []
        if len(levels) - len(blank) < 2:
            raise DataError(f"{self._no_estimate(blank)}, which leaves nothing to compare.")
        design = self._design(self.with_product, [levels[v] for v in blank]) if blank else whole
        answer = self._method(request.method)(self._problem(design))
        for note in answer.warnings:
            if note not in self.problem.design.notes:
                warn(f"With {by!r}: {note}")
        if blank:
            warn(
                f"{self._no_estimate(blank)}, so it is left blank. Merge levels, or pass "
                "method='posterior'."
            )
        found = Effects(variables=asked, scale=request.scale).table(
            answer, Over(by=by), Shown(level=request.level)
        )
        heading = f"`{by}`" if by in averages.TAKEN else by
        counts = {value: _count(whole, rows) for value, rows in levels.items()}
        table = found.set_index(heading).rename_axis("subgroup").reset_index()
        table = pd.DataFrame({"subgroup": [*counts], "n": [*counts.values()]}).merge(table, "left")
        table = table.assign(by=by, p_interaction=self._p_value(levels, faults))
        table = table.set_index(["by", "subgroup"])
        table.attrs = found.attrs
        return table

    def _no_estimate(self, levels: list[Label]) -> str:
        return (
            f"Where {self.by!r} is {listing(levels)}, some value of {self.request.variable!r} has "
            "no rows or only one outcome. The effect there has no estimate from the data alone"
        )

    def _faults(self, whole: Design, levels: dict[Label, Table]) -> Iterator[tuple[Label, type]]:
        """The levels in which the variable alone is collinear, or separates the outcomes."""
        formula, variable = whole.encoding.formula, self.request.variable
        own = tuple(t for t in formula.terms if all(columns(f) == [variable] for f in t))
        alone = self._design(
            rewritten(replace(formula, terms=own, varying=(), further=(), intercept=True))
        )
        for value, rows in levels.items():
            try:
                problem = Problem(assemble(alone.encoding, InMemory(rows), ()), self.problem.stated)
                problem.require_full_rank(problem.factor[:, :-1])
                if problem.separated is not None:
                    yield value, SeparationError
            except CollinearityError:
                yield value, CollinearityError
            except DataError:  # every response is the same
                is_full = np.linalg.matrix_rank(alone.encoding.matrix(rows)) == len(alone.columns)
                yield value, SeparationError if is_full else CollinearityError

    def _p_value(self, levels: dict[Label, Table], faults: dict[Label, type]) -> float:
        """From the data alone, as `pr.anova` gives it."""
        empty = [levels[value] for value, fault in faults.items() if fault is CollinearityError]
        if len(levels) - len(empty) < 2:
            return np.nan
        small, big = (self._design(text, empty) for text in (self.without, self.with_product))
        if SeparationError not in faults.values():
            fits = [self._method(None)(self._problem(design)) for design in (small, big)]
            return float(hypotheses.nested(fits).p_value.iloc[0])
        if big.layout.groups or self.request.errors != Errors():
            return np.nan
        gain = _highest(big) - _highest(small)
        return float(chdtrc(big.layout.size - small.layout.size, 2 * max(gain, 0.0)))


def _as_factor(design: Design, table: Table, by: str) -> str:
    """The column as a factor of a formula, spelled as the model has it if it does."""
    column = table.keep(table.complete([by])).columns[by]
    for factor in design.encoding.levelled:
        if columns(factor) == [by]:
            return ast.unparse(factor)
    count = len(np.unique(column.values))
    if column.labels is None and count > _MOST_VALUES:
        raise OptionError(
            f"by={by!r} holds {count:,} different numbers. Group them in a column of labels, or "
            f"add the product to the formula and use effects()."
        )
    is_plain = column.labels is None and count == 2 and by in design.encoding.formula.predictors
    return spelled(by) if is_plain else f"C({spelled(by)})"


def _count(design: Design, rows: Table) -> int:
    people = design.encoding.people(rows)
    return len(rows) if people is None else round(people.sum())


def _highest(design: Design) -> float:
    """Under separation the likelihood has no peak, but it has a limit, which its ratio needs."""
    start = irls.first_guess(design, irls.factorise(design.rows, design.family))
    search = irls.Search(design, Edges.of(design))
    return search.climb(design.rows, *start, steps=_STEPS_TO_A_LIMIT).value
