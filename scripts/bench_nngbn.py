"""One epoch of NN-GBN's grid, against training its members one at a time in a plain PyTorch loop."""

from collections.abc import Iterator
from pathlib import Path

import torch
from bench_data import training_rows
from plain_nngbn import PlainMember
from timing import Ratio, in_turns

from drsl_cli.density.nngbn.course import Course
from drsl_cli.density.nngbn.ensemble import Ensemble
from drsl_cli.density.nngbn.fit import plan_course
from drsl_cli.density.nngbn.settings import NNGBNRecipe, NNGBNSettings
from drsl_cli.density.nngbn.warmup import warm_up
from drsl_cli.monitor import UNMONITORED

TARGETS = {"parkinson": 12, "airquality": 12, "energy": 5}
EPOCHS = 200
STAGES = {"early": 2, "late": 150}
PAPER = NNGBNRecipe(graph="published", loss="batch", shuffle=False, precision_offset=0)


def measure(data_dir: Path | None, turns: int) -> Iterator[Ratio]:
    for name, target in TARGETS.items():
        train = training_rows(name, data_dir)
        for stage, done in STAGES.items():
            model = NNGBNSettings(starts=1, start_epochs=0, warm_up_epochs=done)
            course = plan_course(train, model, PAPER, EPOCHS - done, seed=7)
            ours, plain = time_epochs(course, warm_up(course, UNMONITORED), turns)
            yield Ratio(f"NN-GBN epoch on {name}, {stage}", "torch.nn, one at a time", ours, plain, target)


def time_epochs(course: Course, ensemble: Ensemble, turns: int) -> list[list[float]]:
    """Both sides continue from the same weights, moments and place in the schedule."""
    data, done = course.batches, course.shared_epochs
    ones = torch.ones(len(course.grid), len(data.x))
    batches = [(data.x[rows], data.y[rows], ones[0, rows]) for rows in data.slices]
    members = [
        PlainMember(course.layout, ensemble.select(member), EPOCHS, done, len(batches))
        for member in range(len(course.grid))
    ]
    trainer, epochs = course.trainer(ensemble), iter(range(done, EPOCHS))
    return in_turns(
        turns,
        lambda: course.train_epoch(trainer, ones, next(epochs)),
        lambda: [member.train_epoch(batches, PAPER.loss) for member in members],
    )
