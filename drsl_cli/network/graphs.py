"""A graph's edges as CSV, DOT and GraphML."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from drsl_cli.files import write_csv, write_text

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
    pairs = edges(graph, directed)
    rows = ((names[i], names[j], *(values[i, j].item() for values in attributes.values())) for i, j in pairs)
    write_csv(folder / f"{stem}.csv", ("source", "target", *attributes), rows)
    write_text(folder / f"{stem}.dot", _dot(names, pairs, directed, attributes))
    write_text(folder / f"{stem}.graphml", _graphml(names, pairs, directed, attributes))


def _dot(
    names: Sequence[str], pairs: list[tuple[int, int]], directed: bool, attributes: Mapping[str, np.ndarray]
) -> str:
    kind, link = ("digraph", "->") if directed else ("graph", "--")
    # Graphviz reads HTML entities in labels, hence the label beside the name.
    lines = [f"{_quoted(name)} [label={_quoted(name.replace('&', '&amp;'))}]" for name in names]
    for i, j in pairs:
        listed = ", ".join(
            f"{_quoted(key)}={_quoted(_text(values[i, j]))}" for key, values in attributes.items()
        )
        lines.append(f"{_quoted(names[i])} {link} {_quoted(names[j])}" + (f" [{listed}]" if listed else ""))
    return f"{kind} {{\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _graphml(
    names: Sequence[str], pairs: list[tuple[int, int]], directed: bool, attributes: Mapping[str, np.ndarray]
) -> str:
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for key, values in attributes.items():
        kind = "boolean" if values.dtype == bool else "double"
        ElementTree.SubElement(root, "key", {"id": key, "for": "edge", "attr.name": key, "attr.type": kind})
    graph = ElementTree.SubElement(root, "graph", edgedefault="directed" if directed else "undirected")
    ids = [_NOT_IN_XML.sub(lambda match: match[0].encode("unicode_escape").decode(), name) for name in names]
    for node in ids:
        ElementTree.SubElement(graph, "node", id=node)
    for i, j in pairs:
        edge = ElementTree.SubElement(graph, "edge", source=ids[i], target=ids[j])
        for key, values in attributes.items():
            ElementTree.SubElement(edge, "data", key=key).text = _text(values[i, j])
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _text(value: np.generic) -> str:
    return str(value.item()).lower()
