"""Opening a table in any format as named columns that are read a block of rows at a time."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.files import delimited
from drsl_cli.tables.files.decimals import find_decimals
from drsl_cli.tables.files.layout import Layout, Record, Skipped, data_rows, find_layout, read_head
from drsl_cli.tables.files.networks import refuse_other_networks
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.limits import MIN_ROWS, check_size
from drsl_cli.tables.spelling import fold, listing, number_text, quoted, tidy

logger = logging.getLogger(__name__)

BLOCK_ROWS = 128
"""So few that the text of a block stays in the processor's cache."""
ARRAY_BLOCK_ROWS = 2048
OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".npz", ".pkl", ".pickle", ".json", ".jsonl", ".zip", ".h5", ".mat"}

Cells = Sequence[str] | np.ndarray
"""A part of a column: text, or an array where the format itself stores numbers."""
Block = tuple[Sequence[int], Sequence[Cells]]
"""The lines of some rows, and their columns."""


@dataclass(frozen=True)
class Source:
    file: str
    header: tuple[str, ...]
    """A name for each column, empty where it has none."""
    decimals: tuple[str, ...]
    """Each column's decimal mark."""
    blocks: Callable[[Skipped], Iterator[Block]]
    """Starts a pass over the rows, which notes the lines that it skips."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name or f"column_{place}" for place, name in enumerate(self.header, start=1))


def open_source(path: Path, options: ReadOptions, expected: Sequence[str] = ()) -> Source:
    """Work out how to read the file, and say so. `expected` names help to find the header."""
    if not path.is_file():
        raise UserError(f"{path} {'is not a file' if path.exists() else 'does not exist'}", "Check the path")
    refuse_other_networks(path)
    suffix = path.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise UserError(
            f"Cannot read {suffix} files such as {path.name}", "Save it as CSV, xlsx, Parquet or npy"
        )
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, options, expected)
    if suffix in (".parquet", ".pq"):
        return _parquet(path, options.decimal or ".")
    return _array(path, options.decimal or ".") if suffix == ".npy" else _text(path, options, expected)


def _text(path: Path, options: ReadOptions, expected: Sequence[str]) -> Source:
    separator = delimited.find_separator(path, options)
    records = partial(delimited.records, path, separator, options.encoding)
    head = read_head(records(), path.name, options.header)
    layout = find_layout(head, path.name, options.header, expected)
    delimited.check_length(path, options.encoding, layout.first_line - 1, len(layout.header))
    decimals = _decimals(head, layout, path.name, options, semicolons=separator == ";")
    marks = " and ".join(sorted({"point" if mark == "." else "comma" for mark in decimals}))
    separators = delimited.SEPARATORS.get(separator, quoted(separator))
    _describe(path, f"separated by {separators}, decimal {marks}", layout)
    return Source(path.name, layout.header, decimals, partial(_record_blocks, records, layout, path.name))


def _decimals(
    head: list[Record], layout: Layout, file: str, options: ReadOptions, *, semicolons: bool
) -> tuple[str, ...]:
    if options.decimal:
        return (options.decimal,) * len(layout.header)
    rows = [record for record in head if record.line >= layout.first_line]
    return find_decimals(rows, len(layout.header), file, semicolons)


def _describe(path: Path, form: str, layout: Layout) -> None:
    header = f"header on line {layout.header_line}" if layout.header_line else "no header"
    logger.info("Reading %s: %s, %s", path.name, form, header)
    for record in layout.skipped:
        role = "units" if record.line > layout.header_line > 0 else "a title"
        logger.info("Skipped line %d as %s: %s", record.line, role, listing(record.filled, 4))


def _record_blocks(
    records: Callable[[], Iterator[Record]], layout: Layout, file: str, skipped: Skipped
) -> Iterator[Block]:
    rows = data_rows(records(), layout, file, skipped)
    while block := list(islice(rows, BLOCK_ROWS)):
        lines, cells = zip(*block, strict=True)
        yield lines, list(zip(*cells, strict=True))


@contextmanager
def _reading(path: Path, form: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except ImportError as error:
        raise UserError(
            f"Reading {form} needs {error.name}", "Run pip install '.[tables]' in drsl's source folder"
        ) from None
    except Exception as error:  # These libraries raise a dozen kinds of error for a damaged file.
        raise UserError(f"Cannot read {path.name} as {form}: {error}", "Save the table again") from None


def _workbook(path: Path, options: ReadOptions, expected: Sequence[str]) -> Source:
    with _open_workbook(path) as book:
        titles = [sheet.title for sheet in book.worksheets]
        title = _choose_sheet(book.worksheets, options.sheet, path.name)
    head = read_head(_sheet_records(path, title, ()), path.name, options.header)
    width = max(len(record.cells) for record in head)
    head = [Record(line, cells + [""] * (width - len(cells))) for line, cells in head]
    layout = find_layout(head, path.name, options.header, expected)
    others = f" of {listing(titles)} (dataset.sheet picks another)" if len(titles) > 1 else ""
    _describe(path, f"sheet {quoted(title)}{others}", layout)
    decimals = _decimals(head, layout, path.name, options, semicolons=False)
    records = partial(_sheet_records, path, title, decimals)
    return Source(path.name, layout.header, decimals, partial(_record_blocks, records, layout, path.name))


@contextmanager
def _open_workbook(path: Path) -> Iterator[Any]:
    with _reading(path, "xlsx"):
        import openpyxl

        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            yield book


def _choose_sheet(sheets: list[Any], wanted: str | None, file: str) -> str:
    titles = [sheet.title for sheet in sheets]
    if wanted is None:
        # The first sheet may be a cover or a few notes.
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        return max(shown, key=lambda sheet: len(list(islice(filter(any, sheet.values), MIN_ROWS)))).title
    choices = {str(place): title for place, title in enumerate(titles, start=1)}
    choices |= {fold(title): title for title in titles}
    if fold(wanted) not in choices:
        raise UserError(
            f"{file} has no sheet {quoted(wanted)}", f"Set dataset.sheet to one of {listing(titles)}"
        )
    return choices[fold(wanted)]


def _sheet_records(path: Path, title: str, decimals: Sequence[str]) -> Iterator[Record]:
    """The sheet as text, in which a stored number has the mark of the typed numbers in its column."""
    with _open_workbook(path) as book:
        sheet = book[title]
        sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
        for line, values in enumerate(sheet.values, start=1):
            cells = [
                number_text(value).replace(".", mark) if isinstance(value, float) else _as_text(value)
                for value, mark in zip(values, chain(decimals, repeat(".")), strict=False)
            ]
            while cells and not cells[-1]:
                cells.pop()
            yield Record(line, cells + [""] * (len(decimals) - len(cells)) if values else [])


def _as_text(value: object) -> str:
    return "" if value is None else str(value)


def _parquet(path: Path, decimal: str) -> Source:
    with _reading(path, "Parquet"):
        from pyarrow import parquet, types

        with parquet.ParquetFile(path) as file:
            header, rows = tuple(map(tidy, file.schema_arrow.names)), file.metadata.num_rows
    check_size(path.name, rows, len(header))

    def cells(column: Any) -> Cells:
        # A null would turn integers into floats, which cannot hold a long identifier.
        if types.is_floating(column.type) or (types.is_integer(column.type) and not column.null_count):
            return column.to_numpy(zero_copy_only=False)
        return [_as_text(value) for value in column.to_pylist()]

    def blocks(skipped: Skipped) -> Iterator[Block]:
        start = 1
        with _reading(path, "Parquet"), parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(ARRAY_BLOCK_ROWS):
                yield range(start, start + len(batch)), [cells(column) for column in batch.columns]
                start += len(batch)

    logger.info("Reading %s: Parquet", path.name)
    return Source(path.name, header, (decimal,) * len(header), blocks)


def _array(path: Path, decimal: str) -> Source:
    with _reading(path, "npy"):
        array = np.lib.format.open_memmap(path, mode="r")  # Unlike numpy.load, this knows no pickle.
    fields = array.dtype.names or ()
    if array.ndim not in ((1,) if fields else (1, 2)):
        raise UserError(f"{path.name} holds an array of shape {array.shape}", "Save one of rows by columns")
    table = np.asarray(array[:, None] if array.ndim == 1 and not fields else array)
    check_size(path.name, len(table), len(fields) or table.shape[1])
    columns = [table[field] for field in fields] or list(table.T)

    def cells(part: np.ndarray) -> Cells:
        if part.ndim == 1 and part.dtype.kind in "iuf":
            return part
        return list(map(str, part.astype(str) if part.dtype.kind == "S" else part))

    def blocks(skipped: Skipped) -> Iterator[Block]:
        for start in range(0, len(table), ARRAY_BLOCK_ROWS):
            stop = min(start + ARRAY_BLOCK_ROWS, len(table))
            yield range(start + 1, stop + 1), [cells(column[start:stop]) for column in columns]

    logger.info("Reading %s: a NumPy array%s", path.name, "" if fields else ", no header")
    return Source(
        path.name, tuple(map(tidy, fields)) or ("",) * len(columns), (decimal,) * len(columns), blocks
    )
