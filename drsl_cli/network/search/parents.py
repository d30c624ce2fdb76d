"""A variable's best parents among those that an order puts before it. A set of variables is a bit mask."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from drsl_cli.network.search.scores import bic, qnml

Gains = Callable[[int, Sequence[int], np.ndarray], np.ndarray]
"""What a score gains when each of some others, on its own, joins a child's parents."""

SCORES = {"bic": bic.parent_gains, "qnml": qnml.parent_gains}

_REMEMBERED = 1024


class ParentSet(NamedTuple):
    gain: float
    """What the score gains over the required parents alone."""
    parents: int


class ParentChooser:
    """Grows a set of parents greedily and then shrinks it, and counts each set only once.

    These are the grow-shrink trees of Andrews et al. (NeurIPS 2023).
    """

    def __init__(self, gains: Gains, child: int, candidates: int, required: int) -> None:
        self._gains, self._child, self._candidates, self._required = gains, child, candidates, required
        self._additions: dict[int, list[tuple[float, int]]] = {}
        self._shrunk: dict[int, ParentSet] = {}
        self._counted: dict[tuple[int, int], float] = {}
        self.choose = lru_cache(_REMEMBERED)(self._choose)

    def _choose(self, available: int) -> ParentSet:
        gain, parents = 0.0, self._required
        while True:
            if (additions := self._additions.get(parents)) is None:
                additions = self._additions[parents] = self._count_additions(parents)
            for more, bit in additions:
                if available & bit:
                    gain, parents = gain + more, parents | bit
                    break
            else:
                break
        if parents not in self._shrunk:
            self._shrunk[parents] = self._shrink(gain, parents)
        return self._shrunk[parents]

    def _count_additions(self, parents: int) -> list[tuple[float, int]]:
        """The candidates that would raise the score, the best first."""
        given, others = members(parents), np.array(members(self._candidates & ~parents), dtype=np.int64)
        if not len(others):
            return []
        gains = self._gains(self._child, given, others)
        ranked = np.argsort(-gains.round(6), kind="stable")
        additions = [(float(gains[i]), 1 << int(others[i])) for i in ranked if gains[i] > 1e-6]
        self._counted |= {(parents, bit): gain for gain, bit in additions}
        return additions

    def _shrink(self, gain: float, parents: int) -> ParentSet:
        while (parents & ~self._required).bit_count() > 1:
            loss, weakest = min((self._loss(parents, one), one) for one in members(parents & ~self._required))
            if loss > 0:
                break
            gain, parents = gain - loss, parents ^ 1 << weakest
        return ParentSet(gain, parents)

    def _loss(self, parents: int, parent: int) -> float:
        key = parents ^ 1 << parent, 1 << parent
        if key not in self._counted:
            self._counted[key] = float(self._gains(self._child, members(key[0]), np.array([parent]))[0])
        return self._counted[key]


def arrow_scores(gains: Gains, dag: np.ndarray) -> np.ndarray:
    """What the score would lose without each arrow; 0 where there is none."""
    scores = np.zeros(dag.shape)
    for parent, child in np.argwhere(dag):
        others = [other for other in np.flatnonzero(dag[:, child]).tolist() if other != parent]
        scores[parent, child] = gains(child, others, np.array([parent]))[0]
    return scores


def mask_of(variables: Iterable[int]) -> int:
    return sum(1 << int(variable) for variable in variables)


def members(mask: int) -> list[int]:
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found
