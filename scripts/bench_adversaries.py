"""The ambiguity sets: what trimming saves, what a round costs, and how an answer grows with the rows."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from bench_data import data_store, training_rows

from drsl_cli.api.parameters import ambiguity_values
from drsl_cli.compute.threads import serial_libraries
from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import load_rows
from drsl_cli.density.mixture.em import MixtureEM
from drsl_cli.density.mixture.fit import fit_mixmg
from drsl_cli.density.mixture.learners import learner_against
from drsl_cli.density.mixture.start import kmeans_starts
from drsl_cli.density.settings import MixMGRecipe, MixMGSettings
from drsl_cli.dro.game import _Game
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameSettings
from drsl_cli.tables.scaling import Scaling

DATASETS = ("parkinson", "airquality", "energy")
RADII = {"kl": 0.5, "chi2": 0.5, "cvar": 0.5, "tv": 0.1, "groups": 0.5, "wasserstein": 0.1, "both": 0.1}
SIZES = range(3, 10)
WILD, TRIM = 0.02, 0.03
KINDS = ("noise", "typo", "code", "cluster", "shuffle")
SEEDS = range(3)
TRIMMED_ROWS = 5000
ROUNDS = 12


def table(data_dir: Path | None) -> str:
    parts = {
        f"Nats against a fit to clean rows, with {WILD:.0%} wild rows: mean (worst seed)": trimming(data_dir),
        "A round of MixMG, in CPU time against kl (at most 1.5)": rounds(data_dir),
        "One answer, in milliseconds of CPU time": answers(),
    }
    return "\n\n".join(
        f"{title}\n\n{pd.DataFrame(lines).to_markdown(index=False, floatfmt='.2f', tablefmt='github')}"
        for title, lines in parts.items()
    )


def game_under(name: str, **changes: float) -> GameSettings:
    return GameSettings(delta=RADII[name], ambiguity=ambiguity_values(name), **changes)


def every_game() -> dict[str, GameSettings]:
    return {name: game_under(name) for name in RADII} | {"kl, trim": game_under("kl", trim=TRIM)}


def made_wild(rows: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    """A copy of standardised rows, in which a few are wild in the given way."""
    rows, (count, width) = rows.copy(), rows.shape
    chosen = rng.choice(count, int(WILD * count), replace=False)
    shape = len(chosen), width
    match kind:
        case "noise":
            rows[chosen] += 10 * rng.normal(size=shape)
        case "typo":  # One cell is off by 10 to 1,000 standard deviations.
            errors = rng.choice([-1, 1], len(chosen)) * 10 ** rng.uniform(1, 3, len(chosen))
            rows[chosen, rng.integers(width, size=len(chosen))] += errors
        case "code":  # One column holds a code for a missing value.
            rows[chosen, rng.integers(width)] = 50
        case "cluster":  # They lie so close together that a mixture would give them a component.
            rows[chosen] = 8 + 0.1 * rng.normal(size=shape)
        case "shuffle":  # Each cell is ordinary, and comes from another row.
            rows[chosen] = rows[rng.integers(count, size=shape), np.arange(width)]
    return rows


def clean_score(train: np.ndarray, validation: np.ndarray, test: np.ndarray, trim: float, seed: int) -> float:
    """The fit standardises its rows as a run does, and the score is in the test rows' own units."""
    scaling = Scaling.of(np.vstack([train, validation]))
    samples = [Sample(torch.from_numpy(scaling.apply(rows))) for rows in (train, validation, test)]
    model, game = MixMGSettings(components=(3, 6, 9)), game_under("kl", trim=trim)
    mixture = fit_mixmg(*samples[:2], model, MixMGRecipe(), game, seed).choices["DRSL"].model
    return mixture.log_prob(samples[2].rows).mean().item() - np.log(scaling.scale).sum()


def trimming(data_dir: Path | None) -> Iterator[dict[str, object]]:
    tables = {name: load_rows(find_dataset(name), data_store(data_dir)).values for name in DATASETS}
    if data_dir and (wine := data_dir / "tables" / "winequality-white.csv").is_file():
        tables["white wine"] = np.loadtxt(wine, delimiter=",")[:, :-1]
    for name, values in tables.items():
        gains: dict[tuple[float, str], list[float]] = {}
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            rows = rng.permutation(Scaling.of(values).apply(values))[:TRIMMED_ROWS]
            train, validation, test = np.split(rows, [int(0.68 * len(rows)), int(0.85 * len(rows))])
            clean = clean_score(train, validation, test, 0, seed)
            for kind in ("none", *KINDS):
                spoilt = made_wild(train, kind, rng), made_wild(validation, kind, rng)
                for trim in (0, TRIM):
                    gains.setdefault((trim, kind), []).append(clean_score(*spoilt, test, trim, seed) - clean)
        for trim in (0, TRIM):
            found = {kind: own for (own_trim, kind), own in gains.items() if own_trim == trim}
            cells = {kind: f"{np.mean(own):.2f} ({min(own):.2f})" for kind, own in found.items()}
            yield {"dataset": name, "trim": trim, **cells}


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def with_groups(rows: torch.Tensor) -> Sample:
    return Sample(rows, None, torch.arange(len(rows)) % 40)


@serial_libraries()
def rounds(data_dir: Path | None) -> list[dict[str, object]]:
    lines, recipe = [], MixMGRecipe()
    for dataset in DATASETS:
        rows = training_rows(dataset, data_dir).rows
        train, validation = map(with_groups, rows.tensor_split([int(0.8 * len(rows))]))
        em = MixtureEM(train, kmeans_starts(train, SIZES, 7), recipe.em)
        em.iterate(None, 100)
        fits = [em.export(member) for member in range(len(SIZES))]
        settings = every_game()
        games = [
            _Game(learner_against(own.referee, train, fits, recipe, robust=True), train, validation, own)
            for own in settings.values()
        ]
        seconds = np.array([[cpu_seconds(game.play_round) for game in games] for _ in range(ROUNDS + 1)])[1:]
        ratios = np.median(seconds / seconds[:, :1], axis=0)
        own = {"dataset": dataset, "kl, ms": 1000 * np.median(seconds[:, 0])}
        lines.append(own | dict(list(zip(settings, ratios, strict=True))[1:]))
    return lines


def answers() -> Iterator[dict[str, object]]:
    """From 1e5 rows to 1e6, n log n grows 12-fold. The sets that move rows climb a Gaussian's loss."""

    def log_prob(rows: torch.Tensor) -> torch.Tensor:
        return -rows.square().sum(-1) / 2

    rng = np.random.default_rng(0)
    samples = [with_groups(torch.from_numpy(rng.normal(size=(count, 4)))) for count in (10**5, 10**6)]
    for name, game in every_game().items():
        works = [partial(game.referee.respond_to, log_prob(own.rows), own, log_prob) for own in samples]
        small, large = (1000 * min(cpu_seconds(work) for _ in range(5)) for work in works)
        yield {"set": name, "1e5 rows": small, "1e6 rows": large, "ratio": large / small}
