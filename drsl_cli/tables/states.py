"""Which labels are one state, how states are ordered, and how a later label finds its state."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from drsl_cli.tables.bins import ABOVE, AT_MOST
from drsl_cli.tables.notes import Notes
from drsl_cli.tables.schema import Field
from drsl_cli.tables.spelling import column_setting, fold, listing, number, quoted, tidy


def state_order(state: str) -> tuple[float, str]:
    """Numbers come first, by value, and then words."""
    value = number(state, ".") if "," not in state else math.nan
    return math.inf if math.isnan(value) else value, state


def recode(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """Each code replaced by its entry in `codes`. A gap stays one."""
    return np.array([*codes, np.nan])[np.nan_to_num(values, nan=-1).astype(np.intp)]


def settle_states(
    field: Field, values: np.ndarray, file_columns: Sequence[str], notes: Notes, *, keep_case: bool
) -> tuple[Field, np.ndarray]:
    """The column with its states in order, and with one spelling, the commonest, for each.

    Letter case, a last full stop and a fraction of zeros make no new state. But 007 is not 7, nor 1.10 1.1.
    """
    labels = field.states
    keys = list(map(_key, labels))
    if keep_case or len(set(keys)) == 1:  # Letter case is all that tells AA, Aa and aa apart.
        keys = list(map(_whole, labels))
    counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=len(labels))
    spelling = {keys[state]: labels[state] for state in np.lexsort((np.array(labels, object), counts))}
    if not any(re.fullmatch(r"-?\d*\.\d+", key) for key in keys):  # As pandas writes whole numbers with gaps.
        spelling = {key: _whole(label) for key, label in spelling.items()}
    _point_out_merges(field.name, labels, keys, spelling, notes)
    states = sorted(spelling.values(), key=state_order)
    if twins := next((own for own in _by_value(states).values() if len(own) > 1), None):
        notes.warning(
            f"In column {quoted(field.name)}, {listing(states[code] for code in twins)} are different "
            "states. "
            f"If they are one number, set {column_setting('kinds', field.name, file_columns, 'number')}"
        )
    codes = {state: code for code, state in enumerate(states)}
    return replace(field, states=tuple(states)), recode(values, [codes[spelling[key]] for key in keys])


def _point_out_merges(
    name: str, labels: Sequence[str], keys: list[str], spelling: dict[str, str], notes: Notes
) -> None:
    forms = defaultdict(set)
    for label, key in zip(labels, keys, strict=True):
        forms[key].add(label)
    merged = {
        form: spelling[key]
        for key, own in forms.items()
        if len(own) > 1
        for form in sorted(own - {spelling[key]})
    }
    if merged:
        by_case = any(_whole(form) != _whole(state) for form, state in merged.items())
        remedy = ". If they are different states, set dataset.keep_case=true" * by_case
        notes.warning(
            f"In column {quoted(name)}, read {listing(merged)} as {listing(merged.values())}{remedy}"
        )


def state_finder(states: Sequence[str], cuts: Sequence[float] = ()) -> Callable[[str], int | None]:
    """From a label to its state's code: as spelled, else as a number to cut, else in another spelling."""
    exact = {state: code for code, state in enumerate(states)}
    known = {_key(state): code for code, state in enumerate(states)}
    known |= {tidy(state): code for code, state in enumerate(states)}
    by_value = {value: own[0] for value, own in _by_value(states).items() if len(own) == 1}
    # A state may have come from single precision, as 0.10000000149011612 does from 0.1.
    narrow = {value: code for value, code in by_value.items() if float(np.float32(value)) == value}
    by_value = {float(str(np.float32(value))): code for value, code in narrow.items() if value % 1} | by_value
    cuts = cuts or cuts_of(states)

    def find(label: str) -> int | None:
        if label in exact:
            return exact[label]
        value = number(label, ".")
        if cuts and not math.isnan(value):
            return bisect_left(cuts, value)
        return known.get(tidy(label), known.get(_key(label), by_value.get(value)))

    return find


def is_respelled(label: str, state: str) -> bool:
    """Whether the label found its state only as a number, as 07 finds 7."""
    return _key(label) != _key(state)


def cuts_of(states: Sequence[str]) -> tuple[float, ...]:
    """Format 1 of a saved network has no bins: it shows a cut only by the names of two states."""
    cut = states[0].removeprefix(AT_MOST) if states else ""
    is_cut = list(states[:2]) == [AT_MOST + cut, ABOVE + cut] and not math.isnan(number(cut, "."))
    return (number(cut, "."),) if is_cut else ()


def _whole(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def _key(label: str) -> str:
    """The same for Yes, yes and "yes.", and for 1.0 and 1."""
    return _whole(re.sub(r"(?<=[^\W\d])\.$", "", fold(label)))


def _by_value(states: Sequence[str]) -> dict[float, list[int]]:
    """The codes of the states that spell each number. Long codes are past a float's precision."""
    codes = defaultdict(list)
    for code, state in enumerate(states):
        if abs(value := number(state, ".")) < 2**53:
            codes[value].append(code)
    return codes
