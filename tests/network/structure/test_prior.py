import numpy as np
import pytest

from drsl_cli.errors import UserError
from drsl_cli.network.settings import PriorSettings
from drsl_cli.network.structure.prior import constraints_from
from drsl_cli.settings import parse


def read(names="abcd", **prior):
    """The forbidden and the required arrows, each as its two names run together."""
    found = constraints_from(parse(PriorSettings, prior), list(names))
    matrices = ~found.allowed & ~np.eye(len(names), dtype=bool), found.required
    return [{names[tail] + names[head] for tail, head in np.argwhere(matrix)} for matrix in matrices]


@pytest.mark.parametrize(
    "given", ["a:b", "a -> b", ["a->b"], ["a", "b"], [("a", "b")], {("a", "b")}, [[0, 1]]]
)
def test_every_spelling_of_an_arrow(given):
    assert read(forbid=given) == [{"ab"}, set()]
    assert read(require=given) == [set(), {"ab"}]


def test_a_star_stands_for_every_other_column():
    assert read(forbid=["*:a", "d:*"])[0] == {"ba", "ca", "da", "db", "dc"}


@pytest.mark.parametrize(
    ("tiers", "forbidden"),
    [
        ([["a", "b"], "c"], {"ca", "cb"}),
        (["a", "*", "d"], {"ba", "ca", "da", "db", "dc"}),
        ([["a", "b"]], {"ca", "cb", "da", "db"}),
    ],
)
def test_nothing_points_to_an_earlier_tier(tiers, forbidden):
    assert read(tiers=tiers)[0] == forbidden


def test_a_name_may_hold_a_separator_or_be_a_star():
    names = ["Q1: age", "x->y", "*"]
    assert read(names, require=["Q1: age:x->y", "x->y->*"])[1] == {"Q1: agex->y", "x->y*"}
    with pytest.raises(UserError, match="could be two arrows"):
        read(["a", "a:b", "b:c", "c"], forbid="a:b:c")


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"require": ["a:b", "b:c", "c:a"]}, "cycle: 'a' -> 'b' -> 'c' -> 'a'"),
        ({"require": "a:b", "forbid": "*:b"}, "'a' -> 'b', which prior.forbid rules out"),
        ({"require": "a:b", "tiers": ["b", "a"]}, "which prior.tiers rules out"),
        ({"forbid": "a:bb"}, "names 'bb'.*nearest is 'b'"),
        ({"forbid": [[0, 4]]}, "names '4'"),
        ({"require": "a:a"}, "to itself"),
        ({"tiers": [["a", "b"], ["b"]]}, "'b' in two tiers"),
        ({"forbid": ["a", "b", "c"]}, "no arrow"),
        ({"forbid": [["a", ["b"]]]}, "list of names"),
    ],
)
def test_a_mistake_is_named(prior, message):
    with pytest.raises(UserError, match=message):
        read(**prior)
