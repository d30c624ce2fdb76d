"""MixMG's protocol: maximum likelihood for each size, then the game from each of those fits."""

from dataclasses import replace

from drsl_cli.density.mixture.learners import learner_against
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.density.mixture.start import kmeans_starts
from drsl_cli.density.mixture.trimmed import play_trimmed
from drsl_cli.density.settings import EMSettings, MixMGRecipe, MixMGSettings
from drsl_cli.dro.game import Outcome, play
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameRules, GameSettings
from drsl_cli.monitor import UNMONITORED, Monitor


def fit_mixmg(
    train: Sample,
    validation: Sample,
    model: MixMGSettings,
    recipe: MixMGRecipe,
    game: GameSettings,
    seed: int,
    monitor: Monitor = UNMONITORED,
) -> Outcome[Mixture]:
    """The DRSL and MLE mixtures that do best on the validation rows."""
    game.referee.require_groups(train.groups)
    fits, plain = _maximise_likelihood(train, validation, model, recipe.em, game, seed, monitor, "MLE")
    if game.trim:
        robust = play_trimmed(train, validation, model, recipe, game, seed, monitor)
    else:
        learner = learner_against(game.referee, train, fits, recipe, robust=True)
        robust = play(learner, train, validation, game, monitor, stage="DRSL", adversary_first=True)
    return robust | plain


def fit_mle(
    train: Sample,
    validation: Sample,
    model: MixMGSettings,
    em: EMSettings,
    seed: int,
    monitor: Monitor = UNMONITORED,
    stage: str = "mixture",
) -> Mixture:
    """The maximum-likelihood mixture whose size does best on the validation rows."""
    _, outcome = _maximise_likelihood(train, validation, model, em, GameSettings(), seed, monitor, stage)
    return outcome.choices["MLE"].model


def _maximise_likelihood(
    train: Sample,
    validation: Sample,
    model: MixMGSettings,
    em: EMSettings,
    game: GameSettings,
    seed: int,
    monitor: Monitor,
    stage: str,
) -> tuple[list[Mixture], Outcome[Mixture]]:
    """Every size's fit, and the choice among them: a game of one round with no adversary."""
    monitor.progress(stage, 0, 1)
    starts = kmeans_starts(train, model.components, seed)
    plain = MixMGRecipe(em=em, last_iterations=model.mle_iterations, annealing=0)
    learner = learner_against(game.referee, train, starts, plain, robust=False)
    one_round = replace(game, rounds=1, rules=GameRules())
    outcome = play(learner, train, validation, one_round, monitor, stage=stage)
    return [learner.export(member) for member in range(len(starts))], outcome
