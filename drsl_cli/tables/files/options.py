"""What a user can say about their file. Whatever is left unset is worked out from the file."""

import codecs
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from drsl_cli.settings import Natural, settings

NAMED_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|"}


def _one_character(separator: str) -> str:
    separator = NAMED_SEPARATORS.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise ValueError("should be one character, or comma, semicolon, tab, space or pipe")
    return separator


def _named_mark(mark: object) -> object:
    return {"comma": ",", "point": ".", "dot": "."}.get(str(mark).lower(), mark)


def _known_encoding(encoding: str) -> str:
    try:
        "".encode(codecs.lookup(encoding).name)
    except LookupError:
        raise ValueError("should name a text encoding, such as cp1252 or utf-16") from None
    return encoding


def _none_as_zero(line: object) -> object:
    if str(line).lower() in ("none", "false"):
        return 0
    if not str(line).isdecimal():
        raise ValueError("should be the number of the header's line, or none")
    return line


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str | int | float) else value


def _bin_rule(rule: object) -> object:
    """One message for every mistake, where a union would give one for each of its branches."""
    if isinstance(rule, Mapping):
        return {name: _bin_rule(own) for name, own in rule.items()}
    is_cuts = isinstance(rule, list | tuple) and all(type(cut) in (int, float) for cut in rule)
    if not (is_cuts or rule == "auto" or type(rule) is int):
        raise ValueError(
            "should be a number, auto, cuts such as [18,65], or by column, as {age:[18,65],pay:4}"
        )
    return rule


Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]
BinRule = int | Literal["auto"] | tuple[float, ...]


FITTING_ONLY = ("day_first", "kinds", "bins", "blanks")
"""A fitted model needs none of these to read a file."""


@settings
class ReadOptions:
    separator: Annotated[str, AfterValidator(_one_character)] | None = None
    """A space stands for any run of spaces and tabs."""
    decimal: Annotated[Literal[".", ","], BeforeValidator(_named_mark)] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    header: Annotated[Natural, BeforeValidator(_none_as_zero)] | None = None
    """The line that names the columns, counted from 1. A file without one takes `none`, or 0."""
    missing: Texts | None = None
    """Words or numbers that mark a missing cell, beside the usual ones."""
    keep_markers: bool | None = None
    """Whether numbers such as -999, which look like marks of a missing cell, are true values."""
    columns: Texts | None = None
    """The columns to model, which no rule of thumb then leaves out."""
    exclude: Texts | None = None
    sheet: str | None = None
    """A workbook's sheet, by name or by number from 1."""
    keep_case: bool | None = None
    """Whether labels that differ only in letter case are different states."""
    units: bool | None = None
    """Whether the row below the header holds units, and is to be skipped."""
    keep_summaries: bool | None = None
    """Whether rows that look like totals or means are data."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February, in the column that orders the rows."""
    kinds: dict[str, Literal["number", "count", "label"]] | None = None
    """The kind of each column that it names, which no rule of thumb then leaves out."""
    bins: Annotated[BinRule | dict[str, BinRule], BeforeValidator(_bin_rule)] | None = None
    """How a network's numbers become states: see `tables.bins.binned`."""
    blanks: Literal["gap", "state", "drop"] = "gap"
    """What a network makes of a blank: an unknown cell, an answer, or a reason to leave its row out."""
