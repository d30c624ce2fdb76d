"""A graph's edges as CSV, DOT and GraphML."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from drsl_cli.files import atomic_path, write_csv, write_text
from drsl_cli.results import as_text

_Edge = tuple[str, str, dict[str, float | bool]]
"""The names of its ends, and its attributes."""

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def edges(graph: np.ndarray, directed: bool) -> list[tuple[int, int]]:
    """Each arrow, or each undirected edge once, in the order of the variables."""
    return [(i, j) for i, j in np.argwhere(graph if directed else np.triu(graph | graph.T)).tolist()]


def write_graph(
    folder: Path,
    names: Sequence[str],
    graph: np.ndarray,
    *,
    directed: bool,
    attributes: Mapping[str, np.ndarray] | None = None,
    stem: str = "edges",
) -> None:
    """Write STEM.csv, STEM.dot and STEM.graphml. An attribute is a matrix of numbers or booleans."""
    attributes = attributes or {}
    links = [
        (names[i], names[j], {key: values[i, j].item() for key, values in attributes.items()})
        for i, j in edges(graph, directed)
    ]
    rows = ((source, target, *values.values()) for source, target, values in links)
    write_csv(folder / f"{stem}.csv", ("source", "target", *attributes), rows)
    write_text(folder / f"{stem}.dot", _dot(names, links, directed))
    _write_graphml(folder / f"{stem}.graphml", names, links, directed)


def _dot(names: Sequence[str], links: Sequence[_Edge], directed: bool) -> str:
    kind, link = ("digraph", "->") if directed else ("graph", "--")
    # Graphviz reads HTML entities in labels, hence the label beside the name.
    lines = [f"{_quoted(name)} [label={_quoted(name.replace('&', '&amp;'))}]" for name in names]
    for source, target, values in links:
        listed = ", ".join(f"{_quoted(key)}={_quoted(as_text(value))}" for key, value in values.items())
        lines.append(f"{_quoted(source)} {link} {_quoted(target)}" + (f" [{listed}]" if listed else ""))
    return f"{kind} {{\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _write_graphml(target: Path, names: Sequence[str], links: Sequence[_Edge], directed: bool) -> None:
    import networkx  # It is slow to import, and applying a model does not need it.

    ids = {
        name: _NOT_IN_XML.sub(lambda bad: bad[0].encode("unicode_escape").decode(), name) for name in names
    }
    graph = networkx.DiGraph() if directed else networkx.Graph()
    graph.add_nodes_from(ids.values())
    graph.add_edges_from((ids[source], ids[end], values) for source, end, values in links)
    writer = networkx.GraphMLWriter(graph, named_key_ids=True)
    for value in writer.xml.iter("data"):  # networkx writes True, and XML's booleans are in lower case.
        value.text = value.text.lower()
    with atomic_path(target) as scratch, scratch.open("wb") as stream:
        writer.dump(stream)
