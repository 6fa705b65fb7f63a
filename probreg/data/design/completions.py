"""What is kept of a table whose gaps were filled in several ways."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from probreg.arrays import Array
from probreg.data.columns.table import Table


class Filled(NamedTuple):
    """The gaps of one column."""

    rows: Array
    values: Array  # completions by those rows, as the column holds them


class CompleteCase(NamedTuple):
    """The same fit, to the rows that have no gaps."""

    nobs: int
    summary: list[list[float]]  # each shown coefficient's estimate, lower and upper


@dataclass(frozen=True, kw_only=True)
class Completions:
    count: int
    gaps: dict[str, int]  # how many each column has; empty where that is not known
    incomplete: int  # rows
    seed: int | None = None  # None if the table was completed elsewhere
    auxiliary: tuple[str, ...] = ()
    complete_case: CompleteCase | None = None
    filled: dict[str, Filled] = field(default_factory=dict)  # kept only with the rows

    def table(self, any_one: Table, number: int) -> Table:
        """One completion, from any other."""
        columns = dict(any_one.columns)
        for name, (rows, values) in self.filled.items():
            columns[name] = replace(columns[name], values=columns[name].values.copy())
            columns[name].values[rows] = values[number]
        return replace(any_one, columns=columns)

    def as_given(self, any_one: Table) -> Table:
        """With its gaps."""
        columns = dict(any_one.columns)
        for name, (rows, _) in self.filled.items():
            columns[name] = replace(columns[name], missing=columns[name].missing.copy())
            columns[name].missing[rows] = True
        return replace(any_one, columns=columns)

    @property
    def fact(self) -> str:
        of_rows = f" of the {self.incomplete:,} rows that have gaps" if self.incomplete else ""
        return f"Pooled over {self.count} imputations{of_rows}."
