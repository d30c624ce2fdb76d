"""MNIST's image files."""

import struct
from pathlib import Path

import numpy as np

from drsl_cli.datasets.unpacking import open_plain_or_gzip
from drsl_cli.errors import UserError

SIDE = 28
PIXELS = SIDE * SIDE

_HEADER = struct.Struct(">4I")  # type code, images, rows, columns
_BYTES_IN_THREE_DIMENSIONS = 0x0803


def read_images(path: Path) -> np.ndarray:
    """float32 (images, 784) in [0, 1], from an IDX file, plain or gzipped."""
    with open_plain_or_gzip(path) as stream:
        header, body = stream.read(_HEADER.size), stream.read()
    count, rest = divmod(len(body), PIXELS)
    if rest or not count or header != _HEADER.pack(_BYTES_IN_THREE_DIMENSIONS, count, SIDE, SIDE):
        raise UserError(f"{path} does not hold {SIDE} x {SIDE} images in IDX format", "Use MNIST's own files")
    return np.frombuffer(body, np.uint8).reshape(count, PIXELS) / np.float32(255)
