import numpy as np
import pytest
import torch

from drsl_cli.density.nngbn.network import Gaussians, Wiring


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_long_chain_of_strong_edges_is_filled_accurately(device):
    """With y_j = 4 y_(j-1) + noise and only y_0 given, the normal equations lose every digit."""
    nodes = torch.arange(16, device=device)
    ones = torch.ones(1, 16, dtype=torch.float64, device=device)
    gaussians = Gaussians(0 * ones, ones, 4 * ones[:, 1:], Wiring(nodes[:-1], nodes[1:], nodes[:-1]))
    log_prob, filled = gaussians.condition(ones.masked_fill(nodes > 0, torch.nan), 15)
    np.testing.assert_allclose(filled.cpu()[0], 4.0 ** np.arange(16), rtol=1e-6)
    assert log_prob.item() == pytest.approx(-0.5 - np.log(2 * np.pi) / 2, abs=1e-6)
