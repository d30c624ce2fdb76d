import numpy as np
import pytest

from drsl_cli.tables.wild import wild_cells


@pytest.mark.parametrize("rows", [12, 200, 20_000])
@pytest.mark.parametrize("value", [-999, 1e9])
def test_a_far_cell_is_wild_and_no_other(rows, value):
    values = np.random.default_rng(0).normal(20, 2, (rows, 2))
    values[3, 1], values[4, 0] = value, np.nan
    assert np.argwhere(wild_cells(values)).tolist() == [[3, 1]]


def test_wild_cells_of_several_sizes_do_not_hide_each_other():
    values = np.random.default_rng(0).normal(size=(200, 1))
    values[:12, 0] = [1e9] * 6 + [1e4, -1e4, 3e4, 1e5, 1e6, -1e12]
    assert np.flatnonzero(wild_cells(values)).tolist() == list(range(12))


def test_heavy_tails_zeros_and_second_groups_are_tame():
    rng = np.random.default_rng(0)
    columns = [
        rng.lognormal(0, 2, 5000),
        rng.standard_t(2, 5000),
        rng.exponential(1000, 5000) * (rng.random(5000) < 0.05),
        rng.normal(size=5000) + 1e6 * (rng.random(5000) < 0.15),
    ]
    assert not wild_cells(np.column_stack(columns)).any()
