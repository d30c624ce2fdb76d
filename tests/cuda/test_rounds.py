"""The game reads its figures once a round. Nothing else in a round may wait for the GPU."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from drsl_cli.api.parameters import ambiguity_values
from drsl_cli.density.mixture.learners import learner_against
from drsl_cli.density.mixture.start import kmeans_starts
from drsl_cli.density.nngbn.fit import NNGBNLearner, plan_course
from drsl_cli.density.nngbn.settings import NNGBNRecipe, NNGBNSettings
from drsl_cli.density.nngbn.warmup import warm_up
from drsl_cli.density.settings import EMSettings, MixMGRecipe
from drsl_cli.dro import game
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameRules, GameSettings
from drsl_cli.monitor import UNMONITORED
from tests.cuda.waiting import no_waiting
from tests.density.samples import clustered

SETTINGS = GameSettings(rounds=6, rules=GameRules(max_weight=20))


def mixtures(train, em, settings):
    recipe = MixMGRecipe(em=em, iterations=3)
    return learner_against(settings.referee, train, kmeans_starts(train, (2, 3), 0), recipe, robust=True)


def networks(train, em, settings):
    model = NNGBNSettings(
        peak_rates=(1e-3,), starts=1, start_epochs=0, warm_up_epochs=0, mixture_iterations=2
    )
    course = plan_course(train, model, NNGBNRecipe(em=em), settings.rounds, 0)
    return NNGBNLearner(course, warm_up(course, UNMONITORED))


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("learner", "update", "name"),
    [
        (mixtures, "published", "kl"),
        (mixtures, "exact", "kl"),
        (mixtures, "exact", "both"),
        (networks, "exact", "kl"),
        (networks, "exact", "wasserstein"),
    ],
)
def test_a_replayed_round_never_waits_and_agrees_with_the_cpu(learner, update, name):
    figures, settings = {}, replace(SETTINGS, ambiguity=ambiguity_values(name))
    for device in ("cpu", "cuda"):
        train, validation = (Sample(sample.rows.to(device)) for sample in clustered(140, 4))
        played = game._Game(learner(train, EMSettings(update=update), settings), train, validation, settings)
        for _ in range(3):
            played.play_round()
        # The closed form waits once more, for eigenvalues, between two replays.
        with nullcontext() if name == "both" else no_waiting():
            last = played.advance(4)
        figures[device] = last.cpu().numpy()
    np.testing.assert_allclose(figures["cuda"], figures["cpu"], atol=1e-2 if learner is networks else 1e-4)
