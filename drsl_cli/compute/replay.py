"""CUDA graphs, for work that is repeated and made of many small operations.

Launching a small operation takes longer than a GPU needs to run it. A graph launches thousands at once.
"""

import gc
import logging
import threading
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_CAPTURING = threading.Lock()


class Replay:
    """Calls one function. On CUDA, from the second call with the same shapes on, it replays a graph.

    The function must not wait for the GPU, change its arguments, or set Python's state. The tensors that it
    reaches in any other way than as arguments must stay in their place, and may be changed there. Arguments
    that are no tensors must be hashable, and each value gets a graph of its own.
    """

    def __init__(self) -> None:
        self._graphs: dict[Hashable, _Graph | None] = {}
        self._can_capture = True

    def __call__(
        self, work: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        leaves, nesting = tree_flatten((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        if not (tensors[0].is_cuda and self._can_capture):
            return work(*args, **kwargs)
        key = tuple((leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        if key not in self._graphs:
            # Libraries set themselves up at their first use, which cannot be captured.
            self._graphs[key] = None
            return work(*args, **kwargs)
        with torch.cuda.device(tensors[0].device):
            try:
                graph = self._graphs[key] = self._graphs[key] or _Graph(work, leaves, nesting)
            except RuntimeError as error:
                # A graph needs memory of its own, and not every library's routine can be captured.
                self._can_capture = False
                _warn_once(str(error).partition("\n")[0].partition(". ")[0])
            else:
                return graph.run(tensors)
        return work(*args, **kwargs)


class _Graph:
    def __init__(self, work: Callable[..., Any], leaves: list[Any], nesting: Any) -> None:
        leaves = tree_map_only(Tensor, torch.clone, leaves)  # A graph reads from fixed addresses.
        args, kwargs = tree_unflatten(leaves, nesting)
        self._inputs = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        self._graph = torch.cuda.CUDAGraph()
        # A capture that fails leaves its own stream as the current one.
        with _CAPTURING, torch.cuda.stream(torch.cuda.current_stream()):
            stream, collects = _capture_stream(torch.cuda.current_device()), gc.isenabled()
            gc.disable()  # Freeing an old graph would spoil the capture.
            try:
                with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                    self._outputs = work(*args, **kwargs)
            finally:
                if collects:
                    gc.enable()

    def run(self, tensors: list[Tensor]) -> Any:
        for target, tensor in zip(self._inputs, tensors, strict=True):
            target.copy_(tensor)
        self._graph.replay()
        return tree_map_only(Tensor, torch.clone, self._outputs)


@cache
def _capture_stream(device: int) -> "torch.cuda.Stream":
    """torch's own belongs to the GPU that captured first."""
    return torch.cuda.Stream(device)


@cache
def _warn_once(cause: str) -> None:
    log.warning("A CUDA graph could not be made, so the GPU's work will be slower: %s.", cause)
