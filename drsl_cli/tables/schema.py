"""What a table's columns are. A fitted model keeps its table's schema, and reads later tables by it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["number", "count", "label", "bins"]
"""A count is a whole number. Bins are numbers that a model sees as labels."""

MISSING_STATE = "(missing)"
"""The state of a blank cell, in a column whose blanks are an answer."""


class Notation(NamedTuple):
    """How a column writes its numbers."""

    decimal: str = "."
    grouping: str = ""
    """What separates the thousands, if anything does."""
    prefix: str = ""
    suffix: str = ""
    """With the prefix, a currency sign or a unit, and the space between it and the digits."""
    brackets: bool = False
    """Whether -5 is written (5)."""
    places: int = 0
    """The decimal places, if every number has that many."""
    mostly_bare: bool = False
    """Whether most numbers lack the unit, so that new ones do too."""


@dataclass(frozen=True)
class Field:
    """One column of a table."""

    name: str
    kind: Kind = "number"
    states: tuple[str, ...] = ()
    """For labels and bins: the name of each code, spelled as in the data."""
    cuts: tuple[float, ...] = ()
    """For bins, ascending: bin i holds the numbers above cut i - 1 and up to cut i."""
    typical: tuple[float, ...] = ()
    """For bins: a number near the median of each, which stands for it in fills and samples."""
    limits: tuple[float, float] | None = None
    """For bins: a number beyond these is like none of the training rows, whatever bin it falls into."""
    seen: tuple[float, float] | None = None
    """For numbers and counts, in a fitted model: the range of its training rows, rounded outwards."""
    notation: Notation | None = None
    """For numbers that the fitted file wrote with a unit or in brackets."""
    markers: tuple[float, ...] = ()
    """Numbers such as -999 that the fit recognised as marks of a missing cell."""

    def __post_init__(self) -> None:
        if self.notation:  # A saved model gives a plain tuple.
            object.__setattr__(self, "notation", Notation(*self.notation))

    @property
    def has_states(self) -> bool:
        return self.kind in ("label", "bins")


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    missing: tuple[str, ...] = ()
    """The markers of a missing cell that the user named, beside the usual ones."""
    file_columns: tuple[str, ...] = ()
    """Every column of the file, used or not. A later file with no header is matched by these."""
    decimal: Literal[".", ","] | None = None
    """The fitted file's decimal mark, if it mattered. It settles a doubt in a later file."""
    encoding: str | None = None
    """The encoding that the user named. It holds again for a later file that is not Unicode."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)


def numbered(columns: int) -> tuple[str, ...]:
    """The names of the columns of a table that has none."""
    return tuple(f"column_{number}" for number in range(1, columns + 1))
