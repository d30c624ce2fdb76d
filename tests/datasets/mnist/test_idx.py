import gzip

import numpy as np
import pytest

from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.mnist.idx import read_images
from drsl_cli.datasets.store import DataStore
from drsl_cli.errors import UserError
from tests.datasets.samples import idx_bytes

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 28, 28))


@pytest.mark.parametrize(("name", "pack"), [("images", bytes), ("images.gz", gzip.compress)])
def test_pixels_are_scaled_rows(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(idx_bytes(IMAGES)))
    pixels = read_images(tmp_path / name)
    assert pixels.dtype == np.float32
    np.testing.assert_allclose(pixels, IMAGES.reshape(3, 784) / 255, rtol=1e-6)


@pytest.mark.parametrize("content", [b"", idx_bytes(IMAGES)[:-784], idx_bytes(IMAGES.reshape(3, 14, 56))])
def test_other_content_is_refused(tmp_path, content):
    (tmp_path / "images").write_bytes(content)
    with pytest.raises(UserError, match="IDX"):
        read_images(tmp_path / "images")


def test_the_real_files_have_mnists_known_moments(real_data, tmp_path):
    train, test = map(read_images, DataStore(real_data, tmp_path).fetch(find_dataset("mnist").source))
    assert (len(train), len(test)) == (60_000, 10_000)
    assert (train.mean(), train.std()) == pytest.approx((0.1307, 0.3081), abs=1e-4)
