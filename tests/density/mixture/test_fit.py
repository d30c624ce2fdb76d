import pandas as pd
import pytest
import torch

from drsl_cli.density.guard import add_guards
from drsl_cli.density.mixture.fit import fit_mixmg
from drsl_cli.density.mixture.learners import MixtureLearner
from drsl_cli.density.settings import EMSettings, MixMGRecipe, MixMGSettings
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameRules, GameSettings
from tests.density.samples import clustered, generator, random_mixture

ALTERNATION = MixMGRecipe(
    game=GameRules(max_weight=143.016, averaging=None, selection="mean", tolerance=None),
    em=EMSettings(update="published"),
    annealing=0,
)
RECIPES = pytest.mark.parametrize("recipe", [MixMGRecipe(), ALTERNATION], ids=["minimax", "alternation"])


def fit(train, validation, recipe, rounds, components=(2, 3)):
    game = GameSettings(rounds=rounds, rules=recipe.game)
    return fit_mixmg(
        train, validation, MixMGSettings(components=components, mle_iterations=30), recipe, game, 0
    )


def test_minimax_settles_above_the_likelihood_fit_and_the_alternation():
    samples = clustered(500, 4)
    minimax, alternation = (pd.DataFrame(fit(*samples, r, 60).history) for r in (MixMGRecipe(), ALTERNATION))
    for candidate in ("K=2", "K=3"):
        ours, plain, theirs = (
            history[(history.candidate == candidate) & (history.method == method)].train_worst_case
            for history, method in ((minimax, "DRSL"), (minimax, "MLE"), (alternation, "DRSL"))
        )
        assert ours.iloc[-1] > max(plain.iloc[-1], theirs.iloc[-1]) + 0.05
        assert ours.tail(10).max() - ours.tail(10).min() < 0.01
        assert len(ours) < len(theirs) == 60


def test_annealing_shortens_the_last_rounds_steps():
    train, _ = clustered()
    start, weights = random_mixture(2, 3), torch.ones(1, 300).double()
    moves = []
    for round_number in (1, 51, 76):
        learner = MixtureLearner(train, [start], MixMGRecipe(annealing=0.5), robust=True)
        learner.learn(weights, round_number, 100)
        moves.append(learner.export(0).covariances - start.covariances)
    torch.testing.assert_close(moves[1:], [moves[0], moves[0] / 8])


def degenerate_tables():
    noise = torch.randn(60, 12, generator=generator(), dtype=torch.float64)
    return {
        "constant": torch.cat([noise[:, :2], torch.zeros(60, 1)], 1),
        "collinear": torch.cat([noise[:, :2], noise[:, :2].sum(1, keepdim=True), noise[:, :1]], 1),
        "ties": noise[:, :3].round(),
        "wide": noise[:6],
        "one point": torch.zeros(8, 2).double(),
        "one column": noise[:, :1],
    }


@RECIPES
@pytest.mark.parametrize("name", degenerate_tables())
def test_degenerate_rows_give_a_finite_model(name, recipe):
    rows = degenerate_tables()[name].contiguous()
    outcome = fit(Sample(rows[2:]), Sample(rows[:2]), recipe, 4, components=(3, 9))
    for choice in outcome.choices.values():
        assert choice.model.log_prob(rows).isfinite().all()
    assert pd.DataFrame(outcome.history).notna().all(axis=None)


@pytest.mark.cuda
@RECIPES
def test_cuda_agrees_with_the_cpu(recipe):
    results = []
    for device in ("cpu", "cuda"):
        train, validation = (Sample(sample.rows.to(device)) for sample in clustered(600, 5))
        robust = fit(train, validation, recipe, 3).choices["DRSL"].model
        model = add_guards({"DRSL": robust}, 0.05, train, validation, 0)["DRSL+guard"]
        gappy = validation.rows.masked_fill(validation.rows > 2, torch.nan)
        outputs = (
            model.log_prob(validation.rows),
            *robust.condition(gappy, generator()),
            robust.sample(50, generator()),
        )
        results.append([output.cpu() for output in outputs])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
