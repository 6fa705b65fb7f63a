"""From a formula and a table to a Design: checked rows of numbers, and facts about them."""

import functools
import itertools
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.design import numerals
from probreg.design.encoding import Encoding, option_values
from probreg.design.learning import learn_encoding
from probreg.design.ranges import Ranges, ranges_of, widest
from probreg.design.response import is_two_valued
from probreg.design.rows import Block, Rows
from probreg.errors import DataError, FormulaError, OptionError, check_choice, warn
from probreg.families import LINEAR, LOGISTIC, Family
from probreg.formula.expressions import called, evaluate_labels, inside_out
from probreg.formula.parser import Formula, parse
from probreg.formula.transforms import TRANSFORMS
from probreg.tables.levels import Tally
from probreg.tables.moments import Moments
from probreg.tables.parts import InMemory, Parts, add, is_dask
from probreg.tables.table import Table, as_frame, column_names, unknown_column


@dataclass(frozen=True)
class Totals:
    rows: int
    nobs: int  # rows, counting frequencies
    weight: float  # the sum of precisions or trials, counting frequencies
    y: float
    constant: float  # of the log-likelihood
    saturated: float  # the kernel of a perfect fit


@dataclass(frozen=True)
class Design:
    encoding: Encoding
    rows: Rows
    totals: Totals
    notes: tuple[str, ...]  # dropped rows and other warnings, shown with every fit
    table: Table | None  # every row as given; None on Dask
    used: Parts[Table]  # the rows that `rows` encodes
    surveyed_ranges: Ranges | None = None  # on Dask, where asking later would cost a pass

    @property
    def family(self) -> Family:
        return self.encoding.family

    @property
    def names(self) -> list[str]:
        return self.encoding.names

    @property
    def intercept(self) -> bool:
        return self.encoding.formula.intercept

    @functools.cached_property
    def moments(self) -> tuple[Moments, ...]:
        """Of the design columns, of y minus the offset, and of the offset; with frequencies."""
        return self.rows.reduce(
            lambda b: tuple(Moments.of(v, b.frequency) for v in (b.X, b.y - b.offset, b.offset))
        )

    @functools.cached_property
    def ranges(self) -> Ranges:
        if self.surveyed_ranges is not None:
            return self.surveyed_ranges
        return self.used.reduce(lambda table: ranges_of(self.encoding, table))

    @property
    def anchor(self) -> Any:
        """What to subtract from each column to centre it; nothing without an intercept."""
        anchor = self.moments[0].mean * self.intercept
        anchor[0] = 0.0
        return anchor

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


def build_design(
    family: Family,
    text: str,
    data: Any,
    options: dict[str, Any],
    event: Any = None,
    missing: str = "drop",
) -> Design:
    check_choice("missing", missing, ("drop", "raise"))
    if not isinstance(text, str):
        raise FormulaError(
            f"The formula must be text such as 'y ~ x', not {type(text).__name__}. "
            "It comes first, and the table second."
        )
    frame = data if is_dask(data) else as_frame(data)
    available = column_names(frame)
    options = _named_options(options, event, available)
    formula = parse(text, tuple(available), tuple(options.values()))
    names = list(dict.fromkeys([*formula.outcomes, *formula.predictors, *options.values()]))

    tables = _frames(frame, names).map(lambda part: Table.of(part, names, formula.readings))
    tables, (given, incomplete, kept, gaps, text_columns) = _surveyed(
        formula, tables, options, missing
    )
    dropped = ", ".join(f"{name!r} in {gaps[name]:,}" for name in names if gaps[name])
    if kept == 0:
        cause = f"values are missing from {dropped} of {given:,} rows" if dropped else ""
        cause = cause or (f"all weights in {[*options.values()]} are 0" if given else "it is empty")
        raise DataError(f"The table has no rows to fit {formula.outcomes[0]!r} with: {cause}.")
    used = tables.map(lambda table: usable_rows(table, options))
    encoding, notes = learn_encoding(
        family, formula, options, event, used, set(text_columns), tables
    )
    if incomplete:
        notes.insert(0, f"Dropped {incomplete:,} of {given:,} rows with missing values: {dropped}.")
    return assemble(encoding, tables, tuple(notes), used)


