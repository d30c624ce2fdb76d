"""An epoch of one hidden tree on jester, against cirkit and against torch's einsum with autograd.

cirkit is optional: `pip install --no-deps libcirkit einops opt_einsum graphviz`.
"""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from bench_data import data_store
from timing import Ratio, in_turns

from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import load_rows
from drsl_cli.density.circuit.columns import columns_of
from drsl_cli.density.circuit.em import BATCH, EM
from drsl_cli.density.circuit.hidden_tree import ROOT, HiddenTree
from drsl_cli.density.circuit.settings import CircuitSettings
from drsl_cli.density.circuit.tree import information, spanning_tree
from drsl_cli.tables.schema import Field

SIZES = (16, 32, 64)
TRAINING_ROWS = 9000
TARGET = 3
SQUARE = 1024


def measure(data_dir: Path | None, turns: int) -> Iterator[Ratio]:
    rows = load_rows(find_dataset("jester"), data_store(data_dir)).values[:TRAINING_ROWS]
    ones, rng = np.ones(len(rows)), np.random.default_rng(0)
    columns = columns_of([Field("bit", "label", ("0", "1"))] * rows.shape[1], rows, ones, CircuitSettings())
    em = EM(columns, columns.encode(rows)[0], ones, torch.device("cpu"))
    parents = spanning_tree(information(columns, em.codes, ones, ones))
    for size in SIZES:
        start = em.start(parents, size, rng)
        works = {"torch einsum": einsum_epoch(em.noisy(start), em.rows.long())}
        if importlib.util.find_spec("cirkit"):
            works["cirkit"] = cirkit_epoch(torch.from_numpy(rows).long(), size)
        works["its products at the matrix rate"] = products(3 * rows.size * size**2)
        epoch = partial(em.epoch, start, ones, 0.5, rng)
        in_turns(1, epoch, *works.values())
        ours, *others = in_turns(turns, epoch, *works.values())
        for name, theirs in zip(works, others, strict=True):
            yield Ratio(
                f"An epoch with {size} states", name, ours, theirs, None if "rate" in name else TARGET
            )


def products(count: int) -> Callable[[], object]:
    """So many float32 multiplications and additions, in large matrix products by numpy's BLAS."""
    square = np.ones((SQUARE, SQUARE), np.float32)
    tall = np.ones((round(count / SQUARE**2), SQUARE), np.float32)
    return partial(np.matmul, tall, square, out=np.empty_like(tall))


def einsum_epoch(tree: HiddenTree[torch.Tensor], codes: torch.Tensor) -> Callable[[], None]:
    """The expected counts are each probability times its gradient. It is spared the M step."""
    leaves, transitions = tree.leaves.requires_grad_(), tree.transitions.requires_grad_()

    def epoch() -> None:
        for batch in codes.split(BATCH):
            beliefs, edges, total = list(leaves[batch.T].unbind()), transitions.unbind(), 0
            for node in tree.order[::-1].tolist():
                scale = beliefs[node].detach().amax(1, keepdim=True)
                message = torch.einsum("nc,pc->np", beliefs[node] / scale, edges[node])
                if (parent := tree.parents[node]) == ROOT:
                    total = message[:, 0].log().sum()
                else:
                    beliefs[parent] = beliefs[parent] * message
            torch.autograd.grad(total, (leaves, transitions))

    return epoch


def cirkit_epoch(rows: torch.Tensor, size: int) -> Callable[[], None]:
    """Its hidden Chow-Liu tree, folded and optimised, trained with Adam as in its tutorials."""
    from cirkit.pipeline import compile as compile_circuit
    from cirkit.templates.data_modalities import tabular_data

    circuit = compile_circuit(
        tabular_data(
            "chow-liu-tree",
            data=rows,
            input_layers={"name": "categorical", "args": {"num_categories": 2}},
            num_input_units=size,
            sum_product_layer="cp-t",
            num_sum_units=size,
        )
    )
    optimiser = torch.optim.Adam(circuit.parameters(), lr=0.01)

    def epoch() -> None:
        for batch in rows.split(BATCH):
            optimiser.zero_grad()
            (-circuit(batch).mean()).backward()
            optimiser.step()

    return epoch
