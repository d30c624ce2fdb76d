"""Which arrows a search may draw, and which it must."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Constraints:
    """Boolean (n, n) matrices, `[parent, child]`. Required arrows are allowed, and make no cycle."""

    allowed: np.ndarray
    required: np.ndarray

    @classmethod
    def none(cls, variables: int) -> Self:
        return cls(~np.eye(variables, dtype=bool), np.zeros((variables, variables), dtype=bool))

    def within(self, skeleton: np.ndarray) -> Self:
        """Allow only the skeleton's edges. A required arrow stays, inside the skeleton or not."""
        return type(self)(self.allowed & np.asarray(skeleton, dtype=bool) | self.required, self.required)

    def imposed_on(self, skeleton: np.ndarray) -> np.ndarray:
        """The skeleton with each required edge, and without those that are allowed in neither direction."""
        return skeleton & (self.allowed | self.allowed.T) | self.required | self.required.T

    def among(self, variables: np.ndarray) -> Self:
        """For the variables with these indices, in this order."""
        pairs = np.ix_(variables, variables)
        return type(self)(self.allowed[pairs], self.required[pairs])
