"""A design with the columns that say how its rows were sampled: weights and clusters."""

from dataclasses import replace

import pandas as pd

from probreg.data.columns.table import Table
from probreg.data.design.design import Design, assemble
from probreg.data.design.options import option_values, usable_rows
from probreg.data.design.origin import lost
from probreg.errors import DataError
from probreg.numerics.parts import Parts


def with_columns(design: Design, names: list[str], option: str) -> Parts[Table]:
    """Every row, with further columns, which must be complete in the rows used."""
    if design.origin is None:
        raise lost(names, "Build the model from its table again.")
    own, options = design.origin.names, design.encoding.options

    def checked(table: Table) -> Table:
        if table.complete(names).all():
            return table
        used = usable_rows(replace(table, columns={n: table.columns[n] for n in own}), options)
        for name in names:
            if (missing := table.columns[name].missing[used.positions]).any():
                raise DataError(
                    f"Column {name!r}, given as {option}=, is missing in "
                    f"{used.row(int(missing.argmax()))}. Fill it in, or leave such rows out of the "
                    "table."
                )
        return table

    return design.origin.tables(names, design.table).map(checked)


def weighted(design: Design, name: str) -> Design:
    """With sampling weights. They are scaled to a mean of one, so they add no observations."""
    tables = with_columns(design, [name], "weights")
    options = design.encoding.options | {"weights": name}

    def sums(table: Table) -> tuple[float, float]:
        used = usable_rows(table, options)
        weights = option_values(used, "weights", name)
        copies = used.numbers(options["frequencies"]) if "frequencies" in options else weights > 0
        return float(copies @ weights), float(copies.sum())

    total, count = tables.reduce(sums)
    if not count:
        raise DataError(f"All the weights in {name!r} are 0. Give some a weight above zero.")
    encoding = replace(design.encoding, options=options, mean_weight=float(total / count))
    assert design.origin is not None
    read = design.origin.read

    def read_weights_too(part: pd.DataFrame) -> Table:
        table = read(part)
        return replace(table, columns=Table.of(part, [name]).columns | table.columns)

    origin = replace(design.origin, names=[*design.origin.names, name], read=read_weights_too)
    return replace(assemble(encoding, tables, design.notes), origin=origin)
