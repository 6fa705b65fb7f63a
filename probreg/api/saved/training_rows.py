"""The training rows in a saved fit."""

from typing import Any

import numpy as np
import pandas as pd

from probreg.data.columns.table import Column, Table

Variables = dict[str, tuple[Any, Any]]  # dimensions and values, by name


def write_rows(table: Table) -> tuple[Variables, dict[str, Any]]:
    # Variables are numbered, since netCDF restricts the characters in a name.
    variables: Variables = {}
    for i, column in enumerate(table.columns.values()):
        variables |= {
            f"column_{i}": ("row", column.values),
            f"missing_{i}": ("row", column.missing),
        }
    for i in range(table.index.nlevels):
        labels = table.index.get_level_values(i).to_numpy()
        variables[f"index_{i}"] = (
            "row",
            labels if labels.dtype.kind in "fiubM" else labels.astype(str),
        )
    columns = {name: [c.labels, c.declared] for name, c in table.columns.items()}
    return variables, {"columns": columns, "index": [n and str(n) for n in table.index.names]}


def read_rows(about: dict[str, Any], arrays: dict[str, Any]) -> Table:
    columns = {
        name: Column(arrays[f"column_{i}"], arrays[f"missing_{i}"], *labelling)
        for i, (name, labelling) in enumerate(about["columns"].items())
    }
    levels = [pd.Index(arrays[f"index_{i}"], name=name) for i, name in enumerate(about["index"])]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return Table(columns, index, np.arange(len(index)))
