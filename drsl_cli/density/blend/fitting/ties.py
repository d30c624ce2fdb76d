"""Finding the columns that nearly determine each other, such as a code and its name.

Independent tables would need a component for every combination of such columns, and of every other such set.
"""

import itertools
from collections.abc import Mapping

import numpy as np
from scipy.special import xlogy

from drsl_cli.density.blend.ensemble import ColumnLayout
from drsl_cli.density.blend.labels import NO_CODE, LabelColumn, LabelGroup
from drsl_cli.density.marginal import Marginal
from drsl_cli.tables.pairs import contingency_table
from drsl_cli.tables.schema import Schema
from drsl_cli.tables.split import distinct_rows

_LABEL_TIE, _NUMBER_TIE = 0.3, 0.9
"""The share of one column's entropy that another must explain. A number has more to lose: its slopes."""
_MOST_NUMBERS = 32
_MOST_COLUMNS = 8
_ROOMY_STATES, _MOST_STATES = 64, 1000
"""A group may always have so many states, and never so many. Between them it has few more than a column."""
_SEARCHED_CELLS = 20_000_000
_LEAST_SEARCHED_ROWS = 500
_LEAST_NOVEL_ROWS = 0.001


def find_layout(
    schema: Schema, marginals: list[Marginal], rows: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> ColumnLayout:
    columns = {
        position: column
        for position, (field, marginal) in enumerate(zip(schema.fields, marginals, strict=True))
        if (column := _as_label(position, len(field.states) if field.has_states else None, marginal))
    }
    codes = {position: column.codes(rows[:, position]) for position, column in columns.items()}
    searched = rng.permutation(len(rows))[
        : max(_SEARCHED_CELLS // max(len(columns), 1) ** 2, _LEAST_SEARCHED_ROWS)
    ]
    groups = {position: LabelGroup((column,)) for position, column in columns.items()}
    for _, one, two in _ties(columns, {at: cells[searched] for at, cells in codes.items()}, counts[searched]):
        together = groups[one].columns + groups[two].columns
        if groups[one] is groups[two] or len(together) > _MOST_COLUMNS:
            continue
        joint = _joined(together, np.column_stack([codes[column.position] for column in together]), counts)
        if joint.states <= max(_ROOMY_STATES, 1.25 * max(column.states for column in together)):
            groups |= dict.fromkeys((column.position for column in together), joint)
    kept = [
        group
        for group in dict.fromkeys(groups.values())
        if len(group.columns) > 1 or group.columns[0].numbers is None
    ]
    taken = [column.position for group in kept for column in group.columns]
    return ColumnLayout(np.setdiff1d(np.arange(len(marginals)), taken), tuple(kept))


def _as_label(position: int, states: int | None, marginal: Marginal) -> LabelColumn | None:
    """The chance of a new value is Good and Turing's: the share of the rows whose value was seen once.

    A number that only one or two rows have is no state, since the states are saved. It counts as new.
    """
    masses, numbers = marginal.masses, marginal.values[marginal.shared]
    new = _seen_once(masses) if states is not None else masses[~marginal.shared].sum()
    novelty = float(min((new + _LEAST_NOVEL_ROWS) / masses.sum(), 0.5))
    if states is not None:
        return LabelColumn(position, states, novelty)
    is_code = marginal.is_whole and len(masses) <= _MOST_NUMBERS and np.abs(marginal.values).max() < 2**50
    if is_code and len(numbers) > 1 and novelty <= 1 - _NUMBER_TIE:
        return LabelColumn(position, len(numbers), novelty, numbers)
    return None


def _seen_once(masses: np.ndarray) -> float:
    return masses[masses <= 1].sum()


def _ties(
    columns: Mapping[int, LabelColumn], codes: Mapping[int, np.ndarray], counts: np.ndarray
) -> list[tuple[float, int, int]]:
    """The strength of each tie and its two columns, strongest first."""
    ties = []
    for one, two in itertools.combinations(columns.values(), 2):
        numbers = [column.numbers is not None for column in (one, two)]
        if all(numbers) or max(one.states, two.states) > _MOST_STATES:
            continue
        table = contingency_table(codes[one.position], codes[two.position], counts, (one.states, two.states))
        if not table.any():
            continue
        explained = [_explained(table.T), _explained(table)]
        strength = explained[numbers.index(True)] if any(numbers) else max(explained)
        if strength >= (_NUMBER_TIE if any(numbers) else _LABEL_TIE):
            ties.append((strength, one.position, two.position))
    return sorted(ties, reverse=True)


def _explained(table: np.ndarray) -> float:
    """The share of the second column's entropy that the first explains, with each row left out in turn.

    So a column of many rare states, which would seem to explain everything, does not.
    """
    marginal, own = table.sum(axis=0) / table.sum(), np.minimum(table, 1.0)
    chances = (table - own + marginal) / (table.sum(axis=1, keepdims=True) - own + 1)
    entropy = -xlogy(table, marginal).sum()
    return 1 + xlogy(table, chances).sum() / entropy if entropy > 0 else 0.0


def _joined(columns: tuple[LabelColumn, ...], codes: np.ndarray, counts: np.ndarray) -> LabelGroup:
    """Its states are the combinations seen whole, and a completion of each pattern that fits none."""
    firsts, places = distinct_rows(codes)
    patterns = codes[firsts]
    masses, known = np.bincount(places, counts), patterns != NO_CODE
    whole = known.all(axis=1)
    commonest = np.array([np.bincount(cells + 1, masses, 2)[1:].argmax() for cells in patterns.T])
    states = patterns[whole][np.argsort(-masses[whole], kind="stable")]
    for index in np.lexsort((-masses, -known.sum(axis=1)))[whole.sum() :]:
        if len(states) > 2 * _MOST_STATES:
            break
        agreements = (states == patterns[index]).sum(axis=1)
        if not len(states) or agreements.max() < known[index].sum():
            nearest = states[agreements.argmax()] if len(states) else commonest
            states = np.vstack([states, np.where(known[index], patterns[index], nearest)])
    noise = (_seen_once(masses[whole]) + 0.5) / (masses[whole].sum() + 1) / len(columns)
    return LabelGroup(columns, states, float(noise))
