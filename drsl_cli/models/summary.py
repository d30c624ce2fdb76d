"""What a model knows of its training table beside its distribution."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drsl_cli.models.calibration.histograms import Histograms
from drsl_cli.tables.schema import Schema


class Summary(NamedTuple):
    histograms: Histograms
    exclusions: np.ndarray
    """As `find_exclusions` gives them."""
    incomplete: float = 0.0
    """The rows with gaps that the fit had to leave out."""

    def with_ranges(self, schema: Schema) -> Schema:
        fields = [
            field if field.has_states else replace(field, seen=(float(own.points[0]), float(own.points[-1])))
            for field, own in zip(schema.fields, self.histograms, strict=True)
        ]
        return replace(schema, fields=tuple(fields))
