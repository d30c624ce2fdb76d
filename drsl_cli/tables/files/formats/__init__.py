"""Opening a table by its format."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from drsl_cli.errors import UserError
from drsl_cli.tables.files.decimals import find_decimals
from drsl_cli.tables.files.formats import delimited
from drsl_cli.tables.files.formats.arrays import PARQUET_SUFFIXES, open_array, open_parquet
from drsl_cli.tables.files.formats.workbook import open_workbook
from drsl_cli.tables.files.layout.header import describe, find_layout, read_head
from drsl_cli.tables.files.networks import refuse_other_networks
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.source import Source
from drsl_cli.tables.spelling import quoted

OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".npz", ".pkl", ".pickle", ".json", ".jsonl", ".zip", ".h5", ".mat"}


def open_source(
    path: Path,
    options: ReadOptions,
    expected: Sequence[str] = (),
    customary: str | None = None,
    encoding: str | None = None,
) -> Source:
    """Work out how to read the file, and say so.

    `expected` names help to find the header, and a `customary` decimal mark settles a doubt.
    """
    if path.is_dir():
        return open_parquet(path, options.decimal or ".")
    if not path.is_file():
        raise UserError(f"{path} {'is not a file' if path.exists() else 'does not exist'}", "Check the path")
    refuse_other_networks(path)
    suffix = path.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise UserError(
            f"Cannot read {suffix} files such as {path.name}", "Save it as CSV, xlsx, Parquet or npy"
        )
    if suffix in (".xlsx", ".xlsm"):
        return open_workbook(path, options, expected, customary)
    if suffix in PARQUET_SUFFIXES:
        return open_parquet(path, options.decimal or ".")
    if suffix == ".npy":
        return open_array(path, options.decimal or ".")
    return _text(path, options, expected, customary)


def _text(path: Path, options: ReadOptions, expected: Sequence[str], customary: str | None) -> Source:
    separator = delimited.find_separator(path, options)
    records = partial(delimited.records, path, separator, options.encoding)
    head = read_head(records(), path.name, options.header)
    layout = find_layout(head, path.name, options, expected)
    delimited.check_length(path, options.encoding, layout.first_line - 1, len(layout.header))
    decimals = find_decimals(head, layout, options.decimal, customary)
    marks = " and ".join(sorted({"point" if mark == "." else "comma" for mark in decimals}))
    separators = delimited.SEPARATORS.get(separator, quoted(separator))
    describe(path.name, f"separated by {separators}, decimal {marks}", layout)
    return Source.of_records(path.name, records, layout, decimals, separator)
