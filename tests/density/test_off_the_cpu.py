"""The loops of a GPU's round, on torch's meta device. It holds no values, so reading one back fails."""

import pytest
import torch

from drsl_cli.density.mixture import Mixture
from drsl_cli.density.mixture.em import MixtureEM
from drsl_cli.density.settings import EMSettings
from drsl_cli.dro.adversary import best_response
from drsl_cli.dro.protocols import Sample
from tests.density.samples import clustered, random_mixture


@pytest.mark.parametrize("update", ["published", "exact"])
def test_em_and_the_adversary_never_wait_for_the_device(update):
    rows = clustered(50, 3)[0].rows.to("meta")
    starts = [
        Mixture(*(tensor.to("meta") for tensor in random_mixture(size, 3).tensors().values()))
        for size in (2, 3)
    ]
    em = MixtureEM(Sample(rows), starts, EMSettings(update=update))
    weights, _ = best_response(em.train_log_likelihood(), 0.5, max_weight=10)
    em.iterate(weights, 2)
    assert all(tensor.is_meta and tensor.dtype == torch.float64 for tensor in em.state().values())
