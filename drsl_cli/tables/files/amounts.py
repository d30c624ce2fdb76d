"""Reading a column as numbers although some or all of its cells are more than digits."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.choice.rules import DISCRETE_VALUES
from drsl_cli.tables.files.columns import Column
from drsl_cli.tables.notation import Amount, amount, is_known_unit, shown_unit, unit_of
from drsl_cli.tables.notes import Notes
from drsl_cli.tables.schema import Field, Notation
from drsl_cli.tables.spelling import counted, describe_lines, is_number, listing, number_text, quoted

FEW_CELLS = 0.1
"""The share of a column's cells that may be slips, or have a remark after their unit."""
_MULTIPLIERS = frozenset({"k", "M", "b", "mn", "bn", "thousand", "million", "billion"})
_NO_UNITS = frozenset({"am", "pm", "a.m", "p.m", "cr", "dr"})
"""These follow a number but change its meaning, as credit and debit do."""


class Amounts:
    """The words of a column that are numbers in some notation."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.counts = np.bincount(column.word_codes[column.text_rows], minlength=len(column.words))
        used = np.flatnonzero(self.counts).tolist()
        parsed = ((code, amount(column.words[code], column.decimal)) for code in used)
        self.found: dict[int, Amount] = {code: found for code, found in parsed if found}
        self.plain = column.numbers[np.isfinite(column.numbers)]
        self.cells = len(self.plain) + len(column.text_rows)
        if self._count({c: a for c, a in self.found.items() if a.remark}) > FEW_CELLS * self.cells:
            self.found = {code: found for code, found in self.found.items() if not found.remark}
        self.units = Counter[str]()
        for code, found in sorted(self.found.items(), key=lambda item: item[1].unit):
            self.units[found.unit] += int(self.counts[code])
        del self.units[""]

    def _count(self, found: Mapping[int, Amount]) -> int:
        return int(self.counts[list(found)].sum())

    def _in(self, unit: str) -> dict[int, Amount]:
        return {code: found for code, found in self.found.items() if found.unit == unit}

    def _values(self, found: Mapping[int, Amount]) -> np.ndarray:
        return np.repeat([own.value for own in found.values()], self.counts[list(found)])

    def own_unit(self) -> str:
        """The unit that the column has, if the numbers that lack it can be in that unit too."""
        for unit, count in self.units.most_common(1):
            found = self._in(unit)
            if not _is_unit(found):
                break
            marked, bare = self._values(found), self.plain[self.plain != 0]
            is_common = count >= FEW_CELLS * self.cells and next(iter(found.values())).is_sure
            if count >= len(bare) or (is_common and _is_among(marked, bare)):
                return unit
        return ""

    def may_be_labels(self) -> bool:
        """Whether the cells may be answers: <1, 1, 2 and >2 are classes, and so are (1), (2) and (3)."""
        if any(found.limit for found in self.found.values()):
            return len(np.unique(self.plain)) < (5 if (self.plain % 1).any() else DISCRETE_VALUES + 1)
        return not (self.units or len(self.plain) or any(found.value % 1 for found in self.found.values()))

    def conflict(self, unit: str) -> str | None:
        """Where the cells of a column with this unit have another, in words."""
        if not unit or not (own := self._in(unit)):
            return None
        first = self.cell(min(own))
        for code, found in self.found.items():
            is_no_slip = found.is_sure or self.units[found.unit] > FEW_CELLS * self.cells
            if found.unit not in ("", unit) and is_no_slip and self._is_mostly_amounts():
                units = f"{quoted(shown_unit(own[min(own)]))} and {quoted(shown_unit(found))}"
                return f"mixes the units {units}: {first} and {self.cell(code)}"
        bare = self.plain[self.plain != 0]
        if not len(bare):
            return None
        plain = f"{number_text(bare[0])} on line {self.column.lines[self.column.numbers == bare[0]][0]}"
        if unit == "%" and np.abs(bare).max() < 1 <= np.quantile(abs(self._values(own)), 0.25):
            return f"mixes percentages and fractions: {first} and {plain}"
        return f"mixes multiples and plain numbers: {first} and {plain}" if unit in _MULTIPLIERS else None

    def _is_mostly_amounts(self) -> bool:
        return 2 * (len(self.plain) + self._count(self.found)) > self.cells

    def cell(self, code: int) -> str:
        line = self.column.lines[np.argmax(self.column.word_codes == code)]
        return f"{quoted(self.column.words[code])} on line {line}"

    def refusal(self, conflict: str, otherwise: str = "") -> UserError:
        return UserError(
            f"Column {quoted(self.column.name)} of {self.column.file} {conflict}",
            f"Write them all in one unit{otherwise}",
        )

    def loosely(self) -> Column:
        """With a number for each cell that surely is one, whatever its unit."""
        return self._with({code: found for code, found in self.found.items() if found.is_sure})

    def read(self, unit: str, *, expected: bool = False) -> tuple[Column, list[str]]:
        """The column with numbers for its cells in this unit or in none, and what to tell its user.

        A notation that the model `expected` gets no note.
        """
        found = self._in("") | (self._in(unit) if unit else {})
        column, notes = self._with(found), []
        name = quoted(column.name)
        if notation := self._notation(found):
            column = replace(column, notation=notation)
            example = max(found, key=lambda code: (bool(found[code].unit), found[code].bracketed))
            note = f"Read column {name} as numbers, written like {quoted(column.words[example])}"
            if unit and len(bare := self.plain[self.plain != 0]):
                plain = number_text(bare[0])
                note += f". Those with no unit, such as {plain}, are taken to be in that one too"
            notes += [] if expected else [note]
        if remarks := [column.words[code] for code, own in found.items() if own.remark]:
            notes.append(f"In column {name}, ignored the words after the unit in {listing(remarks, 2)}")
        if limits := {code: own for code, own in found.items() if own.limit}:
            readings = [f"{quoted(column.words[code])} as {own.estimate:g}" for code, own in limits.items()]
            notes.append(
                f"In column {name}, read {', '.join(readings[:3])} ({counted(self._count(limits), 'cell')}). "
                "A cell below a limit counts as half of it, and one above a limit as the limit"
            )
        return column, notes

    def _with(self, found: Mapping[int, Amount]) -> Column:
        column = self.column
        if not found:
            return column
        values = np.full(len(column.words), np.nan)
        values[list(found)] = [own.estimate for own in found.values()]
        numbers = values[column.word_codes]
        kept = np.isnan(numbers)
        numbers[kept] = column.numbers[kept]
        return replace(
            column, numbers=numbers, word_codes=column.word_codes * kept, cell_codes=None, cells=()
        )

    def _notation(self, found: Mapping[int, Amount]) -> Notation | None:
        spellings = Counter[tuple[str, str]]()
        for code, own in found.items():
            spellings[own.prefix, own.suffix] += int(self.counts[code]) * bool(own.unit and own.digits)
        brackets = any(own.bracketed for own in found.values())
        if not (brackets or spellings.total()):
            return None
        prefix, suffix = max(sorted(spellings), key=spellings.__getitem__) if spellings.total() else ("", "")
        decimal, numerals = self.column.decimal, [own.digits for own in found.values() if own.digits]
        groupings = set(re.findall(rf"\d([^\deE{decimal}|])\d{{3}}", "|".join(numerals)))
        places = {len(digits.partition(decimal)[2]) for digits in numerals}
        others = np.append(self.plain, [own.estimate for own in found.values() if own.limit])
        is_fixed = len(places) == 1 and (np.round(others, max(places)) == others).all()
        grouping = min(groupings, default=self.column.grouping)
        is_bare = 0 < spellings.total() < int(np.count_nonzero(self.plain))
        return Notation(decimal, grouping, prefix, suffix, brackets, max(places) if is_fixed else 0, is_bare)


def amounts_like(column: Column, field: Field, notes: Notes) -> Column:
    """A later table's column, whose numbers may have the fitted unit or none."""
    if (field.kind == "label" and not field.notation) or not len(column.text_rows):
        return column
    amounts, fitted = Amounts(column), field.notation or Notation()
    unit = unit_of(fitted.prefix, fitted.suffix)
    # Names of bins, such as >4, are no detection limits.
    amounts.found = {
        code: own for code, own in amounts.found.items() if column.words[code] not in field.states
    }
    for code, found in amounts.found.items():
        if unit and found.unit not in ("", unit) and found.is_sure:
            units = f"{quoted(shown_unit(found))}, but the model was fitted to {quoted(shown_unit(fitted))}"
            raise amounts.refusal(f"has {amounts.cell(code)} in {units}")
    unit = unit or amounts.own_unit()
    if conflict := amounts.conflict(unit):
        raise amounts.refusal(conflict)
    column, readings = amounts.read(unit, expected=field.notation is not None)
    was_fraction = not field.notation and field.seen and max(map(abs, field.seen)) <= 1
    if unit == "%" and was_fraction:
        raise amounts.refusal("has percentages, but the model was fitted to fractions")
    if field.kind != "label":
        column = without_slips(column, 0.5)  # The model vouches that these are numbers.
        point_out_slips(column, notes)
    for note in readings:
        notes.info(note)
    return column


