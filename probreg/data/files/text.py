"""From delimited text to a grid of cells."""

import csv
import re
from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from chardet import detect

from probreg import progress
from probreg.compat.pandas import arrow_text
from probreg.data.files.binary import refuse_known_binary
from probreg.data.files.cells import PADDING, SAMPLE, is_value
from probreg.data.files.grid import extent_of, header_line, is_note, table_of
from probreg.data.files.options import Options, option
from probreg.errors import DataError, OptionError, warn

# A table has too few words to tell legacy code pages apart, so only the commonest is among them.
UNICODE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
ENCODINGS = [*UNICODE, "utf-8-sig", "cp1252"]
SEPARATORS = ",;\t|"
ACCENTED = r"(?<!\w)\w*[^\0-\x7f\xa0]\w*"
CONTROL = r"[\x01-\x08\x0e-\x19]"  # codes that no text holds
ONE_COLUMN = "\x1f"  # a separator that no text holds
BATCH = 10_000  # rows that are made into columns at a time, which takes several copies of them


@progress.waiting("Reading")
def read_text(raw: bytes, options: Options) -> pd.DataFrame:
    lines = _lines(raw, options)
    file, sep, skip = options.file, options.sep, int(options.skip_rows or 0)
    if hint := re.match(r'"?sep=([\t -~])"?[,; \t]*\n', lines[0]):  # Excel's own first line
        sep, skip = sep or hint[1], max(skip, 1)
    sep = sep or _separator(file, lines[skip : skip + SAMPLE])
    cells, fields = _split(file, lines, sep, skip)
    line = header_line(cells, options)
    header, cells = list(cells.loc[line])[: fields[line]], cells.loc[line + 1 :]
    filled = (cells != "").any(axis=1)
    rows, counts = cells[filled], fields[cells.index[filled]]
    # R leaves the names of the rows out of the header.
    named = set(counts) == {len(header) + 1} and any(rows[len(header)]) and rows[0].is_unique
    sure = sep in " \t" or lines[line - 1].startswith('"')
    del lines  # as large as the file
    if named and (sure or rows.iloc[0, 0] == "1"):
        header = ["", *header]
        if not sure:  # or else the commas are decimal marks
            warn(
                f"The header of {file} is a field short, so each row's first was read as its name."
            )
    _check_fields(file, header, rows, counts)
    if len(header) > 1:  # a blank line is a row only in a file of one column
        cells = cells[filled | (fields[cells.index] > 1)]
    return table_of(header, cells, None, replace(options, sep=sep))


