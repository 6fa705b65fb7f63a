"""The columns that a model's options name: offsets, weights, limits and known errors."""

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.table import Table

IN_ETA = ("offset", "exposure")  # the options that every prediction needs
WEIGHTS = ("frequencies", "precisions", "trials", "weights")  # a row where one is 0 says nothing
COUNTS = ("frequencies", "trials", "weights")  # those that every average counts


def people(table: Table, options: dict[str, str]) -> Array | None:
    """How many people each row stands for: the product of `COUNTS`. None if each is one."""
    names = [options.get(option) for option in COUNTS]
    counts = [table.numbers(name) for name in names if name is not None and name in table.columns]
    return np.prod(counts, axis=0) if counts else None


def usable_rows(table: Table, options: dict[str, str]) -> Table:
    """Complete rows, without those of zero weight, which say nothing."""
    table = table.keep(table.complete(table.columns))
    for option, name in options.items():
        if option in WEIGHTS and name in table.columns:
            table = table.keep(option_values(table, option, name) > 0)
    return table


def option_values(table: Table, option: str, name: str) -> Array:
    """An option's column, checked."""
    values = table.numbers(name, remedy="")  # an option names a column, and takes no call
    if option in ("floor", "ceiling"):  # an infinite one is none
        return values
    table.refuse(~(np.abs(values) < 1e150), name, f"but {option}= must be finite. Correct it.")
    if option == "exposure":
        why = "but an exposure must be above zero, since its log is the offset. Remove such rows."
        table.refuse(values <= 0, name, why)
    elif option in (*WEIGHTS, "errors"):
        table.refuse(values < 0, name, f"but {option} cannot be negative. Correct or remove it.")
    if option in ("frequencies", "trials"):
        remedy = (
            "For sampling weights, give ols() or irls() weights=. For weights that scale a linear "
            "model's variance, use precisions=."
        )
        remedy = remedy if option == "frequencies" else "Correct it."
        table.refuse(values % 1 != 0, name, f"but {option} must be whole numbers. {remedy}")
    if option == "observed":
        why = (
            "but observed= must be 1 or True where the event was seen, and 0 or False where the time "
            f"is censored. If 2 is the event and 1 is censored, as in R, use data[{name!r}] == 2."
        )
        table.refuse((values != 0) & (values != 1), name, why)
    return values
