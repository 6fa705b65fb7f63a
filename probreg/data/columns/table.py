"""Any table that users bring, as plain columns of numbers or of labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.io.stata import StataMissingValue

from probreg.arrays import Array
from probreg.data.columns.advice import advise, reading_remedy
from probreg.data.columns.readings import Days, Reading, in_days, is_duration, is_missing_code
from probreg.data.columns.spelling import spelled
from probreg.errors import DataError, UnknownColumnError, listing, suggestion
from probreg.numerics.parts import is_dask

Label = str | int | float | bool
_MOST_ADVISED_ON = 5000  # distinct labels


@dataclass(frozen=True)
class Column:
    values: Array  # numbers, or positions in `labels`
    missing: Array
    labels: list[Label] | None = None
    declared: bool = False  # the user made it categorical, and chose the order of its labels
    ordered: bool = False  # and said that this order means something
    is_dates: bool = False  # its numbers are days since 1970, and no durations

    def labelled(self) -> "Column":
        """This column with its numbers, if it has any, taken as labels."""
        if self.labels is not None:
            return self
        codes, distinct = pd.factorize(self.values)
        return Column(codes, self.missing, distinct.tolist())

    def counts(self, most: int | None = None) -> dict[Label, int]:
        """How often each label occurs, without those that never do; or the first `most`."""
        column = self.labelled()
        counts = np.bincount(column.values[~column.missing])
        return {(column.labels or [])[i]: int(counts[i]) for i in np.flatnonzero(counts)[:most]}

    def item(self, position: int) -> Any:
        value = self.values[position].item()
        return value if self.labels is None else self.labels[value]


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    index: pd.Index
    positions: Array  # of these rows in the user's table

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        names: Iterable[str],
        readings: Mapping[str, Reading] | None = None,
        is_fitted: bool = False,
    ) -> "Table":
        """A column that has a reading becomes numbers here, and is numbers to all that follows."""
        available, readings = column_names(frame), readings or {}
        columns = {}
        for name in names:
            if name not in available:
                raise unknown_column(name, available)
            if available.count(name) > 1:
                raise DataError(f"The table has several columns named {name!r}. Rename them.")
            series = frame[frame.columns[available.index(name)]]
            is_days = isinstance(readings.get(name), Days)
            columns[name] = _dates(name, series) if is_days else _column(name, series)
        table = cls(columns, frame.index, np.arange(len(frame)))
        for name in columns:
            if name in readings:
                table = table.with_numbers(name, table.read(name, readings[name], is_fitted))
        return table

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: Any) -> "Table":
        columns = {
            name: replace(column, values=column.values[rows], missing=column.missing[rows])
            for name, column in self.columns.items()
        }
        return Table(columns, self.index[rows], self.positions[rows])

    def keep(self, mask: Array) -> "Table":
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def complete(self, names: Iterable[str]) -> Array:
        incomplete = np.zeros(len(self), dtype=bool)
        for name in names:
            incomplete |= self.columns[name].missing
        return ~incomplete

    def with_value(self, name: str, value: Label) -> "Table":
        """This table with one value all the way down a column."""
        column = Column(np.zeros(len(self), dtype=int), np.zeros(len(self), dtype=bool), [value])
        return replace(self, columns={**self.columns, name: column})

    def with_numbers(self, name: str, values: Array) -> "Table":
        is_dates = name in self.columns and self.columns[name].is_dates
        column = Column(values, np.isnan(values), is_dates=is_dates)
        return replace(self, columns={**self.columns, name: column})

    def row(self, position: int) -> str:
        """Name a row for a message."""
        label = self.index[position : position + 1].tolist()[0]
        return f"row {self.positions[position] + 1} (index {label!r})"

    def numbers(self, name: str, remedy: str | None = None) -> Array:
        """A column as float64. Text is refused with `remedy`, by default a call that reads it."""
        column = self.columns[name]
        if column.labels is None:
            return column.values.astype(np.float64, copy=False)
        numbers = np.array([as_number(label) for label in column.labels])[column.values]
        if np.isnan(numbers).any():
            if remedy is None:
                remedy = reading_remedy(name, column.counts(_MOST_ADVISED_ON))
                remedy = remedy or _as_labels(name, column)
            why = f"which is not a number. Correct it or leave it empty.{remedy}"
            self.refuse(np.isnan(numbers), name, why)
        return numbers

    def read(self, name: str, reading: Reading, is_fitted: bool) -> Array:
        """A column as number() or days() reads it, with NaN where it is missing.

        Once a model `is_fitted`, another call is no remedy.
        """
        column = self.columns[name]
        if column.labels is None:
            return np.where(column.missing, np.nan, column.values)
        labels = column.labels
        texts = reading.read([str(label) for label in labels])
        numbers = [read if isinstance(x, str) else x for x, read in zip(labels, texts)]
        gaps = {gap.strip() for gap in reading.missing}
        absent = [is_missing_code(label) or str(label).strip() in gaps for label in labels]
        missing = column.missing | np.array([*absent, True])[column.values]
        values = np.where(missing, np.nan, np.array([*numbers, np.nan])[column.values])
        if (unread := np.isnan(values) & ~missing).any():
            advice = advise(column.counts(_MOST_ADVISED_ON))
            remedy = advice.remedy(name) if advice else _as_labels(name, column).strip()
            remedy = remedy or "Or give its unit or format in the call."
            if is_fitted:
                remedy = "New values must be written as the training rows were."
            why = f"which {reading.code(spelled(name))} cannot read for certain."
            self.refuse(unread, name, f"{why} Correct it or leave it empty. {remedy}")
        return values

    def refuse(self, bad: Array, name: str, why: str) -> None:
        """Raise about the first bad row of a column, if there is one."""
        if bad.any():
            first = int(bad.argmax())
            value = self.columns[name].item(first)
            raise DataError(f"Column {name!r} has {value!r} in {self.row(first)}, {why}")

    def to_frame(self) -> pd.DataFrame:
        def series(column: Column) -> Any:
            if column.labels is not None:
                return pd.Categorical.from_codes(column.values, column.labels)
            return pd.Series(column.values).mask(column.missing).array

        return pd.DataFrame({name: series(c) for name, c in self.columns.items()}, self.index)


def _as_labels(name: str, column: Column) -> str:
    """A sentence to end a message with, if a column holds several words and no number."""
    labels = list(column.counts(_MOST_ADVISED_ON))
    if len(labels) < 2 or not np.isnan([as_number(label) for label in labels]).all():
        return ""
    return (
        f" It holds the labels {listing(labels, 5)}, and no codes. To compare with one, write "
        f"I({spelled(name)} == {labels[-1]!r})."
    )


def as_number(label: Label) -> float:
    try:
        return float(label)
    except ValueError:
        return np.nan


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if is_dask(data):
        raise DataError("This needs its rows in memory. Pass table.compute(), or a sample of it.")
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if hasattr(data, "to_pandas") and hasattr(data, "schema"):  # polars and Arrow
        frame = data.to_pandas()
        for name, values in frame.select_dtypes("category").items():
            # There, unordered categories come in order of appearance, which nobody chose.
            if not values.cat.ordered:
                frame[name] = values.astype(object)
        return frame
    remedy = "Read the file with pr.read_data(path)." if isinstance(data, str | Path) else ""
    raise DataError(
        f"The data must be a pandas, polars or Arrow table, or a dict of columns, "
        f"not {type(data).__name__}. {remedy}".strip()
    )


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    data = {name: _labelled(values) for name, values in data.items()}
    columns = {name: values for name, values in data.items() if types.is_list_like(values)}
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"The columns differ in length: {lengths}. Give each one value per row.")
    # Rows are matched by position: pandas would align Series on their labels.
    series = [values for values in columns.values() if isinstance(values, pd.Series)]
    index = series[0].index if series else pd.RangeIndex(max(lengths.values(), default=1))
    if not all(values.index.equals(index) for values in series):
        raise DataError(
            "The dict holds columns with different indexes, so their rows may not match. "
            "Put them in one DataFrame, or pass arrays."
        )
    try:
        return pd.DataFrame({name: _unlabelled(values) for name, values in data.items()}, index)
    except (TypeError, ValueError) as error:
        raise DataError(f"The dict is not a table: {error}. Give one value per row.") from None


def _labelled(values: Any) -> Any:
    """A column that carries row labels, as from ``DataFrame.to_dict()``, becomes a Series."""
    if isinstance(values, Mapping):
        return pd.Series(dict(values))
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    return values


def _unlabelled(values: Any) -> Any:
    return values.array if isinstance(values, pd.Series) else values


def column_names(frame: Any) -> list[str]:
    return [str(name) for name in frame.columns.tolist()]


def unknown_column(name: str, available: Sequence[str], hint: str = "") -> UnknownColumnError:
    return UnknownColumnError(
        f"There is no column {name!r}.{suggestion(name, available)}{hint} "
        f"The table has {listing(available, 30) or 'no columns'}."
    )


def _dates(name: str, series: pd.Series) -> Column:
    """Days, or text still to be read: 20240102 is a date, and not a count of days."""
    if series.dtype.kind in "mM":
        days = in_days(series)
        return Column(days, np.isnan(days), is_dates=series.dtype.kind == "M")
    column = _column(name, series).labelled()
    labels = [x if isinstance(x, str) else f"{x:.15g}" for x in column.labels or []]
    return Column(
        column.values, column.missing, list(labels), is_dates=not any(map(is_duration, labels))
    )


def _column(name: str, series: pd.Series) -> Column:
    if isinstance(series.dtype, pd.SparseDtype):
        series = pd.Series(np.asarray(series))
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        column = _labels(series.array.codes, dtype.categories.tolist(), declared=True)
        return replace(column, ordered=bool(dtype.ordered))
    if dtype.kind in "mM":
        raise DataError(
            f"Column {name!r} holds {dtype} values. For numbers, write days({spelled(name)}) in its "
            "place, or convert it to a unit of your choice."
        )
    if dtype.kind == "c":
        raise DataError(f"Column {name!r} holds {dtype} values. Convert it to real numbers.")
    if dtype.kind == "f":
        values = series.to_numpy(np.float64, na_value=np.nan)
        return Column(values, np.isnan(values))
    if isinstance(dtype, np.dtype) and dtype.kind in "iub":
        return Column(series.to_numpy(), np.zeros(len(series), dtype=bool))
    if dtype.kind in "iub":
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.kind != "b" and 0, copy=True)
        return Column(values, series.isna().to_numpy())
    try:
        codes, distinct = _factorize(series)
    except (TypeError, NotImplementedError):
        raise DataError(f"Column {name!r} holds lists or records. Give one value a cell.") from None
    labels = distinct.tolist()
    if all(isinstance(label, Real | Decimal | np.bool_) for label in labels):
        values = np.array([*labels, labels[0] if labels else 0])
        return Column(
            (values.astype(float) if values.dtype == object else values)[codes], codes < 0
        )
    return _labels(codes, labels, declared=False)


def _factorize(series: pd.Series) -> tuple[Array, Any]:
    try:
        return pd.factorize(series)
    except TypeError:  # the objects that pandas.read_stata gives for .a to .z have no hash
        return pd.factorize(series.map(lambda x: str(x) if isinstance(x, StataMissingValue) else x))


def _labels(codes: Array, labels: list[Any], declared: bool) -> Column:
    kinds = set(map(type, labels))
    if not (kinds <= {int, float} or kinds in ({str}, {bool})):
        merged, distinct = pd.factorize(np.array([str(label) for label in labels], dtype=object))
        codes, labels = np.append(merged, -1)[codes], distinct.tolist()
    blank = [isinstance(label, str) and not label.strip() for label in labels]
    missing = np.array([*blank, True])[codes]
    return Column(np.where(missing, -1, codes), missing, labels, declared)
