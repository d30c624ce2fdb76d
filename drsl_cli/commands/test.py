"""`drsl test`: a finished run's models on other tests, with no fit."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from drsl_cli.commands.composing.config import compose, hydra_session, job_values
from drsl_cli.commands.composing.overrides import key_of
from drsl_cli.commands.launching.execute import run_values
from drsl_cli.commands.run import typed_overrides
from drsl_cli.errors import UserError
from drsl_cli.jobs.folders.folder import RunFolder
from drsl_cli.jobs.folders.inputs import holds
from drsl_cli.jobs.settings import OPERATIONAL
from drsl_cli.models.families import FAMILIES

EXAMPLES = """\
examples:
  drsl test outputs/table2 tests=all --out outputs/shifts
  drsl test outputs/mine tests.noise=0.1,0.2,0.4,0.8 --out outputs/severity
  drsl test outputs/mine +tests.extra.blur._target_=my.Blur --out outputs/blur
"""

_OPEN_KEYS = ("tests", "device", *OPERATIONAL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLES, argparse.RawDescriptionHelpFormatter
    parser.add_argument(
        "folder", type=Path, metavar="RUN", help="the folder of a density's run, or of a sweep"
    )
    parser.add_argument(
        "overrides", nargs="*", default=[], metavar="tests.KEY=VALUE", help="commas give several values"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder to write into")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs")
    parser.add_argument("-m", "--multirun", action="store_true", help=argparse.SUPPRESS)  # It is implied.


def run(arguments: argparse.Namespace) -> int:
    for key in map(key_of, arguments.overrides):
        if key.partition(".")[0] not in _OPEN_KEYS:
            raise UserError(
                f"drsl test fits nothing, so it cannot change {key}", "Give only settings of tests"
            )
    root, out = arguments.folder.expanduser(), arguments.out.expanduser()
    runs = list(_finished_runs(root))
    if not runs:
        raise UserError(f"{root} holds no finished run of a density", "Give the output folder of one")
    if any(holds(out, folder) for folder, _ in runs):
        raise UserError(f"--out {out} would replace the run that is tested", "Choose another folder")
    with hydra_session():
        typed = typed_overrides(arguments, sweep=True)
        shared = set.intersection(*map(set, typed))
        jobs = [
            (_label(folder, root, [line for line in own if line not in shared]), _values(folder, stored, own))
            for folder, stored in runs
            for own in typed
        ]
    return run_values(jobs, out)


def _finished_runs(root: Path) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """The run itself, or the jobs of the sweep that last ran there."""
    record = RunFolder(root).record() if root.is_dir() else None
    for folder in [root / name for name in record.jobs] or [root] if record else []:
        stored = RunFolder(folder).config()
        if stored and "tests" in stored and "tested" not in stored and RunFolder(folder).has_succeeded():
            yield folder, stored


def _label(folder: Path, root: Path, overrides: Sequence[str]) -> str:
    return " ".join([folder.name.rpartition("-")[0]] * (folder != root) + list(overrides))


def _values(folder: Path, stored: Mapping[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """The run's settings, over today's defaults. Its tests keep their numbers, unless new ones are given."""
    name = stored["model"]["name"]
    numbers = [
        f"++tests.{key}={value}" for key, value in stored["tests"].items() if type(value) in (int, float)
    ]
    asked = job_values(compose([f"model={name if name in FAMILIES else 'custom'}", *numbers, *overrides]))
    given = {key_of(line) for line in overrides}
    values = asked | {key: value for key, value in stored.items() if key not in (*_OPEN_KEYS, "model")}
    if "data_dir" not in given:
        values["data_dir"] = asked["data_dir"] or stored.get("data_dir")
    values["model"] = asked["model"] | stored["model"] | {"job": "drsl_cli.jobs.retest"}
    return values | {"tested": {"path": str(folder / "run.json")}}
