"""What the estimators of numbers and labels together share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from drsl_cli.api.base import ValidatingEstimator
from drsl_cli.errors import UserError
from drsl_cli.tables.frames import from_frame
from drsl_cli.tables.schema import Kind
from drsl_cli.tables.table import Table

_KINDS = ("number", "count", "label")


class MixedEstimator(ValidatingEstimator):
    kinds: Mapping[str, Kind] | None

    @property
    def kinds_(self) -> dict[str, Kind]:
        return {field.name: field.kind for field in self._model.schema.fields}

    def _table(self, frame: pd.DataFrame, weights: np.ndarray) -> Table:
        kinds = {} if self.kinds is None else self.kinds
        if not isinstance(kinds, Mapping) or any(kind not in _KINDS for kind in kinds.values()):
            raise UserError(
                f"Bad setting kinds={kinds}", "Give a dict from names to 'number', 'count' or 'label'"
            )
        return from_frame(frame, kinds, weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
