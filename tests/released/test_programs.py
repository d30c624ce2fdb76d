"""Programs that were written against an earlier release still run."""

import inspect
import re
import shlex
import shutil
import sys
from functools import reduce

import pytest

from drsl_cli import api
from drsl_cli.commands.composing.config import compose_values
from drsl_cli.commands.composing.names import typed_names
from drsl_cli.commands.main import main
from drsl_cli.jobs.job import plan_job
from drsl_cli.results import flatten
from tests.jobs.driver import job_folder, rows
from tests.released.conftest import INTERFACE

_NEW_DEFAULTS = ("dataset.vae.", "cache_dir")
"""The authors' encoder is a correction, and the tests have a cache of their own."""
_CORRECTED_PARAMETERS = {("BayesianNetwork", "method"): ["'Auto+Order'"]}
"""Hill climbing's arrows depended on the order of the columns."""


def test_the_examples_of_its_api_page_run(released):
    names = {}
    exec((released / "api_examples.txt").read_text(), names)

    assert names["filled"].notna().all(axis=None)
    assert set(map(frozenset, names["network"].edges_)) == {
        frozenset(("rain", "wet")),
        frozenset(("wet", "slip")),
    }


def test_the_examples_of_the_second_release_run(released):
    names = {}
    exec((released / "second_examples.txt").read_text(), names)
    assert names["low"] < names["flowers"].petal.mean() < names["high"]
    assert round(names["value"], 2) == -5.2

    for line in (released / "second_commands.txt").read_text().splitlines():
        assert main(shlex.split(line)[1:]) == 0
    assert "petal,14" in (released / "outliers.csv").read_text().splitlines()[1]


def test_its_example_of_a_new_model_runs(released, monkeypatch):
    shutil.copy("normal_job.txt", "normal_job.py")
    monkeypatch.syspath_prepend(released)
    monkeypatch.delitem(sys.modules, "normal_job", raising=False)

    assert main(["run", "--config-dir", "my_conf", "-m", "model=normal", "floor=0.01,0.1"]) == 0
    (sweep,) = released.glob("outputs/*/*")
    narrow, wide = rows(sweep)
    assert (narrow["floor"], wide["floor"], wide["count"]) == ("0.01", "0.1", "284")
    assert float(narrow["mean"]) > float(wide["mean"])


@pytest.mark.parametrize("choice", INTERFACE["settings"])
def test_its_settings_are_accepted_and_keep_their_defaults(released, choice):
    settings = {key: value for key, value in INTERFACE["settings"][choice].items() if key != "model.job"}
    kept = {key: value for key, value in settings.items() if not key.startswith(_NEW_DEFAULTS)}
    defaults = flatten(compose_values(choice.split()))
    assert {key: defaults[key] for key in kept} == kept

    typed = compose_values(
        [*choice.split(), *(f"{key}={typed_names(value)}" for key, value in settings.items())]
    )
    assert {key: flatten(typed)[key] for key in settings} == settings
    plan_job(typed)


def test_its_columns_are_still_written(released):
    old = job_folder(released / "wdbc", "dataset=wdbc")
    assert main(["run", "rounds=1", "model.components=[1]", "tests.neighbours=1", "hydra.run.dir=new"]) == 0

    assert set(rows(old)[0]) <= set(rows(released / "new")[0])
    for name in ("weights.csv", "history.csv"):
        assert (released / "new" / name).read_text().split()[0] == (old / name).read_text().split()[0]


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("run", "-m --multirun -c --cfg --config-dir"),
        ("fit", "--out -c --cfg --config-dir"),
        ("score", "--out"),
        ("impute", "--out"),
        ("sample", "-n --out"),
        ("report", "--out"),
        ("data", "list fetch prepare"),
    ],
)
def test_its_commands_keep_their_options(capsys, command, options):
    with pytest.raises(SystemExit):
        main([command, "--help"])

    assert set(options.split()) <= set(re.findall(r"[-\w]+", capsys.readouterr().out))


@pytest.mark.parametrize("name", INTERFACE["signatures"])
def test_its_calls_mean_the_same(name):
    """Each parameter keeps its name and its default, and each new one has a default."""
    now = inspect.signature(reduce(getattr, name.split("."), api)).parameters
    released = INTERFACE["signatures"][name]
    for key, kind, *default in released:
        parameter = now[key]
        assert parameter.kind.name in (kind, "POSITIONAL_OR_KEYWORD")
        expected = _CORRECTED_PARAMETERS.get((name, key), default)
        assert expected in ([], [repr(parameter.default)])
    added = now.keys() - {key for key, *_ in released}
    assert [key for key in added if now[key].default is inspect.Parameter.empty] == []
