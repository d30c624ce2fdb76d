import numpy as np
import pytest

from drsl_cli.network.hidden.evidence import has_leaks
from drsl_cli.network.search.scores.available import counts_of
from tests.network.samples import chain, damaged, skeleton_of

CHAIN = chain(8, fidelity=0.7)


def leaks(seed, skeleton, **damage):
    rng = np.random.default_rng(seed)
    return has_leaks(
        counts_of(damaged(CHAIN.sample(3000, rng), rng, **damage).codes, np.ones(3000)), skeleton
    )


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_only_wrong_cells_leak_even_if_the_skeleton_has_a_false_edge(gaps):
    skeleton = skeleton_of(CHAIN)
    skeleton[0, 5] = skeleton[5, 0] = True
    assert sum(leaks(seed, skeleton, gaps=gaps) for seed in range(10)) <= 2
    assert all(leaks(seed, skeleton, gaps=gaps, wrong=0.06) for seed in range(10))
