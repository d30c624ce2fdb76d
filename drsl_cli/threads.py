"""How many threads there are, and holding torch and BLAS to a share of them."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib
import torch
from threadpoolctl import threadpool_limits


def available_threads() -> int:
    """torch knows of OMP_NUM_THREADS and physical cores, joblib of affinity and a container's quota."""
    return min(torch.get_num_threads(), joblib.cpu_count())


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """For torch and every BLAS. Finding those takes milliseconds, so this is not for inner loops."""
    with torch_threads(threads), threadpool_limits(threads):
        yield
