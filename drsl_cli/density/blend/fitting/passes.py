"""One pass of EM over the rows: what it returns, and how the CPU makes it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from drsl_cli.compute.simd import aligned_zeros
from drsl_cli.density.blend import kernels
from drsl_cli.density.blend.members import Members, extend, pair_products
from drsl_cli.density.blend.parallel import Mapper

_BLOCK_NUMBERS = 2**16
_LEAST_BLOCK = 64
_MOST_STRIPES = 64
_LEAST_STRIPE = 2048


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows as one view's members learn from them."""

    coordinates: np.ndarray
    """(n, d), with NaN in the gaps."""
    patterns: np.ndarray
    """(n, groups): the number of each group's pattern of codes, counted through all the groups."""
    counts: np.ndarray


class Moments(NamedTuple):
    occupancy: np.ndarray
    """(C,): the sum of the responsibilities."""
    products: np.ndarray
    """(C, d + 1, d + 1): the expected sum of weight times the outer product of the extended row."""
    label_masses: np.ndarray
    """(patterns, C): the sum of the responsibilities for the rows with each pattern."""


class Passes(Protocol):
    def moments(self, members: Members, log_labels: np.ndarray) -> Moments:
        """`log_labels` (patterns, C) is the log-probability of each pattern of codes."""


class CompiledPasses:
    """BLAS does what is the same in every row, and a kernel the gaps, the labels and the responsibilities."""

    def __init__(self, rows: Rows, each: Mapper = map) -> None:
        self._rows, self._each = rows, each
        self._extended = extend(rows.coordinates)
        self._gaps = np.ascontiguousarray(np.isnan(rows.coordinates))
        # The stripes depend on the rows alone, so that sums round alike with any number of threads.
        count = len(rows.counts)
        stripes = min(max(count // _LEAST_STRIPE, 1), _MOST_STRIPES)
        self._stripes = [range(count * at // stripes, count * (at + 1) // stripes) for at in range(stripes)]

    def moments(self, members: Members, log_labels: np.ndarray) -> Moments:
        bounds, (components, width) = np.append(0, members.sizes.cumsum()), members.centres.shape
        lines = map(kernels.in_lines, (members.quadratics, members.dof, members.log_heights, log_labels))
        add_stripe = partial(self._stripe, (bounds, kernels.slopes_in_lanes(members), *lines))
        parts = self._each(add_stripe, self._stripes)
        totals = next(parts)
        for part in parts:
            for total, addition in zip(totals, part, strict=True):
                total += addition
        pairs, occupancy, gap_moments, label_masses = totals
        half = np.zeros((components, width + 1, width + 1))
        by_component = gap_moments.transpose(0, 3, 1, 2).reshape(len(occupancy), width, width + 1)
        half[:, :width] = by_component[:components]
        first, second = np.triu_indices(width + 1)
        half[:, first, second] += pairs[:, :components].T * np.where(first == second, 0.5, 1.0)
        return Moments(occupancy[:components], half + half.transpose(0, 2, 1), label_masses[:, :components])

    def _stripe(self, parameters: tuple[np.ndarray, ...], stripe: range) -> tuple[np.ndarray, ...]:
        bounds, slopes, quadratics, dof, log_heights, log_labels = parameters
        pairs, *sums = (aligned_zeros(*like.shape) for like in (quadratics, dof, slopes, log_labels))
        step = max(_BLOCK_NUMBERS // sum(quadratics.shape), _LEAST_BLOCK)
        room = kernels.workspace(self._gaps[stripe.start : stripe.stop], len(slopes))
        for start in stripe[::step]:
            block = slice(start, min(start + step, stripe.stop))
            rows = (
                part[block] for part in (self._extended, self._gaps, self._rows.patterns, self._rows.counts)
            )
            products = pair_products(self._extended[block])
            weights = products @ quadratics
            kernels.expect(*rows, bounds, dof, log_heights, slopes, log_labels, room, weights, *sums)
            pairs += products.T @ weights
        return pairs, *sums
