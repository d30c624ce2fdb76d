"""The learners as functions of a table."""

from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.search import orders
from drsl_cli.network.search.auto import Auto
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.search.grasp import GRaSP
from drsl_cli.network.search.hill_climbing import HC
from drsl_cli.network.search.mmpc import MMPC
from drsl_cli.network.search.settings import OrderSettings


def auto(data, settings=None, weights=None):
    return Auto(**vars(settings or Auto())).learn(SearchProblem.of(data, weights))


def mmpc(data, settings=None, weights=None):
    settings = settings or MMPC()
    learner = MMPC(alpha=settings.alpha, max_conditioning=settings.max_conditioning)
    return learner.learn(SearchProblem.of(data, weights))


def grasp(data, weights, seed):
    return GRaSP().learn(SearchProblem.of(data, weights, seed=seed))


def hill_climb(data, weights=None, constraints=None):
    return HC().learn(SearchProblem.of(data, weights, constraints))


def order_search(counts, skeleton=None, constraints=None, start=None, **settings):
    settings = OrderSettings(**{"widen": False, "reinstate": False} | settings)
    return orders.order_search(
        counts, skeleton, constraints or Constraints.none(len(counts.sizes)), settings, start
    )
