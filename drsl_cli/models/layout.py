"""What of a model goes into the JSON and what into the tensors, and how earlier versions are read."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from drsl_cli.devices import DeviceName
from drsl_cli.family import Stored
from drsl_cli.models.families import load_distribution
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.reference import Reference
from drsl_cli.monitor import Arrays
from drsl_cli.tables.schema import Field, Schema

_SCHEMA = tuple(field.name for field in fields(Schema) if field.name != "fields")
_JUDGE = "judge."
_REFERENCE = ("rows", "weights", "columns", "worth", "exclusions")


def take_apart(model: FittedModel) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    stored, schema = model.distribution.stored(), model.schema
    description: dict[str, Any] = {
        "kind": stored.kind,
        "columns": schema.names,
        "fields": [{key: value for key, value in asdict(field).items() if value} for field in schema.fields],
        **{key: getattr(schema, key) for key in _SCHEMA if getattr(schema, key) is not None},
        "provenance": dict(model.provenance),
        **stored.description,
    }
    arrays = dict(stored.arrays)
    if reference := model.reference:
        arrays |= {f"reference.{name}": getattr(reference, name) for name in _REFERENCE}
        if reference.judge:
            judge = reference.judge.stored()
            description["judge"] = {"kind": judge.kind, **judge.description}
            arrays |= {_JUDGE + name: array for name, array in judge.arrays.items()}
    # safetensors stores an array's memory as it lies, whatever its strides.
    return description, {name: np.asarray(array, order="C") for name, array in arrays.items()}


def assemble(description: Mapping[str, Any], arrays: Arrays, device: DeviceName) -> FittedModel:
    """The inverse of `take_apart`."""
    entries = _fields_of_version_1(description) if description["version"] == 1 else description["fields"]
    others = {key: _frozen(description[key]) for key in _SCHEMA if key in description}
    schema = Schema(tuple(map(_field, description["columns"], entries)), **others)
    distribution = load_distribution(Stored(description["kind"], description, arrays), schema, device)
    reference = judge = None
    if entry := description.get("judge"):
        own = {name.removeprefix(_JUDGE): array for name, array in arrays.items() if name.startswith(_JUDGE)}
        judge = load_distribution(
            Stored(entry["kind"], {**entry, "version": description["version"]}, own), schema, device
        )
    if "reference.rows" in arrays:
        reference = Reference(judge=judge, **{name: arrays[f"reference.{name}"] for name in _REFERENCE})
    return FittedModel(schema, distribution, description["provenance"], reference)


def _field(name: str, entry: Mapping[str, Any]) -> Field:
    return Field(**{key: _frozen(item) for key, item in {**entry, "name": name}.items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _fields_of_version_1(description: Mapping[str, Any]) -> list[dict[str, Any]]:
    if "states" in description:
        return [{"kind": "label", "states": states} for states in description["states"]]
    return [{} for _ in description["columns"]]
