"""Nested settings as the flat columns of results.csv, under the names that a user types."""

from collections.abc import Mapping
from typing import Any

_NOT_COLUMNS = ("device", "model.name", "model.job", "dataset.name", "dataset.kind", "dataset.source")
"""These have a column already, or do not tell results apart."""


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def setting_columns(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        "recipe" if key == "recipe.name" else key: as_text(value)
        for key, value in flatten(values).items()
        if not any(f"{key}.".startswith(f"{name}.") for name in _NOT_COLUMNS)
    }


def as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    # A file's name need not be valid Unicode.
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()
