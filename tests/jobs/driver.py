"""Running the toy model through the command line, in this process or in another."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from drsl_cli.commands.main import main

REPOSITORY = Path(__file__).parents[2]
TOY = ["--config-dir", str(Path(__file__).parent / "conf"), "model=toy"]


def run_toy(folder, *words):
    return main(["run", *TOY, f"hydra.run.dir={folder}", *words])


def sweep_toy(folder, *words):
    return main(["run", *TOY, "-m", f"hydra.sweep.dir={folder}", *words])


def start_sweep(folder, *words, **environment):
    """The installed command, in a process group of its own."""
    return subprocess.Popen(
        [Path(sys.executable).with_name("drsl"), "run", *TOY, "-m", f"hydra.sweep.dir={folder}", *words],
        env={**os.environ, "PYTHONPATH": str(REPOSITORY), **environment},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def rows(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def record(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def job_folder(root, label):
    (folder,) = root.glob(f"{label}-*")
    return folder


class Journal:
    """The steps, as SEED:STEP, that toy jobs in any process have taken."""

    def __init__(self, path):
        self._path = path
        path.touch()

    def steps(self):
        return self._path.read_text().split()

    def take(self):
        steps = self.steps()
        self._path.write_text("")
        return steps
