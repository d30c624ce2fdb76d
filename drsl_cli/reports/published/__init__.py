"""The papers' figures and settings, for comparison only. Each CSV file names its source."""

import csv
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from typing import Any

from omegaconf import OmegaConf

from drsl_cli.datasets.settings import VaeSettings
from drsl_cli.reports.runs import canonical
from drsl_cli.reports.sections.estimates import Estimate
from drsl_cli.reports.sections.experiments import Case, Experiment, Figures
from drsl_cli.results import setting_columns

DENSITY_PAPER = "Dong, Amato, Gogate and Ruozzi, UAI 2024"
SKELETON_PAPER = "Li and Ziebart, NeurIPS 2023"

_ADDS_FIGURES = ("guard", "model.baseline_floor", "methods", "control", "threshold", "auto.", "order.")
"""Settings that add figures beside the published ones, and change none of them."""
_NAMES_THE_ROW = ("noise", "noise_level", "noise_states", "dataset.noise_states")


def figures(model: str, case: Case) -> Figures:
    """The published cells for this dataset and noise; none if it is not in the paper."""
    return _all_figures().get((model, case.dataset, case.noise, case.noise_level), {})


def skeleton_cells() -> list[tuple[str, str]]:
    """The method and the metric of each figure in the skeleton paper's table."""
    return [key for (model, *_), cells in _all_figures().items() if model == "skeleton" for key in cells]


def departures(experiment: Experiment, case: Case) -> list[str]:
    """The settings, as a user types them, in which these runs differ from the paper's."""
    paper = _paper_settings(experiment.model, case.dataset)
    ours = {**experiment.settings, **case.settings}
    differing = {
        key: ours[key]
        for key, value in paper.items()
        if ours.get(key, value) != value and key not in _NAMES_THE_ROW and not key.startswith(_ADDS_FIGURES)
    }
    # Any training of MNIST's encoder is a departure, which its epochs name; its other defaults add nothing.
    for key, default in asdict(VaeSettings()).items():
        if key != "epochs" and differing.get(f"dataset.vae.{key}") == canonical(str(default)):
            del differing[f"dataset.vae.{key}"]
    if "recipe" in differing:
        differing = {key: value for key, value in differing.items() if not key.startswith("recipe.")}
    if ours.get("noise_states", "") not in ("", paper.get("dataset.noise_states")):
        differing["noise_states"] = ours["noise_states"]
    return [f"{key}={value or 'null'}" for key, value in differing.items()]


@cache
def _all_figures() -> dict[tuple[str, str, str, str], Figures]:
    cases: dict[tuple[str, str, str, str], Figures] = {}
    for row in _rows("density.csv"):
        cells = cases.setdefault((row["model"], row["dataset"], "", ""), {})
        cells[row["method"], row["metric"]] = Estimate({"": float(row["mean"])}, std=float(row["std"]))
    for row in _rows("skeleton.csv"):
        clean = row["noise"] == "none"
        noise = ("", "") if clean else (row["noise"], canonical(row["noise_level"]))
        # The noisy rows' BIC is far below the empty graph's on clean rows, and near it on contaminated ones.
        metric = "bic_contaminated" if row["metric"] == "bic" and not clean else row["metric"]
        cells = cases.setdefault(("skeleton", row["dataset"], *noise), {})
        cells[row["method"], metric] = Estimate({"": float(row["mean"])}, significant=row["dagger"] == "1")
    return cases


def _rows(name: str) -> csv.DictReader:
    _credit, *lines = (files(__name__) / name).read_text(encoding="utf-8").splitlines()
    return csv.DictReader(lines)


@cache
def _paper_settings(model: str, dataset: str) -> Mapping[str, str]:
    """The defaults of `drsl run` are the paper's settings, so they are read from its config files."""
    if model == "blend":  # It shares only the data and the tests with the paper.
        paper = _paper_settings("mixmg", dataset)
        return {key: value for key, value in paper.items() if key.startswith(("dataset.", "test"))}
    values = {
        **_config(f"model/{model}"),
        "recipe": {"name": "paper", **_config(f"recipe/paper/{model}")},
        "dataset": _config(f"dataset/{dataset}"),
    }
    return {key: canonical(value) for key, value in setting_columns(values).items()}


def _config(name: str) -> Any:
    text = (files("drsl_cli.conf") / f"{name}.yaml").read_text(encoding="utf-8")
    return OmegaConf.to_container(OmegaConf.create(text), resolve=True)
