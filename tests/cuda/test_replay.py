import pytest
import torch

from drsl_cli.replay import Replay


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
