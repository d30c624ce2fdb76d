import numpy as np
import pytest

from drsl_cli.network.search.cell_noise import CellNoise, find_cell_noise, separation_p_value
from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.independence import chi_squared_test
from tests.network.samples import chain, table


def flipped(codes, rate, rng):
    return (codes + (rng.random(codes.shape) < rate) * rng.integers(1, 3, codes.shape)) % 3


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.25])
def test_the_rate_is_read_off_the_closest_pair(rate):
    rng = np.random.default_rng(0)
    codes = chain(4, fidelity=0.999).sample(20_000, rng).codes
    assert find_cell_noise(Counts.of(table(codes))) is None
    assert find_cell_noise(Counts.of(table(flipped(codes, rate, rng)))).rate == pytest.approx(rate, rel=0.25)


def test_a_rare_state_is_stray_only_if_it_depends_on_nothing():
    rng = np.random.default_rng(0)
    codes = flipped(chain(4).sample(3000, rng).codes, 0.1, rng)
    codes[:40, 0] = 3
    codes[100:140, 1:3] = 3
    noise = find_cell_noise(Counts.of(table(codes)))
    assert noise.sizes.tolist() == noise.without_strays().sizes.tolist() == [3, 4, 4, 3]
    assert noise.table(0, 3).sum() == 2960


def test_the_noise_aware_test_keeps_its_level_where_the_usual_one_is_fooled():
    rng = np.random.default_rng(0)
    aware, usual, direct = [], [], []
    for _ in range(60):
        counts = Counts.of(table(flipped(chain(3, fidelity=0.7).sample(5000, rng).codes, 0.15, rng)))
        noise = CellNoise(0.15, counts.sizes, counts.columns, counts.weights)
        aware.append(separation_p_value(noise, 0, 2, [1]))
        direct.append(separation_p_value(noise, 0, 1, [2]))
        usual.append(np.exp(chi_squared_test(counts, 0, [2], [1])[0]))
    assert np.mean(aware) == pytest.approx(0.5, abs=0.12)
    assert np.median(usual) < 1e-3
    assert max(direct) < 1e-3
