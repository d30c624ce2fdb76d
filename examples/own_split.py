"""A split of your own: the model has to extrapolate to the highest values of one column.

cd examples
PYTHONPATH=. drsl run split=custom split._target_=own_split.Highest +split.position=0
"""

from dataclasses import dataclass

import numpy as np

from drsl_cli.contracts import Partition, Table


@dataclass
class Highest:
    position: int = 0

    def __call__(self, table: Table, test_fraction: float, rng: np.random.RandomState) -> Partition:
        ascending = np.argsort(table.values[:, self.position], kind="stable")
        rest, test = np.split(ascending, [round((1 - test_fraction) * len(table))])
        train, validation = np.split(rest, [round(0.8 * len(rest))])
        return Partition(rng.permutation(train), validation, test)
