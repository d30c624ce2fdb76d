"""An order of the variables with the DAG that it gives, and the moves that change it."""

import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from drsl_cli.network.model import parents_of
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.search.parents import ParentChooser, mask_of, members


class Arrangement:
    """A variable's place is a real number, so that a move touches only those that it may be joined to."""

    def __init__(
        self,
        chooser: Callable[[int, int, int], ParentChooser],
        constraints: Constraints,
        start: Sequence[int],
        rng: random.Random,
        rounding: float,
    ) -> None:
        allowed, required = constraints.allowed, constraints.required
        self._rng, self._rounding = rng, rounding
        self._variables = range(len(allowed))
        self._neighbours = [np.flatnonzero(row).tolist() for row in allowed | allowed.T]
        self._required = parents_of(required), parents_of(required.T)
        self._choose = [
            chooser(child, mask_of(np.flatnonzero(allowed[:, child])), mask_of(parents)).choose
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

    @property
    def order(self) -> list[int]:
        return sorted(self._variables, key=self._places.__getitem__)

    @property
    def dag(self) -> np.ndarray:
        dag = np.zeros((len(self._variables),) * 2, dtype=bool)
        for child, choice in enumerate(self._choices):
            dag[members(choice.parents), child] = True
        return dag

    def settle_all(self) -> None:
        """Move each variable to its best place, until none gains."""
        while True:
            gain = self._gain
            self._settle(self._variables)
            if self._gain == gain:
                return

    def shake(self, centre: int) -> None:
        """Throw a variable and those that it is joined to into random places."""
        thrown = [centre, *self._joined(centre)]
        self._rng.shuffle(thrown)
        with self._attempt() as touched:
            for variable in thrown:
                line, slots = self._slots(variable)
                touched += self._move(variable, self._place_in(line, self._rng.choice(slots)))
            self._rng.shuffle(touched)

    def tuck(self, child: int) -> None:
        """Put a variable before one of its parents, with the ancestors that lie between the two.

        This is GRaSP's move (Lam et al., UAI 2022). Alone, the variable would lose its other parents.
        """
        if not self._choices[child].parents:
            return
        parent = self._rng.choice(members(self._choices[child].parents))
        self._renumber()
        places, group = self._places, [child]
        limit = places[parent]
        for variable in group:
            above = members(self._choices[variable].parents)
            group += [other for other in above if places[other] > limit and other not in group]
        if any(parent in self._required[0][variable] for variable in group):
            return
        with self._attempt() as touched:
            for rank, variable in enumerate(sorted(group, key=places.__getitem__), start=1):
                touched += self._move(variable, limit - 1 + rank / (len(group) + 1))
            self._rng.shuffle(touched)
            # The pair goes last, or its first move would be straight back.
            touched.sort(key=lambda variable: variable in (parent, child))

    @contextmanager
    def _attempt(self) -> Iterator[list[int]]:
        """Settle the variables that the block lists, and undo everything if the score ends up lower."""
        saved = self._gain, self._places[:], self._before[:], self._choices[:]
        touched: list[int] = []
        yield touched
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
                for other in self._move(variable, self._place_in(line, best)):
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

    def _move(self, variable: int, place: float) -> list[int]:
        """Returns the members of the families that changed."""
        places, before = self._places, self._before[variable]
        passed = [
            other for other in self._neighbours[variable] if (places[other] < place) != before >> other & 1
        ]
        places[variable] = place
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
        self._renumber()
        return self._place_in(line, slot)

    def _renumber(self) -> None:
        for rank, variable in enumerate(self.order):
            self._places[variable] = rank
