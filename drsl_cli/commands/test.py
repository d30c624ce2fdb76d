"""`drsl test`: a finished run's models on other tests, with no fit."""

import argparse
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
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
from drsl_cli.results import OK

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
        if key.partition(".")[0] not in _OPEN_KEYS or key == "tests.unshifted":
            raise UserError(f"drsl test fits nothing, so it cannot change {key}", "Give it to drsl run")
    root, out = arguments.folder.expanduser(), arguments.out.expanduser()
    runs = _finished_runs(root)
    if not runs:
        raise UserError(f"{root} holds no finished run of a density", "Give the output folder of one")
    if any(
        holds(out, folder) or holds(folder / "model", out) or holds(folder / "models", out)
        for folder, _ in runs
    ):
        raise UserError(f"--out {out} would replace the run that is tested", "Choose another folder")
    in_the_way = (RunFolder(folder).config() for folder in (out, *out.glob("*/")))
    if any(stored and "tested" not in stored for stored in in_the_way):
        raise UserError(f"--out {out} holds another run, which would be replaced", "Choose another folder")
    with hydra_session():
        typed = typed_overrides(arguments, sweep=True)
        shared = set.intersection(*map(set, typed))
        jobs = [
            (_label(folder, root, [line for line in own if line not in shared]), _values(folder, stored, own))
            for folder, stored in runs
            for own in typed
        ]
    return run_values(jobs, out)


def _finished_runs(root: Path) -> list[tuple[Path, Mapping[str, Any]]]:
    """Those under the folder. Where a sweep was computed again, only the latest release's count."""
    releases = defaultdict(list)
    for path in sorted(root.rglob("run.json")):
        folder = RunFolder(path.parent)
        record, stored = folder.record(), folder.config() or {}
        if record and record.status == OK and "tests" in stored and "tested" not in stored:
            releases[record.results_version].append((folder.path, stored))
    return releases[max(releases, default=0)]


def _label(folder: Path, root: Path, overrides: Sequence[str]) -> str:
    return " ".join([re.sub("-[0-9a-f]{12}$", "", folder.name)] * (folder != root) + list(overrides))


def _values(folder: Path, stored: Mapping[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """The run's settings, over today's defaults. It keeps its tests' numbers and its own tests."""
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
    for metric, part in stored["tests"].get("extra", {}).items():
        values["tests"]["extra"][metric] = part | asked["tests"]["extra"].get(metric, {})
    return values | {"tested": {"path": str(folder / "run.json")}}
