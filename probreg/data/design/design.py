"""A Design: checked rows of numbers, and facts about them that are each found once."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.completions import Completions
from probreg.data.design.encoding import Encoding
from probreg.data.design.kinds import Limited
from probreg.data.design.options import usable_rows
from probreg.data.design.origin import Origin
from probreg.data.design.ranges import Ranges, ranges_of, widest
from probreg.errors import DataError
from probreg.model.families.base import Baseline, Likelihood, Observed
from probreg.model.layout import Layout, Parameters
from probreg.model.predictors import Predictors
from probreg.numerics.moments import Moments
from probreg.numerics.parts import InMemory, Parts, add
from probreg.numerics.rows import DESIGN_OF, Block, Rows
from probreg.numerics.sparse.survey import GroupSurvey
from probreg.numerics.triangles import stack, triangle

_FIRST_ROWS = 256


@dataclass(frozen=True)
class Totals:
    rows: int
    nobs: int  # rows, counting frequencies
    weight: float  # the sum of precisions or trials, counting frequencies
    trials: float  # counting frequencies, but not sampling weights
    y: float
    constant: float  # of the log-likelihood


class Censoring(NamedTuple):
    censored: int  # how many observations are
    follow_up: float  # the largest response


class DataMoments(NamedTuple):
    """With frequencies."""

    columns: Moments
    response: Moments  # of y minus the offset
    offset: Moments


@dataclass(frozen=True)
class Design:
    encoding: Encoding
    rows: Rows
    totals: Totals
    notes: tuple[str, ...]  # dropped rows and other warnings, shown with every fit
    table: Table | None  # every row as given; None on Dask
    used: Parts[Table]  # the rows that `rows` encodes
    first_rows: Block  # a few, on which shortcuts are checked
    surveyed_ranges: Ranges | None = None  # on Dask, where asking later would cost a pass
    origin: Origin | None = None

    @property
    def family(self) -> Likelihood:
        return self.encoding.family

    @property
    def layout(self) -> Layout:
        return self.encoding.layout

    @property
    def columns(self) -> list[str]:
        return self.encoding.columns.names

    @property
    def intercept(self) -> bool:
        return self.encoding.formula.intercept

    @functools.cached_property
    def has_expected_information(self) -> bool:
        """Whether the model is a GLM, whose classical errors hold its other parameters fixed."""
        if self.layout.further:
            return False
        values, first = self.layout.constrain(np.zeros(self.layout.size)), self.first_rows
        eta, parameters = Predictors(self.layout, values).at(first)
        return self.family.information(eta, first.weight, **parameters) is not None

    @property
    def has_group_sampler(self) -> bool:
        return self.family.has_group_sampler

    @functools.cached_property
    def moments(self) -> DataMoments:
        def of(block: Block) -> tuple[Moments, ...]:
            each = block.X, block.y - block.offset, block.offset
            return tuple(Moments.of(values, block.frequency) for values in each)

        return DataMoments(*self.rows.reduce(of))

    @functools.cached_property
    def fixed(self) -> "Design":
        """The same rows, without the group terms."""
        return (
            replace(self, encoding=self.encoding.without_groups()) if self.layout.groups else self
        )

    @functools.cached_property
    def straight(self) -> "Design":
        """The same rows without the curves' wiggles. Only what is left needs the data to settle it."""
        if not self.layout.curves:
            return self
        encoding = self.encoding.without_wiggles()
        kept = {
            name: np.isin(whole.columns.names, encoding.parts[name].columns.names)
            for name, whole in self.encoding.parts.items()
        }

        def narrowed(block: Block) -> Block:
            further = {
                DESIGN_OF + name: block.design_of(name)[:, kept[name]] for name in self.further
            }
            return Block(block.X[:, kept[None]], block.y, block.extras | further)

        rows, first = self.rows.map(narrowed), narrowed(self.first_rows)
        return replace(self, encoding=encoding, rows=rows, first_rows=first)

    @functools.cached_property
    def further(self) -> dict[str, "Design"]:
        """The same rows with each further formula's columns as their X, by parameter."""

        def of(name: str, encoding: Encoding) -> "Design":
            def own(block: Block) -> Block:
                extras = {
                    key: v for key, v in block.extras.items() if not key.startswith(DESIGN_OF)
                }
                return Block(block.design_of(name), block.y, extras)

            rows = self.rows.map(own)
            return replace(self, encoding=encoding, rows=rows, first_rows=own(self.first_rows))

        return {name: of(name, encoding) for name, encoding in self.encoding.further.items()}

    @functools.cached_property
    def triangle(self) -> Array:
        """R of the weighted columns beside a column of ones."""

        def part(block: Block) -> Array:
            columns = np.column_stack([block.X, np.ones(len(block))])
            return triangle(columns * np.sqrt(block.counted(block.weight))[:, None])

        return self.rows.reduce(part, stack)

    @functools.cached_property
    def constant_coef(self) -> Array:
        """The coefficients whose eta comes nearest to one in every row."""
        if self.intercept:
            return np.eye(1, len(self.columns))[0]
        units = self.moments.columns.unit(centred=False)
        return np.linalg.lstsq(self.triangle[:, :-1] / units, self.triangle[:, -1])[0] / units

    @functools.cached_property
    def group_survey(self) -> GroupSurvey:
        return GroupSurvey.of(self.layout.groups, self.rows)

    @property
    def has_off_centre_slopes(self) -> bool:
        return bool(self.layout.groups) and self.group_survey.is_off_centre

    @functools.cached_property
    def baseline(self) -> Baseline:
        def average(function: Callable[..., Any]) -> Any:
            total = self.rows.reduce(
                lambda b: function(b.y, b.offset, **b.known) @ b.frequency, size=65_536
            )
            return total / self.totals.nobs

        observed = Observed(
            centre=float(self.moments.response.mean),
            unit=float(self.moments.response.unit(self.intercept)),
            offset=float(self.moments.offset.mean),
            weight=self.totals.weight / self.totals.nobs,
            count=self.totals.nobs,
            average=average,
        )
        return self.family.baseline(observed)

    def baseline_point(self) -> Array:
        """The baseline, as a point for centred columns."""
        layout, coef = self.layout, np.zeros(self.layout.mean.stop)
        if self.intercept and not layout.used.start:
            coef[layout.intercepts[0]] = self.baseline.eta
        return self.point(coef, self.baseline.parameters)

    def point(self, coef: Array, parameters: Parameters) -> Array:
        """With these coefficients of the mean, and each parameter the same in every row."""
        further = [
            each.range.unconstrain(parameters[each.name]) * self.further[each.name].constant_coef
            for each in self.layout.parameters
            if each.name in self.further
        ]
        return self.layout.unconstrain(
            self.layout.join(np.concatenate([coef, *further]), parameters)
        )

    def usual_noise(self, values: Array) -> float:
        """The scale of the response around eta in an average row, if the family has one; else 1."""
        if not any(each.is_noise for each in self.layout.parameters):
            return self.baseline.noise
        means = {DESIGN_OF + name: each.moments.columns.mean for name, each in self.further.items()}
        average = Block(np.empty(0), np.empty(0), means)
        return float(self.layout.noise(Predictors(self.layout, values).parameters(average)))

    @functools.cached_property
    def censoring(self) -> Censoring | None:
        if not isinstance(self.encoding.kind, Limited):
            return None

        def of(block: Block) -> list[tuple[float, float]]:
            count = float(block.copies @ self.family.has_mass(block.y, **block.known))
            return [(count, block.y.max(initial=-np.inf))]

        counts, longest = zip(*self.rows.reduce(of, size=65_536))
        return Censoring(round(sum(counts)), float(max(longest)))

    @functools.cached_property
    def ranges(self) -> Ranges:
        if self.surveyed_ranges is not None:
            return self.surveyed_ranges
        return self.used.reduce(lambda table: ranges_of(self.encoding, table))

    @functools.cached_property
    def anchor(self) -> Array:
        """What to subtract from each column of each design to centre it; 0 without an intercept."""
        own = np.zeros(len(self.columns))
        if self.intercept:
            own = np.append(0.0, self.moments.columns.mean[1:])
        return np.concatenate([own, *(each.anchor for each in self.further.values())])

    def whole(self, need: str) -> tuple[Table, Block]:
        """The rows used, for work that cannot be done in passes."""
        if not isinstance(self.used, InMemory) or self.rows.whole is None:
            raise DataError(
                f"{need} needs the whole table in memory, and this one is on Dask. Build the model "
                "from table.compute(), or from a sample such as table.sample(frac=0.01).compute()."
            )
        return self.used.whole, self.rows.whole

    def some_rows(self, most: int) -> Table:
        """All the rows used, or about `most` of them, the same on every call."""
        share = most / self.totals.rows

        def pick(table: Table) -> Table:
            return table.keep(np.random.default_rng(len(table)).random(len(table)) < share)

        if isinstance(self.used, InMemory):
            return pick(self.used.whole)
        frame = pd.concat(self.used.reduce(lambda table: [pick(table).to_frame()]))
        return Table.of(frame, frame.columns)

    def completed(self, completions: Completions, number: int) -> "Design":
        """With another completion's values in the gaps."""
        assert self.table is not None
        table = InMemory(completions.table(self.table, number))
        return replace(assemble(self.encoding, table, self.notes), origin=self.origin)


