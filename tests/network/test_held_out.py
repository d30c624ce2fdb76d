import numpy as np
import pytest

from drsl_cli.network.data import DiscreteData
from drsl_cli.network.held_out import hold_rows_out
from drsl_cli.network.model import fit_network
from drsl_cli.tables.schema import Field, Schema
from drsl_cli.tables.table import Table


def held_out_of(codes):
    """Of independent columns, and a network that has an arrow too many."""
    fields = tuple(Field(f"v{column}", "label", tuple("abcd")) for column in range(codes.shape[1]))
    table, dag = Table(Schema(fields), codes.astype(float)), np.zeros((len(fields),) * 2, bool)
    dag[0, 1] = True
    return hold_rows_out(table, fit_network(DiscreteData.from_table(table), dag), 1.0, seed=0)


def test_copies_of_a_rare_row_stay_together_and_count_as_one():
    held = held_out_of(np.random.default_rng(0).integers(4, size=(200, 12)).repeat(3, axis=0))
    assert set(held.weights) == {3}
    assert held.repetition == pytest.approx(3)


def test_copies_of_a_common_row_are_shared_and_a_small_table_gets_its_own_arrows():
    held = held_out_of(np.random.default_rng(0).integers(4, size=(1600, 2)))
    assert (len(held.rows), held.repetition) == (16, 1)
    assert held.weights.sum() == pytest.approx(0.3 * 1600, rel=0.1)
    assert not held.distribution.network.dag.any()
