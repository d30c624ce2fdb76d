"""A blend as JSON values and arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.blend.ensemble import ColumnLayout, Ensemble
from drsl_cli.density.blend.labels import LabelColumn, LabelGroup
from drsl_cli.density.blend.members import COMPONENT_ARRAYS, Members
from drsl_cli.density.blend.upgrade import possible_values_of_version_2
from drsl_cli.density.blend.views import View
from drsl_cli.family import Stored
from drsl_cli.monitor import Arrays
from drsl_cli.tables.schema import Schema

_PARAMETERS = ("sizes", *COMPONENT_ARRAYS)
_KEYS = {"dof": "freedom", "point_mass": "spike", "snap_radius": "pull"}
"""The fields that are stored under another name."""


def pack(ensemble: Ensemble, fill_weights: np.ndarray, possible: Sequence[PossibleValues]) -> Stored:
    arrays = {"weights": ensemble.weights, "fill_weights": fill_weights}
    for members in ensemble.sets:
        arrays |= member_arrays(members)
    groups = [
        _plain(group, f"group{number}", arrays)
        | {"columns": [_plain(column, f"column{column.position}", arrays) for column in group.columns]}
        for number, group in enumerate(ensemble.layout.groups)
    ]
    numeric = [
        {"position": int(position), **_plain(values, f"column{position}", arrays)}
        for position, values in zip(ensemble.layout.numeric, possible, strict=True)
    ]
    views = [_name(members.view) for members in ensemble.sets]
    description = {"views": views, "numeric": numeric, "groups": groups, "tempering": ensemble.tempering}
    return Stored("blend", description, arrays)


def unpack(stored: Stored, schema: Schema) -> tuple[Ensemble, np.ndarray, tuple[PossibleValues, ...]]:
    """Parts that do not fit each other raise a ValueError, since the kernels check no bounds."""
    description, arrays = stored.description, stored.arrays
    groups = []
    for number, group in enumerate(description["groups"]):
        columns = tuple(
            _built(LabelColumn, part, f"column{part['position']}", arrays) for part in group["columns"]
        )
        groups.append(_built(LabelGroup, {**group, "columns": columns}, f"group{number}", arrays))
    layout = ColumnLayout(
        np.array([part["position"] for part in description["numeric"]], np.intp), tuple(groups)
    )
    sets = tuple(members_from(arrays, name == "warped", len(groups)) for name in description["views"])
    ensemble = Ensemble(layout, sets, arrays["weights"], description.get("tempering", 0.0))
    _check(ensemble, arrays, schema)
    possible = tuple(
        possible_values_of_version_2(part, arrays, ensemble, column)
        if description.get("version") == 2
        else _built(PossibleValues, part, f"column{part['position']}", arrays)
        for column, part in enumerate(description["numeric"])
    )
    return ensemble, arrays["fill_weights"], possible


def member_arrays(members: Members) -> dict[str, np.ndarray]:
    arrays = {_KEYS.get(name, name): getattr(members, name) for name in _PARAMETERS}
    arrays |= {"view": members.view.parameters, "curved": members.view.curved}
    arrays |= {f"table{number}": table for number, table in enumerate(members.tables)}
    return {f"{_name(members.view)}.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}


def members_from(arrays: Arrays, warped: bool, groups: int) -> Members:
    prefix = "warped" if warped else "scaled"
    parameters = arrays[f"{prefix}.view"]
    return Members(
        view=View(warped, parameters, arrays.get(f"{prefix}.curved", np.full(parameters.shape[-1], warped))),
        tables=tuple(arrays[f"{prefix}.table{number}"] for number in range(groups)),
        **{name: arrays[f"{prefix}.{_KEYS.get(name, name)}"] for name in _PARAMETERS},
    )


def _name(view: View) -> str:
    return "warped" if view.warped else "scaled"


def _plain(part: Any, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """A dataclass's fields. Those that are arrays go to `arrays` instead."""
    values = {_KEYS.get(field.name, field.name): getattr(part, field.name) for field in fields(part)}
    large = {name for name, value in values.items() if isinstance(value, np.ndarray)}
    arrays |= {f"{prefix}.{name}": np.ascontiguousarray(values[name]) for name in sorted(large)}
    return {name: value for name, value in values.items() if name not in large}


def _built(kind: Any, values: Mapping[str, Any], prefix: str, arrays: Arrays) -> Any:
    keys = [_KEYS.get(field.name, field.name) for field in fields(kind)]
    return kind(*(values[key] if key in values else arrays[f"{prefix}.{key}"] for key in keys))


def _check(ensemble: Ensemble, arrays: Arrays, schema: Schema) -> None:
    layout, width, count = ensemble.layout, len(ensemble.layout.numeric), len(ensemble.sizes)
    shapes = [(ensemble.weights, (count,)), (arrays["fill_weights"], (len(schema.fields), count))]
    for members in ensemble.sets:
        size = members.sizes.sum()
        shapes += [(members.view.parameters, (4, width)), (members.view.curved, (width,))]
        shapes += [(members.dof, (size,)), (members.proportions, (size,))]
        shapes += [(members.centres, (size, width)), (members.scatters, (size, width, width))]
        shapes += [
            (table, (group.states, size)) for table, group in zip(members.tables, layout.groups, strict=True)
        ]
    states = {at: column.states for at, (_, _, column) in layout.labels.items() if column.numbers is None}
    if (
        any(array.shape != shape or not np.isfinite(array).all() for array, shape in shapes)
        or sorted([*layout.numeric, *layout.labels]) != list(range(len(schema.fields)))
        or states != {at: len(field.states) for at, field in enumerate(schema.fields) if field.has_states}
    ):
        raise ValueError("its arrays do not fit its columns")
