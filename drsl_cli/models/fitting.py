"""The one road from a table to a fitted model, which the jobs and the estimators both take."""

from dataclasses import replace
from typing import Any

import numpy as np

from drsl_cli.family import Run
from drsl_cli.models.families import FAMILIES
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.imputing.gaps import record_of_gaps
from drsl_cli.models.reference import independent_rows, reference_of
from drsl_cli.settings import plain_values
from drsl_cli.tables.hashing import table_digest
from drsl_cli.tables.schema import Schema
from drsl_cli.tables.table import Table


def fit_model(name: str, table: Table, settings: Any, run: Run, **given: Any) -> tuple[FittedModel, Any]:
    """The model, and the family's records of the fit. `given` goes to the family's `fit`."""
    family = FAMILIES[name]
    fit = family.part("fit")(table, settings, run, **given)
    used = table.row_weights > 0
    provenance = {
        "seed": run.seed,
        "rows": round(independent_rows(table.schema, table.values[used], table.row_weights[used]), 3),
        "table_sha256": table_digest(table.values),
        "gaps": record_of_gaps(table),
        **fit.provenance,
        "settings": plain_values(family.part("settings"), settings),
    }
    reference = reference_of(table, fit, run.seed, family.tail)
    return FittedModel(_with_ranges(table), fit.distribution, provenance, reference), fit.records


def _with_ranges(table: Table) -> Schema:
    used, fields = table.row_weights > 0, []
    for field, column in zip(table.schema.fields, table.values.T, strict=True):
        seen = column[used & ~np.isnan(column)]
        has_range = len(seen) and not field.has_states
        fields.append(replace(field, seen=(float(seen.min()), float(seen.max()))) if has_range else field)
    return replace(table.schema, fields=tuple(fields))
