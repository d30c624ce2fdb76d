"""The game reads its figures once a round. Nothing else in a round may wait for the GPU."""

import numpy as np
import pytest

from drsl_cli.density.mixture.learners import MixtureLearner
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


def mixtures(train, em):
    recipe = MixMGRecipe(em=em, iterations=3)
    return MixtureLearner(train, kmeans_starts(train, (2, 3), 0), recipe, robust=True)


def networks(train, em):
    model = NNGBNSettings(
        peak_rates=(1e-3,), starts=1, start_epochs=0, warm_up_epochs=0, mixture_iterations=2
    )
    course = plan_course(train, model, NNGBNRecipe(em=em), SETTINGS.rounds, 0)
    return NNGBNLearner(course, warm_up(course, UNMONITORED))


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("learner", "update"), [(mixtures, "published"), (mixtures, "exact"), (networks, "exact")]
)
def test_a_replayed_round_never_waits_and_agrees_with_the_cpu(learner, update):
    figures = {}
    for device in ("cpu", "cuda"):
        train, validation = (Sample(sample.rows.to(device)) for sample in clustered(140, 4))
        played = game._Game(learner(train, EMSettings(update=update)), train, validation, SETTINGS)
        for _ in range(3):
            played.play_round()
        with no_waiting():
            last = played.advance(4)
        figures[device] = last.cpu().numpy()
    np.testing.assert_allclose(figures["cuda"], figures["cpu"], atol=1e-2 if learner is networks else 1e-4)
