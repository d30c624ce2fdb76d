"""Search over the orders of the variables (BOSS: Andrews et al., NeurIPS 2023).

An order gives a DAG, in which each variable takes its best parents among those before it. Each variable moves
to its best place until none gains. Then a few neighbours at a time are thrown to random places, and what the
search makes of that is kept unless it is worse.
"""

import random
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.model import parents_of, topological_order
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.search.counting import Tally
from drsl_cli.network.search.parents import ParentChooser, mask_of, members

SHAKES = 10


class Ordered(NamedTuple):
    dag: np.ndarray
    """Boolean (n, n): `dag[parent, child]`."""
    order: list[int]
    """The variables, each after its parents. A later search can start from it."""


def order_search(
    table: Tally | DiscreteData,
    skeleton: np.ndarray | None = None,
    *,
    weights: np.ndarray | None = None,
    constraints: Constraints | None = None,
    start: Sequence[int] | None = None,
    shakes: int = SHAKES,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Ordered:
    """The best DAG that the search finds, with no edge outside the `skeleton` but the required ones.

    `weights` go with a `DiscreteData`; a `Tally` has its own. `start` is an order that puts each required
    parent before its child. Each variable's neighbourhood is shaken `shakes` times: with 0, the search stops
    at the first order that no move improves, which is quick and suits a good start.
    """
    tally = table if isinstance(table, Tally) else Tally.of(table, weights)
    n = len(tally.sizes)
    constraints = (constraints or Constraints.none(n)).within(skeleton)
    if start is None:
        start = topological_order(parents_of(constraints.required))
    search = _Search(tally, constraints, start, random.Random(seed))
    search.settle_all()
    for done in range(1, shakes + 1):
        for variable in range(n):
            search.shake(variable)
        progress("Searching orders", done, shakes)
    search.settle_all()
    return search.result()


class _Search:
    """A variable's place is a real number, so that a move touches only those that it may be joined to."""

    def __init__(
        self, tally: Tally, constraints: Constraints, start: Sequence[int], rng: random.Random
    ) -> None:
        allowed, required = constraints.allowed, constraints.required
        self._rng, self._rounding = rng, 1e-9 * max(tally.total, 1000)
        self._variables = range(len(allowed))
        self._neighbours = [np.flatnonzero(row).tolist() for row in allowed | allowed.T]
        self._required = parents_of(required), parents_of(required.T)
        self._choose = [
            ParentChooser(tally, child, np.flatnonzero(allowed[:, child]), mask_of(parents)).choose
            for child, parents in enumerate(self._required[0])
        ]
        self._places: list[float] = np.argsort(start).tolist()
        if any(self._places[parent] > self._places[child] for parent, child in np.argwhere(required)):
            raise ValueError("the starting order reverses a required arrow")
        self._before = [
            mask_of(other for other in others if self._places[other] < place)
            for others, place in zip(self._neighbours, self._places, strict=True)
        ]
        self._choices = [choose(before) for choose, before in zip(self._choose, self._before, strict=True)]
        self._gain = 0.0

    def result(self) -> Ordered:
        dag = np.zeros((len(self._variables),) * 2, dtype=bool)
        for child, choice in enumerate(self._choices):
            dag[members(choice.parents), child] = True
        return Ordered(dag, sorted(self._variables, key=self._places.__getitem__))

    def settle_all(self) -> None:
        while True:
            gain = self._gain
            self._settle(self._variables)
            if self._gain == gain:
                return

    def shake(self, centre: int) -> None:
        saved = self._gain, self._places[:], self._before[:], self._choices[:]
        thrown = [centre, *self._joined(centre)]
        self._rng.shuffle(thrown)
        touched = []
        for variable in thrown:
            line, slots = self._slots(variable)
            touched += self._move(variable, line, self._rng.choice(slots))
        self._rng.shuffle(touched)
        self._settle(touched)
        if self._gain < saved[0] - self._rounding:
            self._gain, self._places, self._before, self._choices = saved

    def _joined(self, variable: int) -> list[int]:
        parents, choices = self._choices[variable].parents, self._choices
        return [
            other
            for other in self._neighbours[variable]
            if parents >> other & 1 or choices[other].parents >> variable & 1
        ]

    def _settle(self, variables: Iterable[int]) -> None:
        """Move each to its best place, and then those whose arrows that changed."""
        queue = deque(dict.fromkeys(variables))
        while queue:
            variable = queue.popleft()
            line, slots = self._slots(variable)
            gains = self._gains(variable, line)
            best = max(slots, key=gains.__getitem__)
            if gains[best] > gains[self._before[variable].bit_count()] + self._rounding:
                for other in self._move(variable, line, best):
                    if other != variable and other not in queue:
                        queue.append(other)

    def _slots(self, variable: int) -> tuple[list[int], range]:
        """Its neighbours in order, and how many of them may come before it."""
        line = sorted(self._neighbours[variable], key=self._places.__getitem__)
        parents, children = self._required
        first = max(map(line.index, parents[variable]), default=-1) + 1
        return line, range(first, min(map(line.index, children[variable]), default=len(line)) + 1)

    def _gains(self, variable: int, line: list[int]) -> list[float]:
        """The score, up to a constant, with the variable after 0, 1, 2... of its neighbours."""
        choose, bit = self._choose[variable], 1 << variable
        before, others = 0, 0.0
        gains = [choose(0).gain]
        for other in line:
            flipped, now = self._choose[other](self._before[other] ^ bit).gain, self._choices[other].gain
            others += flipped - now if self._before[other] & bit else now - flipped
            before |= 1 << other
            gains.append(choose(before).gain + others)
        return gains

    def _move(self, variable: int, line: list[int], slot: int) -> list[int]:
        """Put it after `slot` of its neighbours. Returns the families that changed."""
        now = self._before[variable].bit_count()
        passed = line[min(now, slot) : max(now, slot)]
        self._places[variable] = self._place_in(line, slot)
        self._before[variable] ^= mask_of(passed)
        for other in passed:
            self._before[other] ^= 1 << variable
        touched = 0
        for child in (variable, *passed):
            old, new = self._choices[child], self._choose[child](self._before[child])
            if new.parents != old.parents:
                self._choices[child] = new
                self._gain += new.gain - old.gain
                touched |= 1 << child | old.parents | new.parents
        return members(touched)

    def _place_in(self, line: list[int], slot: int) -> float:
        places = self._places
        low = places[line[slot - 1]] if slot else -1.0
        high = places[line[slot]] if slot < len(line) else len(places)
        if high - low > 1e-9:
            return low + (high - low) * self._rng.uniform(0.1, 0.9)
        for rank, variable in enumerate(sorted(self._variables, key=places.__getitem__)):
            places[variable] = rank
        return self._place_in(line, slot)
