"""A user's file as the `Table` that a model is fitted to."""

import dataclasses
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from drsl_cli.tables.choice.continuous import read_continuous
from drsl_cli.tables.choice.discrete import _variable, as_written, read_discrete
from drsl_cli.tables.choice.selection import (
    Selection,
    _positions,
    chosen_positions,
    conclude,
    filled_rows,
    is_whole,
)
from drsl_cli.tables.files.columns import read_columns
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.sources import open_source
from drsl_cli.tables.schema import Field, Schema
from drsl_cli.tables.table import Origin, Table

Wants = Literal["numbers", "labels", "mixed"]


def read_table(
    path: Path, options: ReadOptions, wants: Wants, *, group: str | None = None, time: str | None = None
) -> Table:
    """`group` and `time` name columns that fill `Table.groups` and `Table.times`, and are not modelled."""
    roles = tuple(name for name in (group, time) if name)
    options = dataclasses.replace(options, exclude=(*(options.exclude or ()), *roles))
    if wants == "numbers":
        numbers = read_continuous(path, options)
        fields, values, chosen = tuple(map(Field, numbers.names)), numbers.values, numbers.selection
    elif wants == "labels":
        labels = read_discrete(path, options)
        pairs = zip(labels.data.names, labels.data.states, strict=True)
        fields = tuple(Field(name, "label", states) for name, states in pairs)
        values, chosen = labels.data.codes.astype(float), labels.selection
    else:
        fields, values, chosen = _mixed(path, options)
    origin = Origin(path.name, chosen.rows, chosen.lines, chosen.left_out_columns, chosen.left_out_rows)
    groups = times = None
    for name in roles:
        source = open_source(path, options)
        [column], _ = read_columns(source, list(_positions([name], source)), ())
        if name == group:
            groups = as_written(column).codes[chosen.rows - 1]
        if name == time:
            words = [column.word(row) for row in chosen.rows - 1]
            times = column.numbers[chosen.rows - 1] if column.is_numeric() else pd.to_datetime(words).asi8
    return Table(Schema(fields, chosen.missing, chosen.file_columns), values, None, groups, times, origin)


def _mixed(path: Path, options: ReadOptions) -> tuple[tuple[Field, ...], np.ndarray, Selection]:
    source = open_source(path, options)
    columns, skipped = read_columns(source, chosen_positions(source, options), options.missing or ())
    filled = filled_rows(columns, source.file)
    fields, values, left_out = [], [], {}
    for column in columns:
        numbers = column.numbers[np.isfinite(column.numbers)]
        if column.is_numeric() and len(numbers):
            fields.append(Field(column.name, "count" if is_whole(numbers) else "number"))
            values.append(column.numbers)
        elif isinstance(variable := _variable(column, int(filled.sum()), options), str):
            left_out[column.name] = variable
        else:
            fields.append(Field(column.name, "label", variable.states))
            values.append(np.where(variable.codes < 0, np.nan, variable.codes))
    selection = conclude(source, options, columns, left_out, {"empty": ~filled}, skipped)
    return tuple(fields), np.column_stack(values)[filled], selection
