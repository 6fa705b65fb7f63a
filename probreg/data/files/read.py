"""Read a table from a file as people save it."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from fsspec import AbstractFileSystem, filesystem
from fsspec.utils import infer_compression

from probreg.data.files.clean import read_clean
from probreg.data.files.labelled import LABELLED, read_labelled
from probreg.data.files.options import Options, reading, spellings
from probreg.data.files.r import R_FILES, read_r
from probreg.data.files.stored import ARROW, read_arrow
from probreg.data.files.text import read_text
from probreg.data.files.workbook import WORKBOOKS, read_sheet
from probreg.errors import DataError, OptionError, listing

GRID_OPTIONS = {"decimal", "thousands", "skip_rows", "label_rows", "na_values"}


def read_data(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    label_rows: int | None = None,
    sheet: str | int | None = None,
    na_values: str | float | Iterable[str | float] | None = None,
    keep_empty_rows: bool = False,
    as_text: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Feather, Stata, SPSS, SAS or R file into a table.

    The separator, the notation of numbers, the encoding and the header are worked out from the
    file. Where it is ambiguous, an error or a warning names the option that settles it.

    Parameters
    ----------
    path : str or path-like
        A local file, whose extension gives the format. It may be compressed.
    sep : str, optional
        The character between the fields of a text file.
    decimal : {".", ","}, optional
        The decimal mark.
    thousands : {",", ".", " ", "'", "_", ""}, optional
        The character that groups digits; ``""`` if nothing does.
    encoding : str, optional
        The encoding of the file's text. Needed unless the file names it, or it is Unicode or
        Windows-1252.
    skip_rows : int, optional
        The number of lines above the header, empty ones included.
    label_rows : int, optional
        The number of rows under the header that hold labels or units, and are left out.
    sheet : str or int, optional
        The name of a workbook's sheet, or of a table in an R or ``.xpt`` file, or its position
        from 0. Needed if several hold data.
    na_values : str, number or list of them, optional
        More spellings of "missing". If ``""`` is among them, they are the only ones in text
        columns, so ``na_values=""`` keeps "NA" as a level.
    keep_empty_rows : bool, default False
        Keep a row whose cells are all empty, so that answers line up with the file's rows. A
        wholly blank line of text is a row only within a file of one column.
    as_text : bool, default False
        Give every cell as it is written, with no numbers and no missing values, as for IDs.

    Returns
    -------
    pandas.DataFrame
        The table, with a RangeIndex. A column of numbers with some stray words has dtype
        object and holds both, so that only a fit that uses it fails.

    Raises
    ------
    DataError
        If the file cannot be read, has ragged rows, or is ambiguous.
    OptionError
        If an option is invalid or does not apply to the format.

    Examples
    --------
    >>> import probreg as pr
    >>> pr.read_data("data/penguins.csv").shape
    (344, 8)
    """
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"path must be the name of a file, not a {type(path).__name__}.")
    file, source = repr(os.fspath(path)), Path(os.path.expanduser(path)).absolute()
    if not os.path.exists(source):
        raise DataError(f"There is no file {file}. Check the name; it was sought at {source}.")
    if source.is_dir():
        raise DataError(f"{file} is a folder. Name a file, or use dask.dataframe.read_parquet.")
    options = Options(
        file=file,
        sep="\t" if sep in ("\\t", "tab") else sep,  # a tab is hard to type in a shell
        decimal=decimal,
        thousands=thousands,
        encoding=encoding,
        skip_rows=skip_rows,
        label_rows=label_rows,
        sheet=sheet,
        na_values=None if na_values is None else spellings(file, na_values),
        keep_empty_rows=keep_empty_rows,
        as_text=as_text,
    )
    with reading(file, "a file or an archive"):
        suffix, raw = _unpacked(file, filesystem("file"), str(source))
    if suffix in ARROW:
        options.check("a Parquet or Feather file", set())
        table = read_arrow(raw, suffix, options)
    elif suffix in LABELLED:
        options.check(f"a {suffix} file", {"na_values", *LABELLED[suffix][1]})
        table = read_labelled(raw, suffix, source, options)
    elif suffix in R_FILES:
        options.check("an R file", {"encoding", "na_values", "sheet"})
        table = read_r(raw, suffix, options)
    elif suffix in WORKBOOKS:
        options.check("a workbook", GRID_OPTIONS | {"sheet"})
        table = read_sheet(raw, suffix, options)
    else:
        options.check("a text file", GRID_OPTIONS | {"sep", "encoding"})
        clean = read_clean(raw, options)
        table = read_text(raw, options) if clean is None else clean
    if table.empty:
        remedy = "Export it again or, if it is a binary file, give it its usual extension."
        raise DataError(f"{file} has no rows of data under its header. {remedy}")
    return table.reset_index(drop=True)


def _unpacked(file: str, system: AbstractFileSystem, name: str) -> tuple[str, bytes]:
    """The extension and the content of a file, or of the one that is packed in it."""
    compression = None if name.lower().endswith(".zip") else infer_compression(name)
    with system.open(name, compression=compression) as stream:
        suffix, raw = Path(Path(name).stem if compression else name).suffix.lower(), stream.read()
    if suffix not in (".zip", ".tar"):
        return suffix, raw
    archive = filesystem(suffix[1:], fo=io.BytesIO(raw))
    # macOS adds hidden files, such as __MACOSX/._data.csv and .DS_Store.
    members = [member for member in archive.find("") if not Path(member).name.startswith(".")]
    if len(members) != 1:
        raise DataError(f"{file} holds the files [{listing(members)}]. Unpack it, and name one.")
    return _unpacked(file, archive, members[0])
