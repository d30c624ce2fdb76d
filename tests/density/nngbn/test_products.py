import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.density.nngbn.cpu.products import multiply, transpose

sizes = st.integers(1, 20) | st.integers(250, 530)
registers = st.integers(1, 5)


@given(sizes, sizes, registers, st.booleans())
def test_multiply_agrees_with_numpy_and_stays_inside_its_output(rows, inner, registers, transposed):
    rng = np.random.default_rng(rows)
    left = np.asarray(rng.normal(size=(rows, inner)), np.float32, order="F" if transposed else "C")
    right = rng.normal(size=(inner, 16 * registers)).astype(np.float32)
    frame = np.full((rows + 16, 16 * registers + 6), np.nan, np.float32)
    multiply(left, right, frame[8:-8, 3:-3])
    np.testing.assert_allclose(frame[8:-8, 3:-3], left.astype(float) @ right, atol=3e-4)
    assert np.isfinite(frame).sum() == rows * 16 * registers


@given(registers, registers)
def test_transpose_agrees_with_numpy(high, wide):
    source = np.arange((16 * high + 2) * 16 * wide, dtype=np.float32).reshape(-1, 16 * wide)
    out = np.empty((16 * wide, 16 * high), np.float32)
    transpose(source, out)
    np.testing.assert_array_equal(out, source[:-2].T)
