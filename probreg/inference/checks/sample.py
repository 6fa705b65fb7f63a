"""The observations that the checks look at: all of them, or a sample and the most extreme."""

import ast
import functools
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.levels import level_numbers
from probreg.data.columns.table import Label, Table
from probreg.data.design.design import Design
from probreg.data.formula import expressions
from probreg.data.formula.expressions import called, column_name, label
from probreg.data.formula.transforms import TRANSFORMS
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.checks.intercepts import Intercepts, of_groupings
from probreg.inference.checks.statistics.influence import standard_errors
from probreg.inference.checks.statistics.residuals import Residuals, orthonormal, pulls, steady_rng
from probreg.inference.effects.changes import levels_of
from probreg.model.predictors import Predictors
from probreg.numerics.rows import Block, Rows

MOST_ROWS = 10_000
_EXTREMES = 25  # of each kind


@dataclass(frozen=True)
class Sample:
    answer: Answer
    design: Design
    table: Table  # a row for each observation; those picked at random come first
    block: Block
    rows: Residuals
    at_random: int
    frame: Array  # takes the coefficients of the rows' basis to those of the centred design
    intercepts: tuple[Intercepts, ...]

    @property
    def is_whole(self) -> bool:
        return self.at_random == self.design.totals.nobs

    @property
    def coef(self) -> Array:
        return self.answer.layout.split(self.answer.uncertainty.values)[0]

    @property
    def is_of_labels(self) -> bool:
        """Whether each response is one of a few labels, whose probabilities fix its variance."""
        family = self.answer.family
        return family.has_levels or (family.has_event and bool(np.all(self.rows.weight == 1)))

    @property
    def has_sandwich(self) -> bool:
        return isinstance(self.answer, PointAnswer) and self.answer.errors is not None

    @functools.cached_property
    def axes(self) -> dict[str, ast.expr]:
        """What a curve may run along: each number, as the terms take it."""
        encoding, inner = self.answer.encoding, dict[tuple[str, ...], dict[str, ast.expr]]()
        for factor in encoding.formula.factors:
            if factor not in encoding.levelled:
                node = expressions.operands(factor)[0] if called(factor) in TRANSFORMS else factor
                inner.setdefault(tuple(expressions.columns(node)), {})[label(node)] = node
        found: dict[str, ast.expr] = {}
        for names, nodes in inner.items():
            if any(levels_of(encoding, self.table, name) for name in names):
                continue
            if len(names) == 1:
                first, *others = nodes.values()
                found[names[0]] = _bare(first) if others else first
            else:
                found |= nodes
        return found

    @functools.cached_property
    def numbers(self) -> dict[str, Array]:
        state = self.answer.encoding.state
        return {n: expressions.evaluate(node, self.table, state) for n, node in self.axes.items()}

    @functools.cached_property
    def levels(self) -> dict[str, list[Label]]:
        encoding = self.answer.encoding
        found = {n: levels_of(encoding, self.table, n) for n in encoding.formula.predictors}
        return {name: levels for name, levels in found.items() if levels}

    @functools.cached_property
    def factors(self) -> dict[str, Array]:
        return {name: level_numbers(self.table, name, each) for name, each in self.levels.items()}

    @functools.cached_property
    def sources(self) -> list[set[str]]:
        return self.answer.encoding.sources

    @functools.cached_property
    def inflation(self) -> Array:
        """For each design column, how much groups or time add to its coefficient's variance."""
        layout, found = self.answer.layout, np.ones(len(self.sources))
        if self.has_sandwich or layout.effect_count:
            own = self.answer.uncertainty.se[layout.mean].reshape(len(layout.of_mean), -1)
            apart = standard_errors(self.rows, self.frame, self.has_sandwich)[:, layout.used]
            found[layout.used] = np.fmax((own / apart).max(axis=0) ** 2, 1.0)
        return found

    def inflation_along(self, name: str) -> float:
        """For a number's axis, or a factor."""
        if not self.has_sandwich:  # group effects are in eta, which leaves the rows independent
            return 1.0
        names = set(expressions.columns(self.axes[name])) if name in self.axes else {name}
        own = [each for each, used in zip(self.inflation, self.sources) if used & names]
        return max(own, default=1.0)


def _bare(node: ast.expr) -> ast.expr:
    """The one column of an expression, with any call that reads it."""
    mentions = [each for each in expressions.inside_out(node) if column_name(each) is not None]
    return max(mentions, key=lambda each: len(ast.unparse(each)))


def sample_of(answer: Answer, design: Design) -> Sample:
    encoding, layout = answer.encoding, answer.layout
    drawn = answer.uncertainty.drawn()
    table, copies = _at_random(design)
    extreme = np.empty(0, dtype=int)
    if design.table is not None and len(table) < design.totals.rows:
        # One wild row among a million can still decide the answer, and a sample would miss it.
        whole, block = design.whole("check()")
        extreme = _extremes(design, block, drawn)
        picked = np.repeat(np.searchsorted(whole.positions, table.positions), copies)
        table = whole.take(np.append(picked[~np.isin(picked, extreme)], extreme))
    else:
        table = table.take(np.repeat(np.arange(len(table)), copies))
    block = encoding.block(table, *encoding.options, response=True)
    count = len(table) - len(extreme)
    counts = np.append(np.zeros(count), block.copies[count:])
    counts[:count] = (design.totals.nobs - counts.sum()) / count
    basis, frame = orthonormal(block.X, design.intercept)
    rows = Residuals(
        family=answer.family,
        y=block.y,
        weight=np.array(block.weight),
        eta=drawn.eta(block),
        parameters=drawn.parameters(block),
        by_row=(*layout.designs, *block.known),
        basis=basis,
        counts=counts * block.extras.get("weights", 1.0),
    )
    return Sample(
        answer=answer,
        design=design,
        table=table,
        block=block,
        # A draw of the effects moves the best fit, and so does a curve's prior.
        rows=rows.refitted() if layout.effect_count or layout.curves else rows,
        at_random=count,
        frame=frame,
        intercepts=tuple(of_groupings(answer, block, drawn.effects)),
    )


def _at_random(design: Design) -> tuple[Table, Array]:
    """Some rows, and how many of the observations that each stands for are taken."""
    table, name = design.some_rows(MOST_ROWS), design.encoding.options.get("frequencies")
    if name is None:
        return table, np.ones(len(table), dtype=int)
    copies = table.numbers(name).astype(np.int64)
    return table, steady_rng(1).binomial(copies, min(MOST_ROWS / copies.sum(dtype=float), 1))


def _extremes(design: Design, block: Block, drawn: Predictors) -> Array:
    """The rows that are farthest from the centre, and those that pull hardest."""
    moments = design.moments.columns
    precision = np.where(moments.sd() > 0, moments.sd(), np.inf) ** -2.0

    def measures(part: Block) -> list[Array]:
        remoteness = 1 + np.square(part.X - moments.mean) @ precision
        eta, parameters = drawn.at(part)
        slopes = pulls(design.family, part.y, eta, part.weight, parameters)[0]
        return [np.array([remoteness, remoteness * np.sum(slopes**2, axis=0)])]

    each = np.hstack(Rows.of(block).reduce(measures))
    return np.unique(np.argpartition(-each, _EXTREMES)[:, :_EXTREMES])
