"""A folder of Parquet files as one Dask table, with no file left out in silence."""

from pathlib import Path
from typing import Any

import dask.dataframe as dd
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from dask.utils import natural_sort_key

from probreg.errors import DataError, listing, warn
from probreg.files.read import PARQUET

_SUFFIXES = PARQUET | {".parq"}


def read_folder(folder: Path) -> Any:
    names = _parquet_files(folder)
    _check_columns(folder, names)
    files = [str(folder / name) for name in names]
    try:
        if "=" not in str(names[0].parent):
            return dd.read_parquet(files)
        # Left to itself, Dask makes a factor of every key in a path, even of year=2024/.
        keys = ds.dataset(files, partitioning="hive", partition_base_dir=str(folder)).partitioning
        typed = {"partitioning": {"flavor": "hive", "schema": keys.schema}}
        return dd.read_parquet(files, dataset=typed, categories=[])
    except (OSError, ValueError) as error:
        raise DataError(f"The folder {folder} cannot be read as Parquet files: {error}") from None


def _parquet_files(folder: Path) -> list[Path]:
    """By Parquet's convention, a name that starts with . or _ is not data."""
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    names.sort(key=lambda name: natural_sort_key(str(name)))
    names = [name for name in names if not any(part[0] in "._" for part in name.parts)]
    others = {name for name in names if _SUFFIXES.isdisjoint(map(str.lower, name.suffixes))}
    if len(others) == len(names):
        raise DataError(
            f"The folder {folder} has no .parquet files. Name a file, or such a folder."
        )
    if others:
        warn(
            f"Left out of {folder}: {listing(sorted(map(str, others)), 5)}. If these are Parquet "
            "files, end their names in .parquet."
        )
    return [name for name in names if name not in others]


def _check_columns(folder: Path, names: list[Path]) -> None:
    """Read the footers now, while a fault can still be given its file's name."""
    columns = {}
    for name in names:
        try:
            columns[name] = set(pq.read_schema(folder / name).names)
        except (OSError, ValueError) as error:
            raise DataError(
                f"{folder / name} cannot be read as Parquet: {error} Mend or remove it."
            ) from None
    every = {column for found in columns.values() for column in found if column[:2] != "__"}
    for name, found in columns.items():
        if absent := sorted(every - found):
            warn(
                f"{folder / name} lacks {listing(absent)}, which other files have. Add or avoid them."
            )
            break
