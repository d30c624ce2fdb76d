"""A Hydra callback that logs each job to TensorBoard: its figures, its objective and its game's rounds.

    pip install tensorboardX tensorboard
    PYTHONPATH=examples drsl run -m delta=0.1,0.5 hydra.sweep.dir=outputs/delta \\
        +hydra.callbacks.board._target_=tensorboard_callback.TensorBoard
    tensorboard --logdir outputs/delta
"""

import csv
import shutil
from pathlib import Path

from hydra.core.utils import JobStatus
from hydra.experimental.callback import Callback
from tensorboardX import SummaryWriter


class TensorBoard(Callback):
    def on_job_end(self, config, job_return, **kwargs):
        if job_return.status != JobStatus.COMPLETED:
            return
        folder = Path(config.hydra.runtime.output_dir)
        # The hook also fires for a job that had finished before, whose curves must not be drawn twice.
        shutil.rmtree(folder / "tensorboard", ignore_errors=True)
        with SummaryWriter(str(folder / "tensorboard")) as writer:
            writer.add_text("settings", " ".join(job_return.overrides))
            if job_return.return_value is not None:
                writer.add_scalar("objective", job_return.return_value)
            for row in read(folder / "results.csv"):
                if row["mean"]:
                    writer.add_scalar(f"{row['metric']}/{row['method']}", float(row["mean"]))
            for row in read(folder / "history.csv"):
                curve = f"rounds/{row['method']}/{row['candidate']}"
                writer.add_scalar(curve, float(row["validation_worst_case"] or "nan"), int(row["round"]))


def read(path):
    """The rows of a CSV file. A model that plays no game has no history.csv."""
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))
