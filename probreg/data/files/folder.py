"""A folder of Parquet files as one Dask table, with no file left out in silence."""

import glob
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from dask.utils import natural_sort_key
from fsspec import filesystem

from probreg.data.files.options import reading
from probreg.data.files.stored import PARQUET, categories_by_chance
from probreg.errors import DataError, listing, warn


def read_folder(folder: Path) -> Any:
    files, schemas, settings = _parquet_files(folder), {}, {"filesystem": filesystem("file")}
    for file in files:  # now, while a fault can still be given its file's name
        with reading(file, "Parquet"):
            schemas[file] = pq.read_schema(file)
    every = {name for schema in schemas.values() for name in schema.names if name[:2] != "__"}
    if lacking := next((file for file in files if every - set(schemas[file].names)), None):
        absent = sorted(every - set(schemas[lacking].names))
        warn(f"{lacking} lacks {listing(absent)}, which other files have. Add or avoid them.")
    with reading(f"The folder {folder}", "Parquet files"):
        if "=" in str(Path(files[0]).parent.relative_to(folder)):
            # Left to itself, Dask makes a factor of every key in a path, even of year=2024/.
            found = ds.dataset(files, partitioning="hive", partition_base_dir=str(folder))
            keys = {"flavor": "hive", "schema": found.partitioning.schema}
            settings |= {"dataset": {"partitioning": keys}, "categories": []}
        table = dd.read_parquet([glob.escape(file) for file in files], **settings)
    return table.astype(dict.fromkeys(categories_by_chance(schemas[files[0]]), object))


def _parquet_files(folder: Path) -> list[str]:
    """By Parquet's convention, a name that starts with . or _ is not data."""
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    names = [name for name in names if not any(part[0] in "._" for part in name.parts)]
    others = {name for name in names if PARQUET.isdisjoint(map(str.lower, name.suffixes))}
    if len(others) == len(names):
        raise DataError(f"{folder} has no .parquet files. Name a file, or a folder of such files.")
    if others:
        warn(
            f"Left out of {folder}: {listing(sorted(map(str, others)), 5)}. If these are Parquet "
            "files, end their names in .parquet."
        )
    return sorted((str(folder / n) for n in names if n not in others), key=natural_sort_key)
