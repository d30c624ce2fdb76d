"""A user's forbidden arrows, required arrows and tiers, turned from names into constraints."""

import difflib
import re
from collections.abc import Iterator, Sequence

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.network.model import cycle_in, parents_of
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.settings import Column, Entries, PriorSettings
from drsl_cli.tables.spelling import quoted

EVERY_OTHER = "*"
_SEPARATOR = re.compile("->|:")


def constraints_from(prior: PriorSettings, names: Sequence[str]) -> Constraints:
    """Refuses an unknown name, a required cycle, and a required arrow that the rest forbids."""
    forbidden = _Reader("prior.forbid", names).arrows(prior.forbid)
    required = _Reader("prior.require", names).arrows(prior.require)
    backward = _Reader("prior.tiers", names).backward(prior.tiers)
    for key, barred in ("prior.forbid", forbidden), ("prior.tiers", backward):
        for parent, child in np.argwhere(required & barred)[:1]:
            arrow = f"{quoted(names[parent])} -> {quoted(names[child])}"
            raise UserError(f"prior.require asks for {arrow}, which {key} rules out", "Remove one of the two")
    if cycle := cycle_in(parents_of(required), names):
        raise UserError(f"The arrows of prior.require make a cycle: {cycle}", "Remove one of them")
    return Constraints(Constraints.none(len(names)).allowed & ~forbidden & ~backward, required)


class _Reader:
    """A column's own name always wins over any other reading of the same text."""

    def __init__(self, key: str, names: Sequence[str]) -> None:
        self._key, self._names = key, names
        self._index = {name: index for index, name in enumerate(names)}

    def arrows(self, entries: Entries) -> np.ndarray:
        found = np.zeros((len(self._names),) * 2, dtype=bool)
        is_one_pair = len(entries) == 2 and all(self._is_column(entry) for entry in entries)
        for entry in [entries] if is_one_pair else entries:
            parents, children = map(self._columns, self._ends(entry))
            if len(parents) == 1 and parents == children:
                cause = f"{self._key} has an arrow from {quoted(self._names[parents[0]])} to itself"
                raise UserError(cause, "Name two different columns")
            found[np.ix_(parents, children)] = True
        np.fill_diagonal(found, False)
        return found

    def backward(self, entries: Entries) -> np.ndarray:
        """The arrows into an earlier tier. A lone tier comes before all the other columns."""
        tiers = np.full(len(self._names), np.nan)
        rest = 1.0 if len(entries) == 1 else np.nan
        for tier, entry in enumerate(entries):
            for name in entry if isinstance(entry, tuple) else [entry]:
                if name == EVERY_OTHER and name not in self._index:
                    rest = tier
                    continue
                (column,) = self._columns(name)
                if tiers[column] < tier:
                    cause = f"{self._key} has {quoted(self._names[column])} in two tiers"
                    raise UserError(cause, "Keep it in one")
                tiers[column] = tier
        tiers[np.isnan(tiers)] = rest
        return tiers[:, None] > tiers

    def _ends(self, entry: Column | tuple) -> Sequence[Column]:
        if isinstance(entry, tuple) and len(entry) == 2:
            return entry
        readings = list(self._readings(entry)) if isinstance(entry, str) else []
        known = [ends for ends in readings if all(map(self._is_column, ends))]
        if len(known) > 1:
            raise UserError(
                f"{self._key} has {quoted(str(entry))}, which could be two arrows", "Write [FROM,TO]"
            )
        if not readings:
            shown = f"[{','.join(map(str, entry))}]" if isinstance(entry, tuple) else entry
            raise UserError(
                f"Bad setting {self._key}={shown}: it is no arrow", "Write each as FROM:TO or [FROM,TO]"
            )
        return max(readings, key=lambda ends: sum(map(self._is_column, ends)))

    def _readings(self, text: str) -> Iterator[tuple[str, ...]]:
        for match in _SEPARATOR.finditer(text):
            ends = text[: match.start()], text[match.end() :]
            yield tuple(end if end in self._index else end.strip() for end in ends)

    def _is_column(self, name: object) -> bool:
        return isinstance(name, int) or name in self._index or name == EVERY_OTHER

    def _columns(self, name: Column) -> list[int]:
        """An integer, which only Python can give, is a position from 0."""
        if str(name) in self._index:
            return [self._index[str(name)]]
        if name == EVERY_OTHER:
            return list(range(len(self._names)))
        if isinstance(name, int) and 0 <= name < len(self._names):
            return [name]
        near = difflib.get_close_matches(str(name), self._names, n=1)
        raise UserError(
            f"{self._key} names {quoted(str(name))}, which is none of the network's columns",
            f"The nearest is {quoted(near[0])}"
            if near
            else "Check its spelling, and that it is not left out",
        )
