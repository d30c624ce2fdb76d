from contextlib import contextmanager

import torch


@contextmanager
def no_waiting():
    """Within this, an operation that makes the host wait for the GPU raises a RuntimeError."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
