"""Binary files that would be taken for text: what each is, and how to get its table."""

import re

from probreg.errors import DataError

_EXPORT = "Export the table as CSV from the program that wrote it."

# How a file starts, what it is then, and the way out.
_KINDS = [
    (rb"PAR1[\0-\x1f]", "a Parquet file", "End its name in .parquet."),
    (rb"ARROW1\0", "a Feather file", "End its name in .feather."),
    (rb"<stata_dta>", "a Stata file", "End its name in .dta."),
    (rb"\$FL[23]@", "an SPSS file", "End its name in .sav."),
    (rb"\0{12}\xc2\xea\x81\x60", "a SAS file", "End its name in .sas7bdat."),
    (rb"\0{12}\xc2\xea\x81\x63", "a SAS catalogue of labels", "Name the .sas7bdat file beside it."),
    (rb"HEADER RECORD\*{7}LIB", "a SAS transport file", "End its name in .xpt."),
    (rb"(?:RDX[23]\n)?X\n\0\0\0", "an R file", "End its name in .rds or .RData."),
    (rb"\x1f\x8b", "packed by gzip", "Add .gz to its name or, if R wrote it, .rds."),
    (rb"BZh\d1AY&SY", "packed by bzip2", "Add .bz2 to its name or, if R wrote it, .rds."),
    (rb"\xfd7zXZ\0", "packed by xz", "Add .xz to its name or, if R wrote it, .rds."),
    (rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd", "a 7z, RAR or Zstandard archive", "Unpack it."),
    (
        rb"PK\x03\x04",
        "a zip archive, as the files of Office, Numbers, jamovi and JASP are",
        "End its name in .xlsx, .ods or .zip if it is one of those, or else export it as CSV.",
    ),
    (
        rb"\xd0\xcf\x11\xe0",
        "an old Office file",
        "End its name in .xls if it is a workbook, or else export it as CSV.",
    ),
    (
        rb"\x80[\x02-\x05]",
        "a pickle, which can run code when it is opened",
        "If you trust it, load it with pandas.read_pickle(path).",
    ),
    (rb"SQLite format 3\0", "an SQLite database", "Load a table with pandas.read_sql."),
    (rb"\x93NUMPY", "a NumPy array", "Load it with numpy.load(path), and use from_arrays."),
    (rb"ORC[\0-\x1f]", "an ORC file", "Load it with pandas.read_orc(path)."),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", "In MATLAB, save it as CSV with writetable."),
    (
        rb"\x89HDF|CDF[\x01\x02]",
        "an HDF5 or netCDF file",
        "Load a table with pandas.read_hdf or xarray, and a saved fit with pr.load(path).",
    ),
    (rb"\0\x01\0\0Standard (?:Jet|ACE)", "an Access database", _EXPORT),
    (rb"%PDF-", "a PDF document", _EXPORT),
]


def refuse_known_binary(raw: bytes, file: str) -> None:
    for start, kind, remedy in _KINDS:
        if re.match(start, raw):
            raise DataError(f"{file} is binary: it is {kind}. {remedy}")
