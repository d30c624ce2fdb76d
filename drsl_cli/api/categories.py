"""Between a DataFrame's values and the codes of a network's states."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from drsl_cli.errors import UserError
from drsl_cli.network.data import MISSING_STATE, DiscreteData
from drsl_cli.network.inference import MISSING
from drsl_cli.network.model import Network
from drsl_cli.tables.matching import state_finder
from drsl_cli.tables.spelling import listing, quoted


def discrete_data(frame: pd.DataFrame) -> DiscreteData:
    try:
        return DiscreteData.from_frame(frame)
    except TypeError as error:
        raise TypeError(f"Each cell of the argument must be a string or a number ({error})") from None


def codes_in(network: Network, frame: pd.DataFrame, *, ignore_unknown: bool) -> np.ndarray:
    """A value that is no state's exact name is matched as the commands match a file's cells."""
    data = discrete_data(frame)
    codes = np.empty(data.codes.shape, dtype=np.int64)
    for variable, (name, states) in enumerate(zip(network.names, network.states, strict=True)):
        find, labels = state_finder(states), data.states[variable]
        exact = {state: code for code, state in enumerate(states)} | {MISSING_STATE: MISSING}
        found = [exact[label] if label in exact else find(label) for label in labels]
        if None in found and not ignore_unknown:
            raise UserError(
                f"{quoted(labels[found.index(None)])} is no state of {quoted(name)} ({listing(states)})",
                "Correct it, or treat it as missing with handle_unknown='ignore'",
            )
        codes[:, variable] = np.array([MISSING if code is None else code for code in found])[
            data.codes[:, variable]
        ]
    return codes


def values_seen(frame: pd.DataFrame, data: DiscreteData) -> list[pd.Series]:
    """For each variable, the value that each of its states has in the frame."""
    firsts = (np.unique(codes, return_index=True)[1] for codes in data.codes.T)
    return [frame.iloc[rows, variable].reset_index(drop=True) for variable, rows in enumerate(firsts)]


def values_named(states: Sequence[str]) -> pd.Series:
    """A saved model keeps only the states' names. If they all spell numbers or booleans, they are those."""
    names = pd.Series([None if state == MISSING_STATE else state for state in states], dtype=object)
    if set(names.dropna()) <= {"False", "True"}:
        return names.map({"False": False, "True": True})
    numbers = pd.to_numeric(names, errors="coerce")
    spelled = discrete_data(numbers.to_frame())
    exact = [spelled.states[0][code] for code in spelled.codes[:, 0]] == list(states)
    return numbers if exact else names.infer_objects()


def fill(column: pd.Series, values: pd.Series) -> pd.Series:
    """The column with its gaps taken from the same rows of `values`, in its own type where possible."""
    gaps = column.isna().to_numpy()
    if not gaps.any():
        return column
    filled = pd.Series(np.where(gaps, values.to_numpy(object), column.to_numpy(object)), column.index)
    if isinstance(column.dtype, pd.CategoricalDtype) and not filled.isin(column.cat.categories).all():
        return filled.astype("category")
    if not gaps.all():  # An empty column's type says nothing.
        with contextlib.suppress(ValueError, TypeError):
            return filled.astype(column.dtype)
    return filled.infer_objects()
