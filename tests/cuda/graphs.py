"""The simulated GPU's CUDA graphs.

Like the real ones, they do nothing while they are captured, and then repeat the same operations on the same
memory, with Python's numbers and branches frozen as they were.
"""

from contextlib import contextmanager

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


def tensors_in(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(part)


class Graph:
    def __init__(self):
        self._operations = []

    @contextmanager
    def recording(self):
        recorder = _Recorder(self._operations)
        try:
            with recorder:
                yield
        finally:
            with torch._C.DisableTorchFunction(), torch.no_grad():
                for tensor, before in reversed(recorder.overwritten):
                    tensor.copy_(before)

    def replay(self):
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for operation, args, kwargs, outputs in self._operations:
                results = tensors_in(operation(*args, **kwargs))
                for output, result in zip(tensors_in(outputs), results, strict=True):
                    if output.data_ptr() != result.data_ptr():
                        output.copy_(result)


class _Recorder(TorchDispatchMode):
    def __init__(self, operations):
        super().__init__()
        self._operations, self.overwritten = operations, []

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Or else torch imports its compiler, which takes seconds.

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunction():
            if func.is_view or torch.Tag.inplace_view in func.tags or func.namespace == "profiler":
                return func(*args, **kwargs)
            formals = func._schema.arguments
            given = dict(zip((formal.name for formal in formals), args, strict=False)) | kwargs
            for formal in formals:
                # Batch norm's schema does not admit that it writes its running statistics.
                if formal.is_write or formal.name.startswith("running_"):
                    written = tensors_in(given.get(formal.name))
                    self.overwritten += [(tensor.detach(), tensor.clone()) for tensor in written]
            outputs = func(*args, **kwargs)
            # Aliases keep their shape and memory, whatever later happens to the tensors themselves.
            self._operations.append((func, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, outputs))))
            return outputs