def guess_family(text: str, data: Any) -> Family:
    """Logistic if the response takes two values, and linear otherwise."""
    formula = parse(text, tuple(column_names(data)))
    if any(called(node) in TRANSFORMS for node in inside_out(formula.response)):
        return LINEAR

    def tally(table: Table) -> Tally:
        return Tally.of(evaluate_labels(formula.response, usable_rows(table, {}), {}))

    names = formula.outcomes
    tables = _frames(data, names).map(lambda part: Table.of(part, names, formula.readings))
    tables, _ = _surveyed(formula, tables, {}, "drop")
    return LOGISTIC if is_two_valued(tables.reduce(tally)) else LINEAR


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

    rows, ranges = Rows(used.map(encode)), None
    if rows.whole is not None:
        summed = rows.reduce(lambda block: _totals(encoding.family, block), size=65_536)
    else:
        summed, ranges = used.reduce(
            lambda table: (_totals(encoding.family, encode(table)), ranges_of(encoding, table)),
            lambda one, other: (add(one[0], other[0]), widest(one[1], other[1])),
        )
    count, nobs, *sums = summed
    totals = Totals(count, round(nobs), *map(float, sums))
    if not encoding.family.has_sigma and totals.y in (0, totals.weight):
        raise DataError(
            f"The response {encoding.response!r} has one class only: "
            f"{'every' if totals.y else 'no'} trial is a success. A logistic model needs both."
        )
    if not isinstance(tables, InMemory) or not isinstance(used, InMemory) or rows.whole is None:
        return Design(encoding, rows, totals, notes, None, used, ranges)
    if len(used.whole) < len(tables.whole):  # leaving rows out has copied the rest
        return Design(encoding, rows, totals, notes, _own_copy(tables.whole, {}), used)
    table = _own_copy(tables.whole, encoding.plain_columns(rows.whole.X))
    return Design(encoding, rows, totals, notes, table, InMemory(table))


def _own_copy(table: Table, held: dict[str, Array]) -> Table:
    """A table that later edits to the user's cannot reach. `held` are copies made already."""
    columns = {}
    for name, column in table.columns.items():
        if name in held and column.values.dtype == np.float64:
            columns[name] = replace(column, values=held[name])
        else:
            columns[name] = replace(column, values=column.values.copy())
    return replace(table, columns=columns, index=table.index.copy(deep=True))


def usable_rows(table: Table, options: dict[str, str]) -> Table:
    """Complete rows, without those of zero weight, which say nothing."""
    table = table.keep(table.complete(table.columns))
    for option, name in options.items():
        if option != "offset" and name in table.columns:
            table = table.keep(option_values(table, option, name) > 0)
    return table


def design_from_arrays(
    family: Family, X: Any, y: Any, intercept: bool, arrays: dict[str, Any], **settings: Any
) -> Design:
    _check_same_order({"X": X, "y": y, **arrays})
    if not hasattr(X, "columns"):
        X = np.asanyarray(X)  # keeps a mask
        if X.ndim not in (1, 2):
            raise DataError(f"X has shape {X.shape}. Give one row for each observation.")
        X = {f"x{i}": column for i, column in enumerate(np.atleast_2d(X.T))}
    frame = as_frame(X).copy(deep=False)
    columns = {}
    for role, values in {"y": y, **arrays}.items():
        if values is None:
            if role == "y":
                raise DataError("y is None. Give one response for each row of X.")
            continue
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        values = getattr(values, "array", values)
        values = np.ravel(values) if np.shape(values)[1:] == (1,) else values
        if np.shape(values) != (len(frame),):
            raise DataError(
                f"{role} has shape {np.shape(values)}, and X has {len(frame):,} rows. "
                "Give an array with one value for each row."
            )
        columns[role] = role
        while columns[role] in frame.columns:
            columns[role] += "_"
        frame[columns[role]] = values
    text = f"{columns.pop('y')} ~ {'' if intercept else '0 + '}."
    design = build_design(family, text, frame, columns, **settings)
    return replace(design, encoding=replace(design.encoding, positional=True))


