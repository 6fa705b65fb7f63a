"""The files of Stata, SPSS and SAS, whose codes have labels."""

import codecs
import io
import re
from contextlib import suppress
from datetime import date, time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from probreg.data.files.headers import por_weights, sav_weights, xport_members
from probreg.data.files.options import Options, chosen_table, option, reading
from probreg.data.files.stored import tidied, with_labels
from probreg.errors import DataError, listing, warn

# pyreadstat's name for each format, and the options that it takes beside na_values.
LABELLED = {
    ".dta": ("dta", {"encoding"}),
    ".sav": ("sav", {"encoding"}),
    ".zsav": ("sav", {"encoding"}),
    ".por": ("por", set()),
    ".sas7bdat": ("sas7bdat", {"encoding"}),
    ".xpt": ("xport", {"encoding", "sheet"}),
}
_DAY = 86_400  # seconds
_UNKNOWN = "\N{REPLACEMENT CHARACTER}"
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}


def read_labelled(raw: bytes, suffix: str, source: Path, options: Options) -> pd.DataFrame:
    """Read with pyreadstat, which makes the declared missing codes NaN."""
    import pyreadstat

    kind = LABELLED[suffix][0]
    settings: dict[str, Any] = (
        {"encoding": _iconv_name(options.encoding)} if options.encoding else {}
    )
    catalogues = [source.with_suffix(".sas7bcat"), source.with_name("formats.sas7bcat")]

    def read(content: bytes, **more: Any) -> Any:
        try:
            return getattr(pyreadstat, f"read_{kind}")(io.BytesIO(content), **settings, **more)
        except (pyreadstat.ReadstatError, UnicodeDecodeError) as error:
            if kind == "por" or not re.search("encoding|character set|decode", str(error)):
                raise
            raise DataError(
                f"The text in {options.file} is not in {options.encoding or 'the usual encoding'}. "
                f"Name the one that it was written in, as in {option('encoding', 'latin-1')}."
            ) from error

    with reading(options.file, f"a {suffix} file"):
        if kind == "xport":
            members = {read(m, metadataonly=True)[1].table_name: m for m in xport_members(raw)}
            raw = members[chosen_table(list(members), options)]
        table, about = read(raw)
        if timed := [name for name, cells in table.items() if _first_type(cells) in (date, time)]:
            stored = read(raw, usecols=timed, disable_datetime_conversion=True)[0].astype(float)
            for name in timed:
                table[name] = _whole_times(table[name], stored[name], kind)
        if kind == "sas7bdat" and (catalogue := next(filter(Path.exists, catalogues), None)):
            about.value_labels = pyreadstat.read_sas7bcat(catalogue, **settings)[1].value_labels
        if kind in ("sav", "por"):
            _warn_of_weights(raw, kind, about, options.file)
    labels = {
        name: about.value_labels.get(key, {}) for name, key in about.variable_to_label.items()
    }
    table = tidied(with_labels(table, labels, options), options)
    if kind == "por":
        _warn_of_lost_letters(table, options.file)
    return table


def _iconv_name(encoding: str) -> str:
    """The library takes the names of iconv, which lacks Python's, such as latin-1."""
    with suppress(LookupError):
        encoding = codecs.lookup(encoding).name
    return _ICONV_NAMES.get(encoding, re.sub("(?<=euc)_", "-", encoding))


def _first_type(cells: pd.Series) -> type | None:
    first = cells.first_valid_index()
    return None if first is None else type(cells[first])


def _whole_times(shown: pd.Series, stored: pd.Series, kind: str) -> pd.Series:
    """Put back what pyreadstat cuts off: the days of a time, and the hours of a date."""
    if _first_type(shown) is time:
        seconds = stored / 1000 if kind == "dta" else stored
        is_clock = seconds.dropna().between(0, _DAY, inclusive="left").all()
        return shown if is_clock else pd.to_timedelta(seconds, unit="s").dt.round("us")
    # SPSS counts seconds. The others count days, which pyreadstat rounds towards zero.
    seconds = stored % _DAY if kind in ("sav", "por") else np.fmod(stored, 1) * _DAY
    if not seconds.any():
        return shown
    return pd.to_datetime(shown) + pd.to_timedelta(seconds, unit="s").dt.round("ms")


def _warn_of_lost_letters(table: pd.DataFrame, file: str) -> None:
    texts = table.select_dtypes(exclude="number")
    if lost := [name for name in texts if _UNKNOWN in "".join(map(str, texts[name].unique()))]:
        warn(
            f"In {file}, {listing(lost)} had letters that the portable format lacks. Each became "
            f"{_UNKNOWN!r}, so levels may have merged. In SPSS, save the table as .sav."
        )


def _warn_of_weights(raw: bytes, kind: str, about: Any, file: str) -> None:
    numeric = [name for name, held in about.readstat_variable_types.items() if held != "string"]
    name = (sav_weights if kind == "sav" else por_weights)(raw, numeric)
    if name is not None:
        warn(
            f"{file} was saved with WEIGHT BY {name} in force. SPSS weights its analyses by that "
            f"column, and probreg does so only if asked. If it counts equal rows, give the model "
            f"{option('frequencies', name)}; for a survey's weights, give ols() or irls() "
            f"{option('weights', name)}."
        )
