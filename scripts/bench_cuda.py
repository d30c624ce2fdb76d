"""Time the fits on a GPU against their targets for an H100. Usage: python scripts/bench_cuda.py [PART...]

Each part runs in a new process, so its time includes loading CUDA's kernels, as a user's would.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from bench_data import clustered_rows
from tabulate import tabulate
from timing import seconds

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.commands.main import main as drsl
from drsl_cli.compute.devices import select_device
from drsl_cli.datasets.mnist.training import train_vae
from drsl_cli.datasets.settings import VaeSettings
from drsl_cli.density.mixture.fit import fit_mixmg
from drsl_cli.density.settings import MixMGRecipe, MixMGSettings
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameSettings
from drsl_cli.errors import UserError
from drsl_cli.monitor import UNMONITORED
from drsl_cli.settings import parse


def energy(model: str) -> float:
    """The stage `fit` of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        words = [f"model={model}", "dataset=energy", "recipe=paper", "device=cuda", f"hydra.run.dir={folder}"]
        if status := drsl(["run", *words]):
            sys.exit(status)
        return json.loads(Path(folder, "run.json").read_text(encoding="utf-8"))["seconds"]["fit"]


def hepmass_shape() -> float:
    rows = clustered_rows(127_500, 21).rows.to(select_device("cuda"))
    train, validation = map(Sample, rows.split(102_000))
    recipe = parse(MixMGRecipe, compose_values(["model=mixmg", "recipe=paper"])["recipe"])
    model, game = MixMGSettings(components=tuple(range(3, 10))), GameSettings(rules=recipe.game)
    return seconds(lambda: fit_mixmg(train, validation, model, recipe, game, 7))


def vae() -> float:
    """On noise of MNIST's shape, since the time does not depend on the pixels."""
    pixels, device = np.random.default_rng(0).random((60_000, 784), np.float32), select_device("cuda")
    return seconds(lambda: train_vae(pixels, VaeSettings(), device, UNMONITORED))


PARTS = {
    "table2": ("Table 2's fit on energy", lambda: energy("mixmg"), 5),
    "table3": ("Table 3's fit on energy", lambda: energy("nngbn"), 30),
    "hepmass": ("Table 2's fit at hepmass's shape", hepmass_shape, 15),
    "vae": ("The VAE's 250 epochs", vae, 180),
}


def measure(part: str) -> tuple[str, float, float, float]:
    task, work, target = PARTS[part]
    return task, work(), target, torch.cuda.max_memory_reserved() / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    try:
        device = select_device("cuda")
    except UserError as error:
        sys.exit(str(error))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        lines = list(pool.map(measure, parts))
    print(f"\n{torch.cuda.get_device_name(device)}, torch {torch.__version__}\n")
    print(tabulate(lines, ("task", "seconds", "target", "GPU memory, GB"), "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
