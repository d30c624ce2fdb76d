"""What CUDA refuses and allows. These pass on a real GPU too, which keeps the simulated one honest."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from tests.cuda.waiting import no_waiting

pytestmark = pytest.mark.cuda


def cases(**named):
    return pytest.mark.parametrize("use", named.values(), ids=named)


@pytest.fixture
def there():
    return torch.arange(3.0, device="cuda")


@cases(
    sum=lambda there: there + torch.ones(3),
    view=lambda there: there[1:] * torch.ones(2),
    product=lambda there: torch.eye(3) @ there,
    joined=lambda there: torch.cat([there, torch.ones(3)]),
    in_place=lambda there: torch.ones(3).add_(there),
    index=lambda there: torch.ones(3)[there.long()],
    assignment=lambda there: there.__setitem__(there.long(), torch.ones(3)),
    generator=lambda there: torch.rand(3, device=there.device, generator=torch.Generator()),
    module=lambda there: torch.nn.Linear(3, 1)(there),
)
def test_mixed_devices_are_refused(there, use):
    with pytest.raises(RuntimeError, match="device"):
        use(there)


@cases(method=lambda there: there.numpy(), function=np.asarray, derived=lambda there: there.exp()[1:].numpy())
def test_numpy_is_refused(there, use):
    with pytest.raises(TypeError, match="can't convert cuda"):
        use(there)


@cases(
    number=lambda there: there * torch.tensor(2.0),
    index=lambda there: there[torch.tensor([0, 1])],
    like=torch.zeros_like,
    new=lambda there: there.new_ones(2),
    following=lambda there: torch.ones(2).to(there),
    module=lambda there: torch.nn.Linear(3, 1).to("cuda")(there),
    gradient=lambda there: torch.autograd.grad(there.requires_grad_().sum(), there)[0],
)
def test_results_stay_on_the_device(there, use):
    result = use(there)
    assert (result.device.type, result.is_cuda, result.is_cpu) == ("cuda", True, False)
    assert result.cpu().is_cpu


def test_a_move_is_a_copy():
    array = np.zeros(2)
    there = torch.as_tensor(array, device="cuda").add_(1)
    there.cpu().add_(1)
    assert (array.tolist(), there.tolist()) == ([0, 0], [1, 1])


def test_other_threads_see_the_device(there):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: (there + torch.ones(3, device="cuda")).is_cuda).result()


@cases(
    item=lambda there: there.sum().item(),
    branch=lambda there: bool(there.any()),
    mask=lambda there: there[there > 0],
    download=lambda there: there.cpu(),
    upload=lambda there: torch.as_tensor(np.ones(3), device=there.device),
    host_index=lambda there: there[[0, 1]],
    checked_factor=lambda there: torch.linalg.cholesky((there + 1).diag()),
)
def test_waiting_is_noticed(there, use):
    use(there)
    with pytest.raises(RuntimeError, match="synchronizing"), no_waiting():
        use(there)


def test_a_graph_repeats_what_was_captured_on_the_same_memory(there):
    graph, factor = torch.cuda.CUDAGraph(), 2
    with torch.cuda.graph(graph):
        result = there.add_(1) * factor
    assert there.tolist() == [0, 1, 2]
    factor = 3
    graph.replay()
    graph.replay()
    assert (there.tolist(), result.tolist()) == ([2, 3, 4], [4, 6, 8])
