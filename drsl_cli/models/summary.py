"""What a model knows of its training table beside its distribution."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drsl_cli.models.calibration.histograms import Histograms
from drsl_cli.tables.schema import Schema
from drsl_cli.tables.table import Table


class Summary(NamedTuple):
    histograms: Histograms
    exclusions: np.ndarray
    """As `find_exclusions` gives them."""
    design_effects: np.ndarray
    """(d,): how many rows count as one in each column, since the rows of a group are alike."""
    incomplete: float = 0.0
    """The rows that the histograms lack: empty ones, and those with gaps that the fit had to leave out."""

    def with_ranges(self, schema: Schema) -> Schema:
        fields = [
            field if field.has_states else replace(field, seen=(float(own.points[0]), float(own.points[-1])))
            for field, own in zip(schema.fields, self.histograms, strict=True)
        ]
        return replace(schema, fields=tuple(fields))


def design_effects(table: Table) -> np.ndarray:
    """Kish's: the variance of a share with whole groups drawn, over that with rows drawn. It is the larger of
    those for the share of gaps and for the share up to the median."""
    if table.groups is None:
        return np.ones(table.values.shape[1])
    groups, effects = np.unique(table.groups, return_inverse=True)[1], []
    for cells in table.values.T:
        middle = np.median(np.append(cells[~np.isnan(cells)], np.nan_to_num(cells[0])))
        marks = [own - own.mean() for own in (np.isnan(cells), cells <= middle, cells >= middle)]
        effects.append(max(np.square(np.bincount(groups, own)).sum() / max(own @ own, 1e-9) for own in marks))
    return np.maximum(effects, 1)
