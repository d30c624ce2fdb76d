"""A column of text in memory, such as a DataFrame's, read as the same column of a file would be."""

from collections.abc import Sequence
from typing import Any

from drsl_cli.tables.files.amounts import amounts_like, without_slips
from drsl_cli.tables.files.columns import Column
from drsl_cli.tables.files.gathering import read_columns
from drsl_cli.tables.files.kinds import is_measured, with_amounts
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.source import Request, Source
from drsl_cli.tables.notes import Notes
from drsl_cli.tables.schema import Field, Kind, Schema
from drsl_cli.tables.spelling import is_padded_code


def numbers_in(name: str, cells: Sequence[str], kind: Kind | None) -> Column | None:
    """The cells as numbers, if they are amounts or measurements. Text such as 007, or 1 to 5, is labels."""
    column = without_slips(with_amounts(_column(name, cells, None), kind, (), Notes()))
    if len(column.text_rows):
        return None
    is_measurement = is_measured(column) and not any(map(is_padded_code, cells))
    return column if kind or column.notation or is_measurement else None


def numbers_like(field: Field, cells: Sequence[str]) -> Column:
    return amounts_like(
        _column(field.name, cells, field.notation.decimal if field.notation else None), field, Notes()
    )


def _column(name: str, cells: Sequence[str], customary: Any) -> Column:
    block = range(1, len(cells) + 1), [cells]
    source = Source("the table", "text", (name,), (customary or ".",), lambda skipped: iter([block]))
    return read_columns(
        source, [0], Request(ReadOptions(keep_summaries=True), Notes(), Schema((), decimal=customary))
    )[0][0]
