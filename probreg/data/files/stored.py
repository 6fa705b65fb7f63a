"""Parquet and Feather, and what all formats that store their columns' types have in common."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from probreg.compat.pandas import from_arrow, usual_text
from probreg.data.files.cells import EXACT_BELOW, PADDING, spell
from probreg.data.files.grid import distinct_names
from probreg.data.files.options import Options, option, reading
from probreg.errors import listing, warn

PARQUET = {".parquet", ".parq", ".pq"}
ARROW = PARQUET | {".feather", ".arrow", ".ipc"}


def read_arrow(raw: bytes, suffix: str, options: Options) -> pd.DataFrame:
    from pyarrow import feather, parquet

    with reading(options.file, "Parquet" if suffix in PARQUET else "Feather"):
        stored = (parquet if suffix in PARQUET else feather).read_table(pa.BufferReader(raw))
        table = from_arrow(stored, types_mapper=pd.ArrowDtype if options.as_text else None)
    for name, column in zip(stored.column_names, stored.columns):
        is_rounded = (
            pa.types.is_integer(column.type) and name in table and table[name].dtype == float
        )
        if is_rounded and table[name].abs().max() >= EXACT_BELOW:  # long IDs, with gaps
            table[name] = pd.array(column.to_pylist())
    table = table.astype(dict.fromkeys(categories_by_chance(stored.schema), object))
    named = [name for name in table.index.names if name is not None and name not in table]
    return tidied(table.reset_index(named) if named else table, options)


def categories_by_chance(schema: pa.Schema) -> list[str]:
    """Columns whose categories come in order of appearance, as in polars, and so are mere text."""
    if {b"pandas", b"r"} & set(schema.metadata or {}):
        return []
    unordered = [f for f in schema if pa.types.is_dictionary(f.type) and not f.type.ordered]
    return [field.name for field in unordered if "_PL_ENUM" not in str(field.metadata)]


def with_labels(
    table: pd.DataFrame, labels_of: Mapping[str, Mapping[Any, str]], options: Options
) -> pd.DataFrame:
    """Make a factor of each column whose codes all have labels, and apply `na_values`."""
    gaps, partly = {gap.removesuffix(".0") for gap in options.na_values or []}, []
    for column, codes in table.items():
        labels = labels_of.get(column, {})
        if not (labels or gaps):
            table[column] = codes.infer_objects()
            continue
        present = sorted(set(codes.dropna().tolist()) - {""})
        kept = {c: labels.get(c) for c in present if gaps.isdisjoint([spell(c), labels.get(c)])}
        table[column] = codes.where(codes.isin(kept)).infer_objects()
        if kept and all(kept.values()):
            if len(set(kept.values())) < len(kept):  # codes that share a label stay apart
                kept = {code: f"{label} ({spell(code)})" for code, label in kept.items()}
            table[column] = pd.Categorical(codes.map(kept), list(kept.values()))
        else:
            partly += [f"{column}: {spell(c)} = {label}" for c, label in kept.items() if label]
    if partly:
        warn(
            f"In {options.file}, columns with only some values labelled keep their codes "
            f"({listing(partly, 5)}). If one means missing, pass the code or its label, as in "
            f"{option('na_values', 'Refused')}; for a factor, use C()."
        )
    return table


def tidied(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    table.columns = distinct_names(options.file, [str(name).strip(PADDING) for name in table])
    for name, column in table.items():
        kind = pd.api.types.infer_dtype(column)
        if options.as_text:
            table[name] = usual_text(column.astype(object).map(spell).where(column.notna(), ""))
        elif kind == "string":
            text = column.str.strip(PADDING)
            table[name] = text.mask(text == "")
        elif kind == "boolean" and column.dtype == object:
            table[name] = column.astype("boolean")
        elif kind == "decimal" and column.dtype == object:
            numbers = column.astype(float)
            are_ids = numbers.abs().max() >= EXACT_BELOW and numbers.nunique() < column.nunique()
            table[name] = column.map(str, na_action="ignore") if are_ids else numbers
    return table
