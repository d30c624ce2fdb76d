"""Tables that are arrays in memory: NumPy's npy, and the files of Stata and SPSS."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.files.formats import names
from drsl_cli.tables.files.formats.inputs import Input
from drsl_cli.tables.files.layout.rows import Skipped
from drsl_cli.tables.files.source import TYPED_BLOCK_ROWS, Block, Cells, Request, Source, as_text, reading
from drsl_cli.tables.limits import check_size
from drsl_cli.tables.precision import are_exact, widened
from drsl_cli.tables.spelling import number_text, tidy


def open_array(file: Input, request: Request) -> Source:
    with reading(file.name, "npy"):
        array = np.lib.format.open_memmap(file.unpacked(), mode="r")  # Unlike numpy.load, it knows no pickle.
    fields = array.dtype.names or ()
    if array.ndim not in ((1,) if fields else (1, 2)):
        raise UserError(f"{file.name} holds an array of shape {array.shape}", "Save one of rows by columns")
    table = np.asarray(array[:, None] if array.ndim == 1 and not fields else array)
    check_size(file.name, len(table), len(fields) or table.shape[1])
    columns = [table[field] for field in fields] or list(table.T)
    form = "a NumPy array" if fields else "a NumPy array, no header"
    return _of_columns(file.name, form, fields or ("",) * len(columns), columns, request)


def open_statistical(file: Input, request: Request) -> Source:
    """A code that has a label is read as that label, and a value that is declared missing as a gap."""
    with reading(file.name, file.form.name):
        import pyreadstat

        read, path = pyreadstat.read_dta if file.form is names.STATA else pyreadstat.read_sav, file.unpacked()
        stated = read(path, metadataonly=True, output_format="dict", encoding=request.encoding)[1]
        check_size(file.name, stated.number_rows or 0, stated.number_columns or 0)
        table, about = read(path, output_format="dict", encoding=request.encoding)
    columns = [
        _column(cells, about.readstat_variable_types[name], about.variable_value_labels.get(name, {}))
        for name, cells in table.items()
    ]
    return _of_columns(file.name, file.form.name, list(table), columns, request)


def _column(cells: Sequence[Any], stored_as: str, labels: Mapping[Any, str]) -> np.ndarray:
    values = set(cells) - {None}
    is_numeric = all(isinstance(value, int | float) for value in values)
    if is_numeric:
        numbers = widened(np.array(cells, np.float32 if stored_as == "float" else np.float64))
        if values.isdisjoint(labels):
            return numbers
    texts = map(number_text, numbers) if is_numeric else map(as_text, cells)
    return np.array([labels.get(cell) or text for cell, text in zip(cells, texts, strict=True)], object)


def _of_columns(
    file: str, form: str, header: Sequence[str], columns: Sequence[np.ndarray], request: Request
) -> Source:
    numeric, rows = list(map(_holds_floats, columns)), max(map(len, columns), default=0)

    def cells(part: np.ndarray, is_numeric: bool) -> Cells:
        spell = request.text if part.dtype.kind == "S" else str
        return widened(part) if is_numeric else list(map(spell, part))

    def blocks(skipped: Skipped) -> Iterator[Block]:
        for start in range(0, rows, TYPED_BLOCK_ROWS):
            stop = min(start + TYPED_BLOCK_ROWS, rows)
            yield range(start + 1, stop + 1), list(map(cells, (c[start:stop] for c in columns), numeric))

    decimals = tuple("." if column.dtype.kind in "iuf" else request.decimal for column in columns)
    return Source(file, form, tuple(map(tidy, header)), decimals, blocks)


def _holds_floats(column: np.ndarray) -> bool:
    """Whether float64 can stand for the column. Long codes go as text, which keeps every digit."""
    if column.ndim > 1 or column.dtype.kind not in "iuf":
        return False
    is_long = column.dtype.kind != "f" and column.dtype.itemsize == 8
    return not is_long or are_exact(column.min(initial=0), column.max(initial=0))
