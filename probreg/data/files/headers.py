"""What the headers of SPSS and SAS files say, and pyreadstat does not pass on."""

import re
import struct

_SAV_LAYOUT, _SAV_WEIGHT, _SAV_VARIABLES = 64, 76, 176  # offsets
_XPORT_LINE = 80


def sav_weights(raw: bytes, numeric: list[str]) -> str | None:
    """The column of WEIGHT BY, which the header gives as the place of its variable record."""
    order = "<" if raw[_SAV_LAYOUT] else ">"
    (place,) = struct.unpack_from(f"{order}i", raw, _SAV_WEIGHT)
    # A text has many records, but a number has one, of width zero; and weights are numbers.
    record, at, numbers = struct.Struct(f"{order}4xiii16x"), _SAV_VARIABLES, 0
    for _ in range(place):
        width, has_label, missing_codes = record.unpack_from(raw, at)
        numbers += width == 0
        at += record.size
        if has_label:
            (length,) = struct.unpack_from(f"{order}i", raw, at)
            at += 4 + length + -length % 4
        at += 8 * abs(missing_codes)
    return numeric[numbers - 1] if numbers else None


def por_weights(raw: bytes, numeric: list[str]) -> str | None:
    """The column of WEIGHT BY: record 6, after the count of columns (4) and the precision (5)."""
    text = re.sub("[\r\n]", "", raw[:2000].decode("latin-1"))
    for found in re.finditer(r"4[0-9A-T]+/(?:5[0-9A-T]+/)?6([1-8])/", text):
        if (name := text[found.end() :][: int(found[1])]) in numeric:
            return name
    return None


def xport_members(raw: bytes) -> list[bytes]:
    """A file for each table, since pyreadstat would read later ones as rows of the first."""
    headers = re.finditer(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD!{7}", raw)
    starts = [found.start() for found in headers if found.start() % _XPORT_LINE == 0]
    members = [raw[: starts[0]] + raw[a:b] for a, b in zip(starts, [*starts[1:], len(raw)])]
    return members or [raw]
