"""A user's file as the `Table` that a model is fitted to."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.bins import Bins, binned
from drsl_cli.tables.choice.oddities import point_out_odd_states, point_out_ties
from drsl_cli.tables.choice.rules import DISCRETE_VALUES, Wants, holds_codes
from drsl_cli.tables.choice.selection import check_width, choose
from drsl_cli.tables.files.columns import Column
from drsl_cli.tables.files.formats import open_source
from drsl_cli.tables.files.gathering import read_columns
from drsl_cli.tables.files.kinds import Typing, with_amounts
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.roles import groups_of, times_of
from drsl_cli.tables.files.source import Cells, Request, Source
from drsl_cli.tables.limits import MAX_CONTINUOUS, MAX_VARIABLES, TooWide
from drsl_cli.tables.markers import blank_markers, find_markers
from drsl_cli.tables.notes import Notes
from drsl_cli.tables.schema import MISSING_STATE, Kind, Schema
from drsl_cli.tables.spelling import is_number, listing, plain_numbers, quoted
from drsl_cli.tables.table import Origin, Table

T = TypeVar("T")


def read_table(
    path: Path,
    options: ReadOptions,
    wants: Wants,
    *,
    group: str | None = None,
    time: str | None = None,
    any_width: bool = False,
) -> Table:
    """Read a file, choose the columns and rows that a model takes, and say what was done in `Table.notes`.

    Parameters
    ----------
    wants
        "numbers" gives complete rows of continuous columns. "labels" gives states in every column, with
        continuous ones cut into bins. "mixed" gives numbers, counts and labels. The last two keep their gaps.
    group, time
        The columns that fill `Table.groups` and `Table.times`, and are not modelled.
    any_width
        Whether the model takes as many columns as a file may have.
    """
    if wants != "labels" and (options.bins is not None or options.blanks != "gap"):
        setting = "dataset.blanks" if options.bins is None else "dataset.bins"
        raise UserError(f"{setting} is a setting of model=skeleton", "Remove it, or set model=skeleton")
    notes = Notes()
    request = Request(options, notes)
    source = open_source(path, request)
    kinds: dict[str, Kind] = _by_name(options.kinds or {}, source)
    bins: Bins = _by_name(options.bins, source) if isinstance(options.bins, Mapping) else options.bins
    if isinstance(bins, Mapping):
        kinds = {name: kinds.get(name, "number") for name in (*bins, *kinds)}
    table = _whole_table(source, request, wants, kinds, {"group": group, "time": time}, any_width)
    table = choose(
        table, wants, options, table.schema.names if options.columns else kinds, notes, any_width=any_width
    )
    if wants == "numbers":
        point_out_ties(table, notes)
    else:
        point_out_odd_states(table, notes)
    table = replace(table, notes=tuple(notes))
    if wants == "labels":
        labels = [name for name, kind in kinds.items() if kind == "label"]
        table = _with_bins(table, bins, spare=[*labels, *_code_columns(table)])
    return with_blank_states(table) if options.blanks == "state" else table


def is_too_wide(path: Path, options: ReadOptions) -> bool:
    """Whether only a model of any width takes its numbers and labels. A narrow file's rows are not read."""
    try:
        if len(open_source(path, Request(options, Notes())).names) > MAX_CONTINUOUS:
            read_table(path, options, "mixed")
    except TooWide:
        return True
    return False


def _by_name(settings: Mapping[str, T], source: Source) -> dict[str, T]:
    """With each column under the name that the file gives it."""
    names = [source.names[position] for position in source.positions(list(settings))]
    return dict(zip(names, settings.values(), strict=True))