def _check_same_order(arrays: dict[str, Any]) -> None:
    """Rows are matched by position, so labels that pair them otherwise are a mistake."""
    indexes = {
        role: values.index
        for role, values in arrays.items()
        if isinstance(values, pd.Series | pd.DataFrame)
    }
    for (first, one), (role, other) in itertools.combinations(indexes.items(), 2):
        if len(one) != len(other) or one.equals(other):
            continue
        if set(one) == set(other):
            raise DataError(
                f"{role} has the index labels of {first} in another order, and rows are matched by "
                f"position. Pass {role}.loc[{first}.index], or {role}.to_numpy() if the order is "
                "right."
            )
        # A fresh 0, 1, 2, ... beside the labels of a filtered table shares some by accident.
        renumbered = any(index.equals(pd.RangeIndex(len(index))) for index in (one, other))
        if not renumbered and not set(one).isdisjoint(other):
            warn(
                f"{role} and {first} have index labels that only partly match, and rows are matched "
                f"by position. If that is meant, as for a lag, pass {role}.to_numpy()."
            )


def _named_options(options: dict[str, Any], event: Any, available: list[str]) -> dict[str, str]:
    options = {option: name for option, name in options.items() if name is not None}
    for option, name in options.items():
        if not isinstance(name, str):
            raise OptionError(
                f"{option}= must name a column, not be a {type(name).__name__}. "
                "Add the values to the table, or use from_arrays."
            )
        if name not in available:
            raise unknown_column(name, available, f" It was given as {option}=.")
    if event is not None and "trials" in options:
        raise OptionError("With trials= the response counts successes, so leave out event=.")
    if not isinstance(event, str | int | float | np.generic | None):
        raise OptionError(f"event={event!r} must be one label of the response.")
    return options


def _frames(frame: Any, names: list[str]) -> Parts[Any]:
    if not is_dask(frame):
        return InMemory(frame)
    from probreg.tables.dask_parts import OnDask

    wanted = [name for name in frame.columns if str(name) in names]
    return OnDask(tuple(frame[wanted].to_delayed()))


def _surveyed(
    formula: Formula, tables: Parts[Table], options: dict[str, str], missing: str
) -> tuple[Parts[Table], tuple[Any, ...]]:
    """The tables with their numerals cleaned, and what `_survey` finds in them."""

    def first_look(table: Table) -> tuple[Any, ...]:
        contents = numerals.contents(table)
        # Weights that hold codes cannot be checked until they are cleaned.
        ready = {role: name for role, name in options.items() if not contents[name, "code"]}
        return *_survey(table, ready, missing), contents

    *survey, contents = tables.reduce(first_look)
    # Whether a code is among numbers depends on the whole column, and not on one partition.
    names, labelled = numerals.to_clean(formula, set(survey[-1]), contents)
    if not names:
        return tables, tuple(survey)
    cleaned = tables.map(lambda table: numerals.clean(table, names, labelled))
    return cleaned, cleaned.reduce(lambda table: _survey(table, options, missing))


def _survey(table: Table, options: dict[str, str], missing: str) -> tuple[Any, ...]:
    gaps = Counter({name: int(np.count_nonzero(c.missing)) for name, c in table.columns.items()})
    if missing == "raise" and +gaps:
        name = next(iter(+gaps))
        raise DataError(
            f"Column {name!r} is missing in {gaps[name]:,} row(s), first in "
            f"{table.row(int(table.columns[name].missing.argmax()))}. Fill them in, or pass "
            "missing='drop'."
        )
    text_columns = [name for name, column in table.columns.items() if column.labels is not None]
    incomplete = len(table) - int(np.count_nonzero(table.complete(+gaps)))
    weighted = set(options) - {"offset"}
    kept = len(usable_rows(table, options)) if weighted else len(table) - incomplete
    return len(table), incomplete, kept, gaps, text_columns


def _totals(family: Family, block: Block) -> tuple[Any, ...]:
    y, weight = block.y, block.weight
    summed = (1.0, weight, y, family.constant(y, weight), family.saturated(y, weight))
    return len(block), *((block.frequency * values).sum() for values in summed)