def _lines(raw: bytes, options: Options) -> list[str]:
    file, given = options.file, options.encoding
    refuse_known_binary(raw, file)
    encoding = given or detect(raw, include_encodings=ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    if (text := _decoded(raw, encoding)) is None:
        raise (OptionError if given else DataError)(_undecodable(raw, options))
    if not given and encoding == "Windows-1252" and (word := re.search(ACCENTED, text)):
        warn(
            f"{file} is not Unicode, and was read as Western European, which gives {word[0]!r}. "
            f"Confirm that with {option('encoding', 'cp1252')}, or name the right encoding."
        )
    text = text.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n").replace("\r", "\n")
    return [line.strip(" ") + "\n" for line in text.rstrip(" \n").split("\n")]


def _decoded(raw: bytes, encoding: str | None) -> str | None:
    try:
        return raw.decode(encoding or "")  # a binary file has none
    except (LookupError, ValueError):
        return None


def _undecodable(raw: bytes, options: Options) -> str:
    """Advise only an encoding that reads the file."""
    guess = detect(raw, max_bytes=len(raw) + 1)["encoding"]
    candidates = [guess] if guess in ENCODINGS else ["cp1250", guess, "latin-1"]
    for encoding in candidates:
        if (text := _decoded(raw, encoding)) is not None and not re.search(CONTROL, text):
            given = repr(options.encoding) if options.encoding else "Unicode or Windows-1252"
            return (
                f"{options.file} is not text in {given}. Name the encoding that it was written in, "
                f"as in {option('encoding', encoding)}."
            )
    return (
        f"{options.file} is binary, and its extension names no format that probreg reads. Give it "
        "its usual extension, or export it as CSV from the program that wrote it."
    )


def _separator(file: str, head: list[str]) -> str:
    from clevercsv import Sniffer

    lines = [line.strip() for line in head if line.strip()]
    if not lines or ("," not in lines[0] and all(map(is_value, lines[1:]))):
        return ONE_COLUMN  # whose decimal commas would pass for separators
    if re.match(r'("[^"]*" )+"[^"]*"\n|[^,;\t|\n]+\n"1" ', "\n".join(lines)):
        return " "  # as R's write.table writes
    # Decimal commas can be as regular as the separator, but a semicolon in every line is no chance.
    unquoted = [re.sub('"[^"]*"', "", line) for line in lines]
    sure = [sep for sep in ";\t" if all(sep in line for line in unquoted)]
    sample = "".join(head)[:50_000].replace("\0", "")  # padding, which the sniffer rejects
    dialect = Sniffer().sniff(sample, delimiters=sure or list(SEPARATORS))
    if dialect and dialect.delimiter:
        return str(dialect.delimiter)
    for sep in SEPARATORS + " ":
        if sep in unquoted[0] and sum(sep in line for line in unquoted) > max(len(lines) / 2, 1):
            warn(f"{file} was read as one column. If it has more, pass {option('sep', sep)}.")
            break
    return ONE_COLUMN


def _split(file: str, lines: list[str], sep: str, skip: int) -> tuple[pd.DataFrame, pd.Series]:
    """The cells, and each row's number of fields, by the line on which the row starts."""
    parse = partial(csv.reader, delimiter=sep, skipinitialspace=True)
    reader, start, rows, batches = parse(lines[skip:] or ["\n"]), skip, {}, []
    try:
        for row in reader:
            end = skip + reader.line_num
            if end > start + 1:  # or else an unmatched quote would swallow rows unnoticed
                next(parse(lines[start:end], strict=True))
            rows[start + 1], start = "\r".join(row), end  # far lighter than a list of strings
            if len(rows) == BATCH or end >= len(lines):
                batches.append(_columns(rows))
                rows.clear()
    except csv.Error as error:
        raise DataError(
            f"Cannot split line {start + 1} of {file} ({error}). Check that its quotes are closed."
        ) from error
    cells = pd.concat(batches)  # with NaN where a row has no such field
    return cells.fillna(""), cells.count(axis=1)


def _columns(rows: dict[int, str]) -> pd.DataFrame:
    split = pc.split_pattern(pa.array(rows.values(), pa.large_string()), "\r")
    width = pc.max(pc.list_value_length(split)).as_py()
    padded = pc.list_slice(split, 0, width, return_fixed_size_list=True)
    text = pd.array(pc.utf8_trim(padded.flatten(), PADDING), arrow_text())
    return pd.DataFrame({i: text[i::width] for i in range(width)}, pd.Index(rows))


def _check_fields(file: str, header: list[str], rows: pd.DataFrame, counts: pd.Series) -> None:
    # A separator may end every line but the header, and notes below the table need have none.
    width = max([extent_of(header), *counts.mode()[:1]])
    ragged = (counts != width) | (rows.iloc[:, len(header) :] != "").any(axis=1)
    if ragged.any() and not all(map(is_note, rows.loc[(line := ragged.idxmax()) :].to_numpy())):
        raise DataError(
            f"Line {line} of {file} has {counts[line]} fields, but the header has {len(header)}. "
            "Mend the line, and quote any cell that holds the separator. If the separator or the "
            "header was mistaken, pass sep= or skip_rows= (--sep or --skip-rows on the command line)."
        )
