import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.likelihood import likelihood_gains
from tests.network.samples import small_tables


@settings(max_examples=40)
@given(small_tables(), st.sampled_from([[], [4], [4, 0]]))
def test_whole_tables_give_what_the_sorted_walk_does(data, parents):
    counts, others = Counts.of(data, np.linspace(0.5, 3, len(data.codes))), np.array([3, 1])
    expected = counts.g_squared(2, others, parents).statistic / 2
    np.testing.assert_allclose(likelihood_gains(counts, 2, parents, others), expected, atol=1e-9)
