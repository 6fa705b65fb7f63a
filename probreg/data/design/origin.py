"""The user's own table, for the columns that only a later call names, such as clusters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from probreg.data.columns.table import Table, column_names, unknown_column
from probreg.errors import DataError
from probreg.numerics.parts import InMemory, Parts, is_dask


@dataclass(frozen=True)
class Origin:
    frame: Any  # of pandas or Dask
    names: list[str]  # the columns that the model reads
    read: Callable[[pd.DataFrame], Table]  # those columns of one part

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a pickle leaves the other columns out: they may be confidential

    def tables(self, extra: list[str], own: Table | None) -> Parts[Table]:
        """Every row, with more columns. `own` is the model's copy, where it is in memory."""
        for name in extra:
            if name not in column_names(self.frame):
                raise unknown_column(name, column_names(self.frame))
        read = self.read

        def widened(part: pd.DataFrame) -> Table:
            table = read(part) if own is None else own
            return replace(table, columns=Table.of(part, extra).columns | table.columns)

        return frames(self.frame, [*self.names, *extra]).map(widened)


def frames(frame: Any, names: list[str]) -> Parts[Any]:
    if not is_dask(frame):
        return InMemory(frame)
    from probreg.data.columns.dask_parts import OnDask

    wanted = [name for name in frame.columns if str(name) in names]
    return OnDask(tuple(frame[wanted].to_delayed()))


def lost(names: list[str], remedy: str) -> DataError:
    return DataError(
        f"{names[0]!r} is not a column of the model, and a saved or pickled one keeps no others. "
        f"{remedy}"
    )
