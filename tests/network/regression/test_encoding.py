import numpy as np
import pytest
import torch

from drsl_cli.errors import UserError
from drsl_cli.network.regression import encoding as module
from drsl_cli.network.regression.encoding import Encoding
from tests.network.regression.regressions import chain, encode, node_problems, table


def test_gram_of_merged_rows_in_blocks_is_that_of_the_plain_rows(monkeypatch):
    monkeypatch.setattr(module, "BLOCK_CELLS", 50)
    data = chain([2, 4, 3], 200)
    encoding, plain = Encoding(data), encode(data.codes, data.sizes)
    assert len(encoding.rows) <= 24
    np.testing.assert_allclose(encoding.gram(ridge=0), plain.T @ plain / 200, atol=1e-12)


def test_unobserved_states_and_constant_variables_take_no_column():
    encoding = Encoding(table([[0, 1, 0], [3, 1, 1], [3, 1, 2]]))
    assert encoding.width == 3
    coefficients = torch.tensor([[0, 3.0, 4], [1, 0, 0], [1, 0, 0]])
    assert encoding.edge_scores(coefficients).tolist() == [[0, 0, 5], [0, 0, 0], [5, 0, 0]]


@pytest.mark.parametrize("columns", [1, 4, 100])
def test_one_inverse_solves_every_nodes_ridge_regression(columns):
    data = chain([2, 4, 3, 2, 5], 100)
    blocks = list(Encoding(data).node_blocks(0.3, columns))
    coefficients = torch.hstack([block.ridge_solution() for block in blocks]).numpy()
    for inputs, outputs, _, found in node_problems(data, coefficients):
        system = inputs.T @ inputs / 100 + 0.3 * np.eye(inputs.shape[1])
        np.testing.assert_allclose(found, np.linalg.solve(system, inputs.T @ outputs / 100), atol=1e-10)


def test_too_wide_a_table_is_refused():
    with pytest.raises(UserError, match="at most 8000"):
        Encoding(table(np.tile(np.arange(100)[:, None], 90)))
