import pytest
import torch

from drsl_cli.compute.replay import Replay


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_replayed_calls_give_what_plain_calls_give(device):
    replay, total, calls = Replay(), torch.zeros((), device=device), []

    def work(values, *, power):
        calls.append(power)
        total.add_(values.sum())
        return {"powers": values**power}

    cases = [
        (torch.arange(size) + shift, power) for shift in range(4) for size, power in [(2, 2), (3, 2), (3, 3)]
    ]
    results = [replay(work, values.to(device), power=power) for values, power in cases]

    assert [result["powers"].tolist() for result in results] == [(v**power).tolist() for v, power in cases]
    assert total.item() == sum(values.sum() for values, _ in cases)
    assert len(calls) == (6 if device == "cuda" else 12)


@pytest.mark.cuda
def test_work_that_cannot_be_captured_is_still_done_once_a_call(monkeypatch):
    replay, total, causes = Replay(), torch.zeros(2, device="cuda"), []
    monkeypatch.setattr("drsl_cli.compute.replay._warn_once", causes.append)

    def work(values):
        total.add_(values)
        if torch.cuda.is_current_stream_capturing():
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB.")

    for _ in range(4):
        replay(work, torch.ones(2, device="cuda"))
    assert (total.tolist(), causes) == ([4, 4], ["CUDA out of memory"])
