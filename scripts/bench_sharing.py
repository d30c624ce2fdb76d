"""Two default runs at once, against one alone. They get no thread setting, whatever --threads says."""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import THREAD_VARIABLES, Ratio, in_turns

MODELS = ("mixmg", "nngbn", "blend", "skeleton")
ESTIMATORS = ("MixMG", "NNGBN", "Blend")
API_FIT = """
from sklearn.datasets import load_breast_cancer
from drsl_cli.api import {0}
{0}(random_state=0, device="cpu").fit(load_breast_cancer().data)
"""


def measure(data_dir: Path | None, turns: int) -> Iterator[Ratio]:
    drsl = [str(Path(sys.executable).with_name("drsl")), "run", "device=cpu", "hydra.run.dir=run"]
    drsl += [f"data_dir={data_dir.resolve()}"] if data_dir else []
    commands = {f"drsl run model={model}": [*drsl, f"model={model}"] for model in MODELS}
    commands |= {f"{name}().fit": [sys.executable, "-c", API_FIT.format(name)] for name in ESTIMATORS}
    for task, command in commands.items():
        run(command)  # Compiles the kernels.
        alone, together = in_turns(min(turns, 3), partial(run, command), partial(run_twice_at_once, command))
        yield Ratio(task, "two of them at once", alone, together, 2.3, at_most=True)


def run(command: list[str]) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES}
    with TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def run_twice_at_once(command: list[str]) -> None:
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, [command, command]))