def _is_unit(found: Mapping[int, Amount]) -> bool:
    """What touches its number must be a known unit, unlike in 2nd. A few such as 4G and 5G are names."""
    own = min(found.values(), key=lambda one: one.suffix)
    if own.prefix or own.suffix[0].isspace():
        return own.unit not in _NO_UNITS
    is_letter = len(own.suffix) == 1 and own.suffix.isupper()
    return is_known_unit(own.suffix) and not (is_letter and len(found) < 10)


def _is_among(some: np.ndarray, others: np.ndarray) -> bool:
    low, high = np.quantile(others, [0.1, 0.9])
    return bool(low <= np.median(some) <= high)


def without_slips(column: Column, share: float = FEW_CELLS) -> Column:
    """The column with gaps for a few misspelt numbers, such as 1x5.3."""
    rows = column.text_rows
    if not 0 < len(rows) <= max(share * np.count_nonzero(~column.missing), 1):
        return column
    used, notation = np.unique(column.word_codes[rows]).tolist(), column.notation or Notation()
    slips = np.isin(column.word_codes, [code for code in used if _is_misspelt(column.words[code], notation)])
    texts = {int(column.lines[row]): column.word(row) for row in np.flatnonzero(slips).tolist()}
    return replace(column, word_codes=column.word_codes * ~slips, misspelt=texts)


def point_out_slips(column: Column, notes: Notes) -> None:
    if lines := list(column.misspelt):
        notes.warning(
            f"Column {quoted(column.name)} has a misspelt number, such as "
            f"{quoted(column.misspelt[lines[0]])}, on {describe_lines(lines)}. Its value is taken as unknown"
        )


def _is_misspelt(word: str, notation: Notation) -> bool:
    """Whether the word is a number of its column but for letters among its digits or a slip in its unit."""
    found = amount(word, notation.decimal)
    if found and found.is_sure and found.unit != unit_of(notation.prefix, notation.suffix):
        return False
    start, stop = len(notation.prefix), len(word) - len(notation.suffix)
    unit = notation.prefix + notation.suffix
    wrong = sum(a != b for a, b in zip(word[:start] + word[stop:], unit, strict=False))
    digits = word[start:stop]
    has_digit = any(map(str.isdecimal, digits))
    if start >= stop or wrong > (len(unit) // 4 + has_digit) or not (has_digit or unit):
        return False
    mended = re.sub(r"[^\W\d_]|[#?]|(?<=\d[.,])[.,](?=\d)", "1", digits)
    return (mended != digits or wrong > 0) and is_number(mended)
