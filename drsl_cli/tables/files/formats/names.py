"""The formats that drsl can name, whether it reads them or not, by their suffixes and their first bytes."""

import re
from pathlib import PurePath
from typing import NamedTuple

HEAD_BYTES = 512
"""Every signature lies within these."""


class Format(NamedTuple):
    name: str
    suffixes: str
    signature: bytes = rb"(?!)"
    """A pattern for the first bytes, which no text table matches."""
    remedy: str = "Save it as CSV, xlsx or Parquet"


TEXT = Format("delimited text", "")
JSON_LINES = Format("JSON Lines", ".jsonl .ndjson", rb'(\xef\xbb\xbf)?\s*\{ *"[^"\n]*" *:')
XLSX = Format("xlsx", ".xlsx .xlsm")
PARQUET = Format("Parquet", ".parquet .pq", rb"PAR1\x15")
FEATHER = Format("Feather", ".feather .arrow .ipc", rb"ARROW1\x00")
NPY = Format("npy", ".npy", rb"\x93NUMPY")
STATA = Format("Stata", ".dta", rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00")
SPSS = Format("SPSS", ".sav .zsav", rb"\$FL[23]@\(#\)")
ZIP = Format("zip", ".zip", rb"PK\x03\x04")
PACKINGS = (
    ZIP,
    Format("gzip", ".gz", rb"\x1f\x8b"),
    Format("bz2", ".bz2", rb"BZh[1-9]1AY&SY"),
    Format("xz", ".xz", rb"\xfd7zXZ\x00"),
    Format("zstd", ".zst .zstd", rb"\x28\xb5\x2f\xfd"),
)
"""Under their names in fsspec."""

_UNPACK = "Unpack it, and name the table's file"
_JSON = Format("JSON", ".json", rb'\s*(\[\s*\{|\{\s*\n)\s*"', "Save it as CSV, or as JSON Lines (.jsonl)")
_XLS = Format("old or password-protected Excel", ".xls", rb"\xd0\xcf\x11\xe0")
_REFUSED = (
    _JSON,
    Format("BIF", "", rb"\s*network\s[^{,;\t\n]*\{", "Fit it from a file whose name ends in .bif"),
    _XLS,
    Format("binary Excel", ".xlsb"),
    Format("OpenDocument", ".ods .fods"),
    Format("Apple Numbers", ".numbers"),
    Format("Word", ".docx"),
    Format("PDF", ".pdf", rb"%PDF-\d"),
    Format("HTML", ".html .htm", rb"(?i)\s*<(!doctype html|(html|table)[ >])"),
    Format("XML", "", rb"(\xef\xbb\xbf)?<\?xml "),
    Format("SAS", ".sas7bdat .xpt", rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB"),
    Format("SPSS portable", ".por"),
    Format("R data", ".rds .rda .rdata", rb"RD[AX][23]\n|X\n\x00\x00\x00[\x02\x03]"),
    Format("MATLAB", ".mat", rb"MATLAB \d\.\d MAT-file"),
    Format("HDF5", ".h5 .hdf5", rb"\x89HDF"),
    Format("NetCDF", ".nc", rb"CDF[\x01\x02\x05]"),
    Format("ORC", ".orc", rb"ORC.*\x00"),
    Format("Avro", ".avro", rb"Obj\x01"),
    Format("Arrow stream", ".arrows", rb"\xff\xff\xff\xff...\x00"),
    Format("SQLite", ".sqlite .sqlite3", rb"SQLite format 3\x00"),
    Format("Access", ".mdb .accdb"),
    Format("dBase", ".dbf"),
    Format("NumPy archive", ".npz", remedy="Save one array of it with numpy.save"),
    Format("pickle", ".pkl .pickle", rb"\x80[\x02-\x05]"),
    Format("tar", ".tar .tgz", rb".{257}ustar(  )?\x00", _UNPACK),
    Format("7-Zip", ".7z", rb"7z\xbc\xaf", _UNPACK),
    Format("RAR", ".rar", rb"Rar!\x1a", _UNPACK),
    Format("LZ4", ".lz4", rb"\x04\x22\x4d\x18", _UNPACK),
)
_FORMATS = (JSON_LINES, XLSX, PARQUET, FEATHER, NPY, STATA, SPSS, *PACKINGS, *_REFUSED)
_OFTEN_TEXT = (STATA, _XLS, *PACKINGS)
"""Exports give text these suffixes, and a browser may unpack a download without renaming it."""


def by_suffix(name: str) -> Format:
    suffix = PurePath(name).suffix.lower()
    return next((form for form in _FORMATS if suffix in form.suffixes.split()), TEXT)


def format_of(name: str, head: bytes) -> Format:
    """The first bytes count for more than the name, which a pipe lacks and a download often gets wrong."""
    named = by_suffix(name)
    unsigned = TEXT if named in _OFTEN_TEXT else named
    signed = next((form for form in _FORMATS if re.match(form.signature, head, re.DOTALL)), unsigned)
    if signed is ZIP and named is not TEXT and named.signature == TEXT.signature:  # As xlsx and ods are.
        return named
    # JSON that is all on one line starts as JSON Lines does.
    is_one_line = named is _JSON and not re.search(rb"\}\r?\n\{", head)
    return _JSON if signed is JSON_LINES and is_one_line else signed