def _whole_table(
    source: Source,
    request: Request,
    wants: Wants,
    kinds: Mapping[str, Kind],
    roles: Mapping[str, str | None],
    any_width: bool,
) -> Table:
    """Every data row, in each column that the settings leave."""
    names, options, notes = source.names, request.options, request.notes
    places = {role: source.positions([name])[0] for role, name in roles.items() if name}
    chosen = set(source.positions(options.columns) if options.columns else range(len(names)))
    chosen -= {*source.positions(options.exclude or ()), *places.values()}
    positions = [j for j in sorted(chosen) if not (wants == "numbers" and kinds.get(names[j]) == "label")]
    _check_chosen(source, positions)
    if not any_width:
        _check_width(source, positions, wants)
    left_out = dict.fromkeys(set(names) - {names[j] for j in positions}, "by your settings")
    left_out |= {names[j]: f"used for validation.{role}" for role, j in places.items()}

    columns, skipped = read_columns(source, [*positions, *places.values()], request)
    times = times_of(columns.pop(), options.day_first, notes) if "time" in places else None
    groups = groups_of(columns.pop(), names, request) if "group" in places else None
    for place, column in enumerate(columns):
        columns[place] = with_amounts(column, kinds.get(column.name), names, notes)
    numeric = {c.name: c.numbers for c in columns if c.is_numeric() and kinds.get(c.name) != "label"}
    markers = {} if options.keep_markers else find_markers(numeric)
    blank_markers(numeric, markers, notes)
    del numeric
    decimal = options.decimal or _telling_mark(source, columns)
    lines, typing = columns[0].lines, Typing(columns, wants, names, notes)
    fields, values = [], np.empty((len(lines), len(columns)), order="F")
    for target in values.T:
        column = columns.pop(0)  # Each is freed as its copy is made.
        field, target[:] = typing.field(column, kinds.get(column.name), named=bool(options.columns))
        fields.append(replace(field, markers=markers.get(field.name, ())))
    typing.point_out_choices()
    origin = Origin(source.file, np.arange(1, len(lines) + 1), lines, left_out, skipped, typing.misspelt)
    schema = Schema(tuple(fields), options.missing or (), names, decimal, options.encoding)
    return Table(schema, values, None, groups, times, origin)


def _telling_mark(source: Source, columns: list[Column]) -> Literal[".", ","] | None:
    """The mark of a file that could have left it in doubt: one with semicolons, or with grouped thousands."""
    marks = {column.decimal for column in columns if column.shows_mark}
    is_grouped = any((column.notation or column).grouping in (".", ",") for column in columns)
    if len(marks) == 1 and (is_grouped or source.separator == ";"):
        return "," if "," in marks else "."
    return None


def _check_chosen(source: Source, positions: list[int]) -> None:
    """Refuse what can be refused before the rows are read."""
    if not positions:
        raise UserError(f"No column of {source.file} is left to model", "Check the file and dataset.exclude")
    source.locate([source.names[position] for position in positions])  # Refuses a repeated name.


def _check_width(source: Source, positions: list[int], wants: Wants) -> None:
    if wants != "numbers" and len(positions) > MAX_VARIABLES:
        raise TooWide(
            f"{source.file} has {len(positions):,} columns, and the limit is {MAX_VARIABLES:,} variables",
            "Choose some with dataset.columns or dataset.exclude",
        )
    if wants != "labels" and len(positions) > MAX_CONTINUOUS:
        firsts = source.first_cells()
        check_width(sum(_has_many_numbers(firsts[j], source.decimals[j]) for j in positions), source.file)


def _has_many_numbers(cells: Cells, decimal: str) -> bool:
    numbers = cells if isinstance(cells, np.ndarray) else plain_numbers(cells, decimal)
    return len(np.unique(numbers[~np.isnan(numbers)])) > DISCRETE_VALUES


def _code_columns(table: Table) -> list[str]:
    """The labels that are spelt as numbers but name things, such as postcodes."""
    names = []
    for field, codes in zip(table.schema.fields, table.values.T, strict=True):
        if field.states and all(map(is_number, field.states)):
            numbers = plain_numbers(field.states, ".")[codes[~np.isnan(codes)].astype(int)]
            if holds_codes(field.name, numbers, np.unique(numbers), misspelt=False):
                names.append(field.name)
    return names


def _with_bins(table: Table, bins: Bins, spare: list[str]) -> Table:
    if isinstance(bins, Mapping):  # Some of its columns may have been left out.
        bins = {name: rule for name, rule in bins.items() if name in table.schema.names}
    table = binned(table, bins, spare=spare)
    notes = Notes(table.notes)
    for field in table.schema.fields:
        if field.kind == "bins":
            notes.info(f"Cut {quoted(field.name)} into {listing(field.states)}")
    return replace(table, notes=tuple(notes))


def with_blank_states(table: Table) -> Table:
    fields = list(table.schema.fields)
    for position, values in enumerate(table.values.T):
        if (blank := np.isnan(values)).any():
            states = tuple(dict.fromkeys((*fields[position].states, MISSING_STATE)))
            fields[position] = replace(fields[position], states=states)
            values[blank] = states.index(MISSING_STATE)
    return replace(table, schema=replace(table.schema, fields=tuple(fields)))
