"""R's data frames, from .rds and .RData files.

rdata parses the file, and runs nothing in it. Its own conversion is not used, since that leaves
dates and 64-bit integers as meaningless numbers, and drops a column whose name is repeated.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from probreg.data.files.grid import distinct_names
from probreg.data.files.options import Options, chosen_table, option, reading
from probreg.data.files.stored import tidied, with_labels
from probreg.errors import DataError, listing, warn

R_FILES = {".rds", ".rdata", ".rda"}
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_MARKED_LATIN1, _MARKED_UTF8 = 1 << 2, 1 << 3  # R's flags on a string


def read_r(raw: bytes, suffix: str, options: Options) -> pd.DataFrame:
    from rdata.parser import DEFAULT_ALTREP_MAP, parse_data

    compact = {**DEFAULT_ALTREP_MAP, b"deferred_string": _numerals}
    with reading(options.file, "an R file"):
        parsed = parse_data(raw, extension=suffix, altrep_constructor_dict=compact)
        top = _Value(parsed.object, options.encoding or parsed.extra.encoding or "utf-8", options)
        frames = dict(_frames(top))
        if not frames:
            raise DataError(
                f"{options.file} holds no data frame. In R, make one with as.data.frame(), and "
                "save that with saveRDS()."
            )
        table, labels = _table(frames[chosen_table(list(frames), options)], options)
    return tidied(with_labels(table, labels, options), options)


def _numerals(state: Any) -> Any:
    """as.character() of numbers, which R puts off. rdata would give 17 digits, and "nan" for NA."""
    from rdata.parser import DEFAULT_ALTREP_MAP

    stored, notation = state.value
    numbers = np.ma.filled(stored.value.astype(float), np.nan)
    rounded = replace(stored, value=[float(f"{number:.15g}") for number in numbers])
    info, texts = DEFAULT_ALTREP_MAP[b"deferred_string"](replace(state, value=(rounded, notation)))
    return info, [replace(t, value=None) if np.isnan(n) else t for t, n in zip(texts, numbers)]


@dataclass(frozen=True)
class _Value:
    """One of R's objects."""

    node: Any
    encoding: str  # of strings that do not name their own
    options: Options

    @property
    def kind(self) -> str:
        return str(self.node.info.type.name)

    @property
    def classes(self) -> set[str]:
        return set(self.attribute("class"))

    @property
    def attributes(self) -> dict[str, "_Value"]:
        return dict(self.pairs(self.node.attributes))

    def attribute(self, name: str) -> Any:
        found = self.attributes.get(name)
        return [] if found is None else found.cells()

    def pairs(self, node: Any) -> Iterator[tuple[str, "_Value"]]:
        """The names and values of a linked list."""
        while node is not None and node.info.type.name == "LIST":
            symbol = node.tag.referenced_object or node.tag
            value, node = node.value
            yield self._text(symbol.value), replace(self, node=value)

    def items(self) -> list[tuple[str, "_Value"]]:
        """The names and values of a list, such as a data frame."""
        names = self.attribute("names") or map(str, range(len(self.node.value)))
        return [
            (name or "", replace(self, node=node)) for name, node in zip(names, self.node.value)
        ]

    def cells(self) -> Any:
        if self.kind == "STR":
            return [None if node.value is None else self._text(node) for node in self.node.value]
        if self.kind in ("INT", "LGL") and np.ma.is_masked(self.node.value):
            return self.node.value.astype(float).filled(np.nan)
        if self.kind in ("INT", "LGL", "REAL"):
            return np.array(
                self.node.value, {"INT": np.int64, "LGL": bool, "REAL": float}[self.kind]
            )
        return []

    def _text(self, node: Any) -> str:
        encoding = "cp1252" if node.info.gp & _MARKED_LATIN1 else self.encoding
        try:
            return str(node.value.decode("utf-8" if node.info.gp & _MARKED_UTF8 else encoding))
        except (LookupError, ValueError):
            raise DataError(
                f"The text in {self.options.file} is not in {encoding}. Name the one that it was "
                f"written in, as in {option('encoding', 'latin-1')}."
            ) from None


def _frames(top: _Value) -> Iterator[tuple[str, _Value]]:
    """The one data frame of a file, or those in its workspace or list."""
    if "data.frame" in top.classes:
        yield "", top
    elif top.kind == "LIST" or (top.kind == "VEC" and not top.classes):
        members = top.pairs(top.node) if top.kind == "LIST" else top.items()
        yield from (member for member in members if "data.frame" in member[1].classes)


def _table(frame: _Value, options: Options) -> tuple[pd.DataFrame, dict[str, dict[Any, str]]]:
    """With the labels of the codes in columns that haven read from other packages."""
    members, row_names = frame.items(), frame.attributes["row.names"]
    if row_names.kind == "STR":
        members.insert(0, ("", row_names))
    names = distinct_names(options.file, [name for name, _ in members])
    columns, labels, left_out = {}, {}, []
    for name, (_, value) in zip(names, members):
        is_matrix = np.prod(value.attribute("dim")[1:]) > 1
        if value.kind not in ("STR", "INT", "LGL", "REAL") or is_matrix:
            left_out.append(name)
            continue
        columns[name] = _column(value)
        if codes := value.attributes.get("labels"):
            labels[name] = dict(zip(pd.Series(codes.cells()), codes.attribute("names")))
    if left_out:
        warn(
            f"Left out of {options.file}: {listing(left_out)}. A column must have one number or word "
            "in each row, and not a list or a matrix. In R, make plain columns of these."
        )
    return pd.DataFrame(columns), labels


def _column(value: _Value) -> pd.Series:
    cells, classes = pd.Series(value.cells()), value.classes
    if "factor" in classes:
        levels = pd.Series(value.attribute("levels"), dtype=object)  # which may have NA
        labels = levels.reindex(cells - 1).tolist()
        return pd.Series(pd.Categorical(labels, levels.dropna().tolist(), "ordered" in classes))
    if "integer64" in classes:  # whose bits are kept in doubles
        whole = np.asarray(value.node.value, float).view(np.int64)
        return pd.Series(pd.arrays.IntegerArray(whole.copy(), whole == np.iinfo(np.int64).min))
    if "Date" in classes:
        return _moments(cells * _SECONDS["days"])
    if "POSIXct" in classes:
        zone = [*value.attribute("tzone"), ""][0]
        return _moments(cells).dt.tz_localize("UTC").dt.tz_convert(zone or "UTC")
    if "difftime" in classes:
        return _moments(cells * _SECONDS[value.attribute("units")[0]]) - pd.Timestamp(0)
    if "haven_labelled_spss" in classes:
        cells = cells.mask(cells.isin(value.attribute("na_values")))
        if len(ends := value.attribute("na_range")):
            cells = cells.mask(cells.between(*ends))
    return cells.astype("boolean") if value.kind == "LGL" and cells.hasnans else cells


def _moments(seconds: pd.Series) -> pd.Series:
    """In microseconds, since nanoseconds would not reach a date such as 9999-12-31."""
    known = np.isfinite(seconds)
    ticks = (seconds.where(known, 0) * 1e6).round().astype(np.int64)
    return ticks.astype("datetime64[us]").where(known)
