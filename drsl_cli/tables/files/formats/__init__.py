"""Opening a table by its format."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from drsl_cli.errors import UserError
from drsl_cli.tables.files.decimals import find_decimals
from drsl_cli.tables.files.formats import delimited, names
from drsl_cli.tables.files.formats.arrays import open_array, open_statistical
from drsl_cli.tables.files.formats.arrow import open_arrow, open_folder
from drsl_cli.tables.files.formats.inputs import open_input
from drsl_cli.tables.files.formats.json_lines import open_json_lines
from drsl_cli.tables.files.formats.text import Text, open_text
from drsl_cli.tables.files.formats.workbook import open_workbook
from drsl_cli.tables.files.layout.header import find_layout, read_head
from drsl_cli.tables.files.networks import refuse_other_networks
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.source import Source, Typed
from drsl_cli.tables.notes import Notes
from drsl_cli.tables.spelling import listing, quoted

_TYPED = {
    names.PARQUET: open_arrow,
    names.FEATHER: open_arrow,
    names.NPY: open_array,
    names.STATA: open_statistical,
    names.SPSS: open_statistical,
}


def open_source(
    path: Path,
    options: ReadOptions,
    notes: Notes,
    expected: Sequence[str] = (),
    customary: str | None = None,
    encoding: str | None = None,
) -> Source:
    """Work out how to read the file, and say so.

    `expected` names help to find the header, and a `customary` decimal mark settles a doubt. Text that is
    not Unicode has this `encoding`, unless the options name one.
    """
    source = _open(path, options, notes, expected, customary, encoding)
    notes.info(f"Reading {source.file}: {source.form}")
    if layout := source.layout:
        for record in layout.skipped:
            role = "units" if record.line > layout.header_line > 0 else "a title"
            notes.info(f"Skipped line {record.line} as {role}: {listing(record.filled, 4)}")
    return source


def _open(
    path: Path,
    options: ReadOptions,
    notes: Notes,
    expected: Sequence[str],
    customary: str | None,
    encoding: str | None,
) -> Source:
    typed = Typed(options.decimal or customary or ".", options.encoding or encoding)
    if path.is_dir():
        return open_folder(path, typed)
    file = open_input(path)
    refuse_other_networks(file.path)
    if file.form in _TYPED:
        return _TYPED[file.form](file, typed)
    if file.form is names.XLSX:
        return open_workbook(file, options, expected, customary, notes)
    if file.form is names.JSON_LINES:
        return open_json_lines(open_text(file, options.encoding, encoding, notes), typed.decimal)
    if file.form is names.TEXT:
        return _delimited(
            open_text(file, options.encoding, encoding, notes), options, expected, customary, notes
        )
    if file.form in names.PACKINGS:
        raise UserError(f"{file.name} is compressed twice", "Unpack it, and name the table's file")
    raise UserError(f"Cannot read {file.form.name} files such as {file.name}", file.form.remedy)


def _delimited(
    text: Text, options: ReadOptions, expected: Sequence[str], customary: str | None, notes: Notes
) -> Source:
    separator = delimited.find_separator(text, options)
    records = partial(delimited.records, text, separator)
    head = read_head(records(), text.name, options.header)
    layout = find_layout(head, text.name, options, expected, notes)
    text.check_length(layout.first_line - 1, len(layout.header))
    decimals = find_decimals(head, layout, options.decimal, customary, separator)
    marks = " and ".join(sorted({"point" if mark == "." else "comma" for mark in decimals}))
    separators = delimited.SEPARATORS.get(separator, quoted(separator))
    form = text.described(f"separated by {separators}, decimal {marks}")
    return Source.of_records(text.name, form, records, layout, decimals, separator)
