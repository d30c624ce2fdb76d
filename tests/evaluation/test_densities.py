import math

import numpy as np
import pytest
import torch

from drsl_cli.density.guard import Guarded, most_robust
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameSettings
from drsl_cli.evaluation.density import scoring as evaluation
from drsl_cli.evaluation.density.corruptions import Drift, GaussianNoise, HeavyTails, Jitter, Subpopulation
from drsl_cli.evaluation.density.scoring import neighbour_cells, summarise
from drsl_cli.evaluation.density.settings import DensityTests
from drsl_cli.results import FAILED
from tests.density.samples import generator, random_mixture


def test_noise_is_a_standard_normal_clipped():
    noise = GaussianNoise()(np.zeros((5000, 4)), np.random.RandomState(0))
    assert np.abs(noise).max() == 0.2
    assert (np.abs(noise) < 0.2).mean() == pytest.approx(math.erf(0.2 / math.sqrt(2)), abs=0.01)


@pytest.mark.parametrize(("width", "fraction", "changed"), [(24, 0.25, 6), (24, 0.2, 4), (3, 0.2, 1)])
def test_jitter_replaces_distinct_columns(width, fraction, changed):
    rows = np.full((200, width), 5.0)
    jittered = Jitter(fraction)(rows, np.random.RandomState(0))
    assert ((np.abs(jittered) <= 0.2).sum(1) == changed).all()
    assert ((jittered == 5).sum(1) == width - changed).all()
    assert (rows == 5).all()


def test_the_shifts_are_what_their_names_say():
    rows = np.linspace(-1, 1, 3000)[:, None] * np.ones(3)
    rng = np.random.RandomState(0)
    values, counts = Subpopulation()(rows, rng)
    noise = np.abs(HeavyTails()(rows, rng) - rows)
    assert noise.max() > 1 > 10 * np.median(noise)
    np.testing.assert_allclose(np.sort(Drift()(rows, rng) - rows), np.tile([0, 0, 0.5], (3000, 1)))
    assert np.bincount(counts.astype(int))[[1, 10]].tolist() == [2700, 300]
    assert np.abs(values[counts == 10]).min() > 0.79


def test_every_method_meets_the_same_neighbours_whatever_the_blocks(monkeypatch):
    monkeypatch.setattr(evaluation, "_BLOCK_CELLS", 1000)
    models = {"a": random_mixture(2, 3), "b": random_mixture(3, 3, seed=1)}
    models["guarded"] = Guarded(models["a"], models["b"], 0.1)
    rows = models["a"].sample(11, generator())
    points = rows.numpy()[:, None] + np.random.default_rng(4).uniform(-0.3, 0.3, (11, 80, 3))

    settings = DensityTests(neighbours=80, neighbour_width=0.3)
    cells = neighbour_cells(models, rows, settings, np.random.default_rng(4))

    assert len(cells) == 6
    for cell in cells:
        around = models[cell.method].log_prob(torch.tensor(points).view(-1, 3)).view(11, 80).numpy()
        expected = {"worst_nb": around.min(1), "average_nb": around.mean(1)}[cell.metric]
        assert (cell.mean, cell.std) == pytest.approx((expected.mean(), expected.std()))


def test_the_most_robust_method_has_the_best_worst_case_and_not_the_best_mean():
    rows = Sample(torch.randn(500, 1, generator=generator(), dtype=torch.float64))
    one, zero = torch.ones(1).double(), torch.zeros(1, 1).double()
    models = {
        "fitted": Mixture(one, zero, one.view(1, 1, 1)),
        "wide": Mixture(one, zero, 2 * one.view(1, 1, 1)),
    }
    assert most_robust(models, rows, GameSettings(delta=0)) == "fitted"
    assert most_robust(models, rows, GameSettings(delta=0.5)) == "wide"


def test_an_infinite_score_leaves_an_empty_cell_with_a_reason():
    cell = summarise("MLE", "original", torch.tensor([0.0, -math.inf]))
    assert (cell.mean, cell.status) == (None, FAILED)
