"""A tiny model for testing the runner: a random walk that keeps checkpoints, and misbehaves on request."""

import os
import signal
import time
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from drsl_cli.datasets.settings import source_of
from drsl_cli.errors import UserError
from drsl_cli.files import write_text
from drsl_cli.jobs.settings import ModelSettings, RunSettings
from drsl_cli.results import FAILED, NOT_INSTALLED, Cell
from drsl_cli.settings import Count, Positive, settings


@settings
class Recipe:
    name: str


@settings
class Settings(RunSettings):
    model: ModelSettings
    recipe: Recipe
    steps: Count
    rate: Positive
    words: tuple[str, ...]
    fault: Literal["none", "crash", "refusal", "die", "method", "extra"]
    tuned: bool
    part: dict | None = None


def run(settings, context):
    """Each step is noted in the file TOY_JOURNAL. The step named by TOY_STOP interrupts, or hangs."""
    if source := source_of(settings.dataset):
        context.store.fetch(source)
    write_text(context.folder / "model" / f"{settings.words[0]}.txt", f"{torch.get_num_threads()} threads")
    if seen := os.environ.get("TOY_GPUS"):
        Path(seen, str(os.getpid())).write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
    if settings.fault == "crash":
        raise ZeroDivisionError("the toy broke")
    if settings.fault == "refusal":
        raise UserError("The toy refuses", "Ask nicely")
    if settings.fault == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    cells = [Cell("walk", "position", mean=_walk(settings, context.monitor), std=0.0)]
    if settings.tuned:
        cells += [Cell("walk", "validation", settings.rate), Cell("walk", "validation_cost", -settings.rate)]
        cells.append(Cell("rival", "validation", 10 * settings.rate))
    if status := {"method": FAILED, "extra": NOT_INSTALLED}.get(settings.fault):
        cells.append(Cell("other", "position", status=status, note="no luck"))
    return cells


def _walk(settings, monitor):
    state = monitor.checkpoints.load("walk") or {"step": np.array(0), "position": np.array(0.0)}
    for step in range(int(state["step"]), settings.steps):
        _enter(f"{settings.seed}:{step}")
        move = np.random.default_rng([settings.seed, step]).normal()
        state = {"step": np.array(step + 1), "position": settings.rate * state["position"] + move}
        monitor.checkpoints.save("walk", state.copy)
        monitor.progress("Walking", step + 1, settings.steps)
    return float(state["position"])


def _enter(step):
    if journal := os.environ.get("TOY_JOURNAL"):
        with Path(journal).open("a") as stream:
            stream.write(step + "\n")
    if os.environ.get("TOY_STOP") == f"interrupt {step}":
        raise KeyboardInterrupt
    if os.environ.get("TOY_STOP") == f"hang {step}":
        time.sleep(120)
