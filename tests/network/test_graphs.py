import csv
import shutil
import subprocess
from xml.etree import ElementTree

import networkx
import numpy as np
import pytest

from drsl_cli.network.graphs import write_graph
from tests.network.bif.test_writing import AWKWARD

NAMES = [name for name in AWKWARD if name]
CHAIN = np.eye(len(NAMES), k=-1, dtype=bool)
SCORES = np.arange(CHAIN.size).reshape(CHAIN.shape) / 8


@pytest.fixture
def folder(tmp_path):
    write_graph(tmp_path, NAMES, CHAIN, directed=True, attributes={"score": SCORES, "true": SCORES > 9})
    return tmp_path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_csv_keeps_names_and_disarms_formulas(folder):
    header, *rows = read_rows(folder / "edges.csv")
    assert header == ["source", "target", "score", "true"]
    assert [row[0] for row in rows] == [name.replace("=1+1", "'=1+1") for name in NAMES[1:]]
    assert [float(row[2]) for row in rows] == SCORES[CHAIN].tolist()


def test_networkx_reads_the_graphml(folder):
    graph = networkx.read_graphml(folder / "edges.graphml")
    assert list(graph) == NAMES
    assert np.array_equal(networkx.to_numpy_array(graph, weight="score"), SCORES * CHAIN)
    assert graph.edges[NAMES[1], NAMES[0]]["true"] is False


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_the_names_as_they_are(folder):
    drawn = subprocess.run(["dot", "-Tsvg", folder / "edges.dot"], capture_output=True, check=True)
    svg = ElementTree.fromstring(drawn.stdout)
    nodes = svg.findall(".//{*}g[@class='node']")
    assert {"\n".join(text.text for text in node.findall("{*}text")) for node in nodes} == set(NAMES)
    assert len(svg.findall(".//{*}g[@class='edge']")) == CHAIN.sum()


def test_an_undirected_edge_is_listed_once_and_a_lone_node_is_kept(tmp_path):
    import pydot

    skeleton = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], dtype=bool)
    write_graph(tmp_path, ["a", "b", "lone\x01"], skeleton, directed=False, stem="skeleton")
    assert read_rows(tmp_path / "skeleton.csv") == [["source", "target"], ["a", "b"]]
    graph = networkx.read_graphml(tmp_path / "skeleton.graphml")
    assert (graph.is_directed(), len(graph), list(graph.edges)) == (False, 3, [("a", "b")])
    [dot] = pydot.graph_from_dot_file(tmp_path / "skeleton.dot")
    assert (dot.get_type(), len(dot.get_nodes()), len(dot.get_edges())) == ("graph", 3, 1)
