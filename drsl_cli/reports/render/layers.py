"""A layered layout of a DAG, in which every arrow points down. Lengths are in points."""

from typing import NamedTuple

import numpy as np
from grandalf.graphs import Edge, Vertex, graph_core
from grandalf.layouts import SugiyamaLayout, VertexViewer
from scipy.sparse.csgraph import connected_components

_ACROSS, _DOWN = 12.0, 30.0
"""The room between two boxes."""
_SWEEPS = 6.5
_NARROWEST = 430.0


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
    """Sugiyama's layout with its corner at the origin, and its width and height."""
    if len(dag) == 1:
        return Layered(boxes / 2, {}), boxes[0]
    vertices = [Vertex(node) for node in range(len(dag))]
    for vertex, box in zip(vertices, boxes, strict=True):
        vertex.view = VertexViewer(*box)
    arrows = {(i, j): Edge(vertices[i], vertices[j]) for i, j in np.argwhere(dag).tolist()}
    layout = SugiyamaLayout(graph_core(vertices, list(arrows.values())))
    layout.xspace, layout.yspace, layout.dw = _ACROSS, _DOWN, 0
    layout.init_all(inverted_edges=[], optimize=True)
    layout.draw(_SWEEPS)
    for layer in layout.layers:
        # grandalf sometimes lets neighbours overlap.
        free, height = -np.inf, max(vertex.view.h for vertex in layer)
        for view in (vertex.view for vertex in layer):
            view.xy, view.h = (max(view.xy[0], free + view.w / 2), view.xy[1]), height
            free = view.xy[0] + view.w / 2 + _ACROSS
    views = [vertex.view for layer in layout.layers for vertex in layer]
    corners = np.array([np.add(v.xy, (side * v.w, side * v.h)) for v in views for side in (-0.5, 0.5)])
    origin = corners.min(axis=0)

    def route(edge: Edge) -> np.ndarray:
        passed = [vertex.view for _, vertex in sorted(layout.ctrls.get(edge, {}).items())][1:-1]
        return np.reshape([np.add(v.xy, (0, side * v.h)) for v in passed for side in (-0.5, 0.5)], (-1, 2))

    centres = np.array([vertex.view.xy for vertex in vertices]) - origin
    return Layered(centres, {pair: route(edge) - origin for pair, edge in arrows.items()}), np.ptp(
        corners, axis=0
    )
