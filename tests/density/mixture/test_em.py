import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from drsl_cli.density.mixture.em import MixtureEM
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.density.mixture.start import kmeans_starts
from drsl_cli.density.settings import EMSettings
from drsl_cli.dro.protocols import Sample
from tests.density.samples import clustered, component_log_densities, generator, random_mixture


def random_weights(count, seed=0):
    weights = torch.rand(1, count, generator=generator(seed), dtype=torch.float64) ** 3
    return weights / weights.mean()


def assert_same(found, expected, tolerance=1e-8):
    for name, tensor in found.tensors().items():
        np.testing.assert_allclose(tensor, expected.tensors()[name], atol=tolerance, err_msg=name)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("update", "tolerance"), [("exact", 1e-8), ("published", 0.02)])
def test_unit_weights_agree_with_scikit_learn(update, tolerance):
    train, _ = clustered(600, 4)
    starts = kmeans_starts(train, [2, 3], seed=0)
    em = MixtureEM(train, starts, EMSettings(update=update))
    em.iterate(None, 20)

    for member, start in enumerate(starts):
        peer = GaussianMixture(
            len(start.means),
            weights_init=start.proportions.numpy(),
            means_init=start.means.numpy(),
            precisions_init=start.covariances.numpy(),
            reg_covar=1e-4,
            max_iter=20,
            tol=0,
        ).fit(train.rows.numpy())
        expected = Mixture(*map(torch.tensor, (peer.weights_, peer.means_, peer.covariances_)))
        assert_same(em.export(member), expected, tolerance)


def published_step(mixture, rows, weights, powers):
    log_densities = component_log_densities(mixture, rows)
    responsibilities = softmax(np.log(mixture.proportions.numpy())[:, None] + powers * log_densities, axis=0)
    proportions = responsibilities.mean(1) + 1e-4
    proportions /= proportions.sum()
    means, covariances = [], []
    for mass, proportion in zip(responsibilities * weights, proportions, strict=True):
        means.append(mass @ rows / (mass.sum() + 1e-4))
        scatter = (rows - means[-1]).T * mass @ (rows - means[-1])
        covariances.append(scatter / (len(rows) * proportion + 1e-4) + 1e-4 * np.eye(rows.shape[1]))
    return Mixture(*(torch.tensor(np.array(part)) for part in (proportions, means, covariances)))


def test_the_published_update_starts_each_round_with_the_previous_weights():
    train, _ = clustered()
    expected = random_mixture(3, 3, seed=1)
    em = MixtureEM(train, [expected], EMSettings(update="published"))
    previous = np.ones(300)
    for seed in range(2):
        weights = random_weights(300, seed)
        em.iterate(weights, 2)
        for powers in (previous, weights[0].numpy()):
            expected = published_step(expected, train.rows.numpy(), weights[0].numpy(), powers)
        previous = weights[0].numpy()
    assert_same(em.export(0), expected)


@given(st.integers(0, 1000))
def test_the_exact_update_never_lowers_the_weighted_likelihood(seed):
    train, _ = clustered(200, 2, seed)
    weights = random_weights(200, seed)
    em = MixtureEM(train, [random_mixture(2, 2, seed + 1, spread=0.3)], EMSettings(covariance_floor=1e-12))
    values = []
    for _ in range(5):
        values.append((weights * em.train_log_likelihood()).mean().item())
        em.iterate(weights, 1)
    assert np.diff(values).min() > -1e-9


@pytest.mark.parametrize("update", ["exact", "published"])
def test_counts_act_as_repeated_rows(update):
    train, _ = clustered(80)
    counts, weights = torch.randint(1, 5, (80,), generator=generator()), random_weights(80)
    start, settings = [random_mixture(3, 3)], EMSettings(update=update)
    merged = MixtureEM(Sample(train.rows, counts), start, settings)
    repeated = MixtureEM(Sample(train.rows.repeat_interleave(counts, 0)), start, settings)
    merged.iterate(weights, 5)
    repeated.iterate(weights.repeat_interleave(counts, 1), 5)
    assert_same(merged.export(0), repeated.export(0))


@pytest.mark.parametrize("update", ["exact", "published"])
@pytest.mark.parametrize("distance", [6.0, 8.0, 9.0, 100.0])
def test_a_component_that_no_row_wants_stays_finite(update, distance):
    rows = 0.1 * torch.randn(50, 2, generator=generator(), dtype=torch.float64) + 5
    means = torch.tensor([[5.0, 5.0], [5.0 + distance, 5.0]]).double()
    start = Mixture(torch.full((2,), 0.5).double(), means, torch.eye(2).double().repeat(2, 1, 1))
    em = MixtureEM(Sample(rows), [start], EMSettings(update=update))
    for _ in range(4):
        em.iterate(None, 1)
        assert em.train_log_likelihood().isfinite().all()


def test_sizes_are_cut_to_the_distinct_rows_with_a_note(caplog):
    rows = torch.tensor([[0.0, 1.0], [2.0, 0.0], [3.0, 3.0]]).double().repeat(10, 1)
    starts = kmeans_starts(Sample(rows), [2, 5, 9], seed=0)
    assert [len(start.means) for start in starts] == [2, 3]
    assert "3 distinct" in caplog.text