def assemble(
    encoding: Encoding,
    tables: Parts[Table],
    notes: tuple[str, ...],
    used: Parts[Table] | None = None,
) -> Design:
    """Encode the rows with a finished encoding."""
    used = used or tables.map(lambda table: usable_rows(table, encoding.options))
    encoding.columns  # noqa: B018  (laid out here once, and not by each worker)

    def encode(table: Table) -> Block:
        return encoding.block(table, *encoding.options, response=True)

    family, rows = encoding.family, Rows(used.map(encode))
    if not isinstance(tables, InMemory) or not isinstance(used, InMemory) or rows.whole is None:

        def survey(table: Table) -> tuple[Any, ...]:
            block = encode(table)
            first = block[np.arange(min(len(block), _FIRST_ROWS))]
            return _totals(family, block), first, ranges_of(encoding, table)

        def merge(one: tuple[Any, ...], other: tuple[Any, ...]) -> tuple[Any, ...]:
            first = one[1].join(other[1])[:_FIRST_ROWS]
            return add(one[0], other[0]), first, widest(one[2], other[2])

        sums, first_rows, ranges = used.reduce(survey, merge)
        return Design(
            encoding, rows, _checked(encoding, sums), notes, None, used, first_rows, ranges
        )

    totals = _checked(encoding, rows.reduce(lambda block: _totals(family, block), size=65_536))
    if len(used.whole) < len(tables.whole):  # leaving rows out has copied the rest
        table = _own_copy(tables.whole, {})
    else:
        table = _own_copy(tables.whole, encoding.plain_columns(rows.whole.X))
        used = InMemory(table)
    return Design(encoding, rows, totals, notes, table, used, rows.whole[:_FIRST_ROWS])


def _totals(family: Likelihood, block: Block) -> tuple[Any, ...]:
    summed = block.weight, block.y, family.constant(block.y, block.weight)
    trials = block.copies @ block.weight if "trials" in block.extras else 0.0
    return (
        len(block),
        block.frequency.sum(),
        trials,
        *(block.counted(values).sum() for values in summed),
    )


def _checked(encoding: Encoding, sums: tuple[Any, ...]) -> Totals:
    rows, nobs, trials, weight, y, constant = sums
    if fault := encoding.family.check_totals(y, weight):
        raise DataError(f"The response {encoding.response!r} {fault}")
    return Totals(rows, round(nobs), float(weight), float(trials), float(y), float(constant))


def _own_copy(table: Table, held: dict[str, Array]) -> Table:
    """A table that later edits to the user's cannot reach. `held` are copies made already."""
    columns = {}
    for name, column in table.columns.items():
        if name in held and column.values.dtype == np.float64:
            columns[name] = replace(column, values=held[name])
        else:
            columns[name] = replace(column, values=column.values.copy())
    return replace(table, columns=columns, index=table.index.copy(deep=True))
