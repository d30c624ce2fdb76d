"""Sugiyama's layered layout of a DAG, in which every arrow points down. Lengths are in points."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, linprog
from scipy.sparse.csgraph import connected_components

_ACROSS, _DOWN = 12.0, 30.0
"""The room between two boxes."""
_NARROWEST = 430.0
_SWEEPS, _PLACING_SWEEPS = 4, 40
_ORDERING_EFFORT = 3000
"""Divided by the number of nodes, this is how many random starts the search for few crossings gets."""


class Layered(NamedTuple):
    centres: np.ndarray
    """(n, 2), with y growing down the page."""
    routes: dict[tuple[int, int], np.ndarray]
    """For each arrow: the points (k, 2) between its ends at which it enters and leaves other layers."""


def layered(dag: np.ndarray, boxes: np.ndarray) -> Layered:
    """`boxes` (n, 2) are the nodes' widths and heights. Unconnected parts go in rows, the largest first."""
    _, part_of = connected_components(dag, directed=False)
    parts = [np.flatnonzero(part_of == part) for part in np.argsort(-np.bincount(part_of), kind="stable")]
    drawn = [_connected(dag[np.ix_(nodes, nodes)], boxes[nodes]) for nodes in parts]
    page = max(_NARROWEST, *(size[0] for _, size in drawn), sum(size.prod() for _, size in drawn) ** 0.5)
    whole, corner, bottom = Layered(np.zeros((len(dag), 2)), {}), np.zeros(2), 0.0
    for nodes, (part, size) in zip(parts, drawn, strict=True):
        if corner[0] + size[0] > page:
            corner = np.array([0, bottom + _DOWN])
        whole.centres[nodes] = part.centres + corner
        whole.routes.update({(nodes[i], nodes[j]): way + corner for (i, j), way in part.routes.items()})
        bottom = max(bottom, corner[1] + size[1])
        corner[0] += size[0] + 2 * _ACROSS
    return whole


def _connected(dag: np.ndarray, boxes: np.ndarray) -> tuple[Layered, np.ndarray]:
    """The layout with its corner at the origin, and its width and height."""
    if len(dag) == 1:
        return Layered(boxes / 2, {}), boxes[0]
    depth, bends = _depths(dag), {}
    # An arrow gets a node of no size in each layer that it passes, so that every link joins adjacent layers.
    for i, j in np.argwhere(dag).tolist():
        bends[i, j] = len(depth) + np.arange(depth[j] - depth[i] - 1)
        depth = np.append(depth, np.arange(depth[i] + 1, depth[j]))
    widths, heights = np.pad(boxes, ((0, len(depth) - len(dag)), (0, 0))).T
    layers = [np.flatnonzero(depth == level) for level in range(depth.max() + 1)]
    links = [np.zeros((len(upper), len(lower))) for upper, lower in pairwise(layers)]
    for (i, j), passed in bends.items():
        for upper, lower in pairwise([i, *passed, j]):
            level = depth[upper]
            # Heavier links at the bends keep long arrows straight.
            weight = 3 ** sum(node >= len(dag) for node in (upper, lower))
            links[level][layers[level] == upper, layers[level + 1] == lower] = weight

    rng, starts = np.random.default_rng(0), np.clip(_ORDERING_EFFORT // len(depth), 1, len(dag))
    tries = (_untangled([rng.permutation(len(layer)) for layer in layers], links) for _ in range(starts))
    orders = min(tries, key=lambda tried: sum(map(_crossings, _in_order(links, tried))))
    layers = [layer[order] for layer, order in zip(layers, orders, strict=True)]
    x = _across(layers, _in_order(links, orders), widths)
    tall = np.array([heights[layer].max() for layer in layers])
    y = np.cumsum(tall + _DOWN) - _DOWN - tall / 2
    centres = np.column_stack([x - (x - widths / 2).min(), y[depth]])
    sides = centres[:, None] + np.multiply.outer(tall[depth], [(0, -0.5), (0, 0.5)])
    routes = {arrow: sides[passed].reshape(-1, 2) for arrow, passed in bends.items()}
    size = np.array([(centres[:, 0] + widths / 2).max(), y[-1] + tall[-1] / 2])
    return Layered(centres[: len(dag)], routes), size


def _depths(dag: np.ndarray) -> np.ndarray:
    """Each node's layer, such that the arrows are as short as they can be in total."""
    parents, children = np.eye(len(dag))[np.argwhere(dag).T]
    lengths = children - parents
    depth = linprog(lengths.sum(axis=0), -lengths, -np.ones(len(lengths)), integrality=1).x
    return np.rint(depth - depth.min()).astype(int)


def _in_order(links: list[np.ndarray], orders: list[np.ndarray]) -> list[np.ndarray]:
    return [link[upper][:, lower] for link, (upper, lower) in zip(links, pairwise(orders), strict=True)]


def _sides(links: list[np.ndarray], level: int) -> list[tuple[int, np.ndarray]]:
    """The layers above and below this one, each with the links to it, as (own nodes, its nodes)."""
    above = [(level - 1, links[level - 1].T)] if level > 0 else []
    return above + ([(level + 1, links[level])] if level < len(links) else [])


def _untangled(orders: list[np.ndarray], links: list[np.ndarray]) -> list[np.ndarray]:
    """Each layer's order, after the barycentre heuristic and then swaps of adjacent nodes."""
    down = [(level + 1, level, link.T > 0) for level, link in enumerate(links)]
    up = [(level, level + 1, link > 0) for level, link in enumerate(links)]
    for level, fixed, linked in (down + up[::-1]) * _SWEEPS:
        met = linked[orders[level]][:, orders[fixed]]
        free = np.flatnonzero(met.any(axis=1))
        barycentres = met[free] @ np.arange(met.shape[1]) / met[free].sum(axis=1)
        orders[level][free] = orders[level][free[np.argsort(barycentres, kind="stable")]]
    for level, order in [*enumerate(orders)] * 2:
        cost = np.sum([_pair_crossings(link[:, orders[other]]) for other, link in _sides(links, level)], 0)
        for place in range(1, len(order)):
            while place and cost[order[place], order[place - 1]] < cost[order[place - 1], order[place]]:
                order[place - 1], order[place], place = order[place], order[place - 1], place - 1
    return orders


def _pair_crossings(link: np.ndarray) -> np.ndarray:
    """[u, v] is how often the links of u and v to another layer cross, if u stands to the left of v."""
    met = np.sign(link)
    return met @ (met.cumsum(axis=1) - met).T


def _crossings(link: np.ndarray) -> float:
    return np.triu(_pair_crossings(link), 1).sum()


def _across(layers: list[np.ndarray], links: list[np.ndarray], widths: np.ndarray) -> np.ndarray:
    """Move each layer in turn as near to its nodes' neighbours as their order and their widths allow."""
    x, down = np.zeros(len(widths)), list(enumerate(layers))
    for level, layer in (down + down[::-1]) * _PLACING_SWEEPS:
        weights = sum(link.sum(axis=1) for _, link in _sides(links, level))
        wanted = sum(link @ x[layers[other]] for other, link in _sides(links, level)) / weights
        packed = np.cumsum(widths[layer] + _ACROSS) - widths[layer] / 2
        x[layer] = packed + isotonic_regression(wanted - packed, weights=weights).x
    return x
