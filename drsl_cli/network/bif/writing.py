"""A network as BIF, in the dialect that bnlearn, pgmpy, pyAgrum and `bif.reading` all read."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from drsl_cli.files import write_text
from drsl_cli.network.bif import names as bif_names
from drsl_cli.network.model import Network


def write_bif(target: Path, network: Network) -> None:
    """Names that BIF cannot hold are spelled as `bif.names` describes."""
    write_text(target, "\n".join(_lines(network)) + "\n")


def _lines(network: Network) -> Iterator[str]:
    names = bif_names.encode_names(network.names)
    states = [
        [*map(bif_names.encode_state, own), *[bif_names.PADDING_STATE] * (len(own) == 1)]
        for own in network.states
    ]
    yield f"network drsl {{\n  {bif_names.PROPERTY}\n}}"
    for name, original, own in zip(names, network.names, states, strict=True):
        yield f"variable {name} {{\n  type discrete [ {len(own)} ] {{ {', '.join(own)} }};"
        if bif_names.decode(name) != original:
            yield f"  {bif_names.original_name(name, original)}"
        yield "}"
    for node, parents in enumerate(network.parents):
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        yield f"probability ( {names[node]}{given} ) {{"
        labels = product(*(states[parent] for parent in parents))
        for label, row in zip(labels, _padded_table(network, node).tolist(), strict=True):
            head = f"({', '.join(label)})" if parents else "table"
            yield f"  {head} {', '.join(map(repr, row))};"
        yield "}"


def _padded_table(network: Network, node: int) -> np.ndarray:
    """A padding state has probability zero and, as a parent's state, repeats the row of the real one."""
    rows = np.zeros(1, dtype=np.int64)
    for parent in network.parents[node]:
        size = len(network.states[parent])
        rows = np.add.outer(rows * size, np.arange(max(size, 2)) % size).ravel()
    table = network.tables[node][rows]
    return np.pad(table, ((0, 0), (0, 1))) if table.shape[1] == 1 else table
