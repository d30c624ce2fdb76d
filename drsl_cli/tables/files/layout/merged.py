"""A sheet's merged cells: names that span rows or columns of the header, and values that span data rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from drsl_cli.tables.files.layout.profile import Profile, Record, share_of_units
from drsl_cli.tables.spelling import is_number, tidy


class Merge(NamedTuple):
    top: int
    bottom: int
    columns: range


class Stack(NamedTuple):
    """The lines of a header with merged cells, and the one name that they give each column."""

    top: int
    bottom: int
    names: list[str]


def header_stacks(head: list[Record], merges: Sequence[Merge]) -> list[Stack]:
    """Export details may be merged just as a header is, so there can be several. The layout picks one."""
    profile, stacks = Profile(head), list[Stack]()
    for record in head:
        if stacks and record.line <= stacks[-1].bottom:
            continue
        own = [merge for merge in merges if merge.top == record.line]
        like, unlike = profile.compare(record)
        is_data = like >= max(len(unlike), 1) and not any(len(merge.columns) > 1 for merge in own)
        if own and len(record.filled) > 1 and not is_data:
            bottom = _bottom(record.line, merges, profile)
            stacks.append(Stack(record.line, bottom, _names(record.line, bottom, merges, head)))
            if len(set(stacks[-1].names) - {""}) >= profile.used and _touches_data(bottom, profile):
                break
        elif len(record.filled) >= max(profile.used, 2):
            break
    return stacks


def _touches_data(line: int, profile: Profile) -> bool:
    below = next((record for record in profile.head if record.line > line), None)
    return below is None or profile.compare(below)[0] > 0


def _bottom(top: int, merges: Sequence[Merge], profile: Profile) -> int:
    rows, bottom = {record.line: record for record in profile.head}, top
    while True:
        own = [merge for merge in merges if top <= merge.top <= bottom]
        if (lowest := max(merge.bottom for merge in own)) > bottom:
            bottom = lowest
        elif (below := rows.get(bottom + 1)) and _names_parts(below, own, profile):
            bottom += 1
        else:
            return bottom


def _names_parts(record: Record, above: list[Merge], profile: Profile) -> bool:
    """Whether the row names the columns of a group that ends just above it."""
    groups = [merge.columns for merge in above if merge.bottom == record.line - 1]
    if not any(sum(bool(cell.strip()) for cell in record.cells[g.start : g.stop]) > 1 for g in groups):
        return False
    like, unlike = profile.compare(record)
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in record.filled if is_number(cell))
    numbered = bool(profile.run(record)) or (years and any(map(is_number, record.filled)))
    return (len(unlike) > like or numbered) and share_of_units(record.filled) <= 0.5


def _names(top: int, bottom: int, merges: Sequence[Merge], head: list[Record]) -> list[str]:
    """Each column's lowest name, with as many of the groups above it as tell it from the others."""
    width = len(head[0].cells)
    grid = {line: list(map(tidy, cells)) for line, cells in head if top <= line <= bottom}
    if len(grid) > 1 and share_of_units([cell for cell in grid[max(grid)] if cell]) > 0.5:
        del grid[max(grid)]
    for merge in merges:
        if merge.top in grid:
            for j in range(merge.columns.start, min(merge.columns.stop, width)):
                grid[merge.top][j] = grid[merge.top][merge.columns.start]
    used = [any(cells[j].strip() for line, cells in head if line >= top) for j in range(width)]
    paths = [[row[j] for row in grid.values() if row[j] and used[j]] for j in range(width)]
    names = [" ".join(path[-1:]) for path in paths]
    for depth in range(2, len(grid) + 1):
        counts = Counter(names)
        groups = {tuple(path[:-1]) for name, path in zip(names, paths, strict=True) if counts[name] > 1}
        names = [
            " ".join(path[-depth:]) if tuple(path[:-1]) in groups else name
            for name, path in zip(names, paths, strict=True)
        ]
    counts = Counter(names)
    return [
        f"{name} {names[: j + 1].count(name)}" if name and counts[name] > 1 else name
        for j, name in enumerate(names)
    ]


def unmerged(records: Iterable[Record], merges: Sequence[Merge], stacks: Sequence[Stack]) -> Iterator[Record]:
    """The rows with each stack as one row of names, and a value that spans rows in each of them."""
    starting = defaultdict(list)
    for merge in merges:
        if merge.bottom > merge.top:
            starting[merge.top].append(merge)
    spans: dict[int, tuple[int, str]] = {}
    coming = list(stacks)
    for line, cells in records:
        if coming and line >= coming[0].top:
            if line == coming[0].bottom:
                yield Record(line, coming.pop(0).names)
            continue
        for j, (bottom, value) in spans.items():
            if line <= bottom and any(cells):
                cells += [""] * (j + 1 - len(cells))
                cells[j] = value
        for merge in starting.get(line, ()):
            if (j := merge.columns.start) < len(cells):
                spans[j] = merge.bottom, cells[j]
        yield Record(line, cells)
