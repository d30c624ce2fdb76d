"""What a user can say about their file. Whatever is left unset is worked out from the file."""

import codecs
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


Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]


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
    columns: Texts | None = None
    """The columns to model, which no rule of thumb then leaves out."""
    exclude: Texts | None = None
    sheet: str | None = None
    """A workbook's sheet, by name or by number from 1."""
    keep_case: bool | None = None
    """Whether labels that differ only in letter case are different states."""
