import numpy as np
import pytest
import torch

from drsl_cli.density.nngbn import ensemble as ensemble_module
from drsl_cli.density.nngbn.batches import Batches
from drsl_cli.density.nngbn.course import Course
from drsl_cli.density.nngbn.cpu.trainer import CompiledTrainer
from drsl_cli.density.nngbn.ensemble import TorchTrainer
from drsl_cli.density.nngbn.fit import plan_course
from drsl_cli.density.nngbn.schedule import one_cycle
from drsl_cli.density.nngbn.settings import NNGBNRecipe, NNGBNSettings
from drsl_cli.density.nngbn.warmup import warm_up
from drsl_cli.dro.protocols import Sample
from drsl_cli.monitor import UNMONITORED
from scripts.plain_nngbn import PlainMember
from tests.cuda.waiting import no_waiting
from tests.density.nngbn.cases import curved_rows

EPOCHS = 10
both_trainers = pytest.mark.parametrize("kind", [CompiledTrainer, TorchTrainer])
both_losses = pytest.mark.parametrize("loss", ["row", "batch"])


def start(rows, kind, loss="row", counts=None, shuffle=False, **recipe):
    """A course with a grid of four, and a trainer of fresh networks for it."""
    model = NNGBNSettings(
        peak_rates=(3e-3, 1e-3), weight_decays=(0.1, 0), starts=1, start_epochs=0, warm_up_epochs=0
    )
    course = plan_course(
        Sample(rows, counts), model, NNGBNRecipe(loss=loss, shuffle=shuffle, **recipe), EPOCHS, 0
    )
    return course, kind(warm_up(course, UNMONITORED), course.layout, course.batches)


def train(course, trainer, weights=None, epochs=3):
    """The log-likelihoods of the training rows afterwards."""
    if weights is None:
        weights = torch.ones_like(course.train.rows[:, 0])
    for epoch in range(epochs):
        course.train_epoch(trainer, weights.expand(len(course.grid), -1), epoch)
    return trainer.log_likelihood(course.batches.x, course.batches.y).double()


def random_weights(*shape):
    return torch.from_numpy(np.random.default_rng(0).exponential(size=shape))


def assert_moved_alike(before, found, expected):
    errors = (found - expected).abs().mean(1) / (before - expected).abs().mean(1)
    assert errors.median() < 1e-4
    assert errors.max() < 0.1  # Now and then, rounding puts a unit on the other side of a ReLU.


@pytest.mark.parametrize("epochs", [2, 4, 7, 60, 200])
def test_the_schedule_is_torchs(epochs):
    optimiser = torch.optim.Adam([torch.zeros(1)])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.0, total_steps=epochs, pct_start=0.2)
    for epoch in range(epochs):
        group = optimiser.param_groups[0]
        assert one_cycle(epoch, epochs) == pytest.approx((group["lr"], group["betas"][0]), rel=1e-9)
        optimiser.step()
        schedule.step()


def test_five_epochs_have_a_schedule_although_torch_divides_by_zero():
    assert one_cycle(0, 5) == pytest.approx((1, 0.85))


@both_trainers
@pytest.mark.parametrize(("loss", "columns"), [("row", 9), ("batch", 24), ("row", 2)])
def test_a_member_trains_as_it_would_alone_in_plain_torch(kind, loss, columns):
    # The offset keeps precisions away from zero, where their steep gradient magnifies rounding.
    course, trainer = start(curved_rows(150, columns), kind, loss, precision_offset=3)
    data, weights = course.batches, random_weights(4, 150).float()
    alone = [PlainMember(course.layout, trainer.ensemble.select(member), EPOCHS) for member in range(4)]
    before, together = train(course, trainer, epochs=0), train(course, trainer, weights)
    for member, plain in enumerate(alone):
        for _ in range(3):
            plain.train_epoch(
                [(data.x[rows], data.y[rows], weights[member, rows]) for rows in data.slices], loss
            )

    expected = torch.stack([plain.network.eval()(data.x, data.y) for plain in alone])
    assert_moved_alike(before, together, expected)


@both_trainers
@pytest.mark.parametrize("offset", [0, 100])
def test_gradients_are_autograds_at_both_ends_of_the_clamp(kind, offset):
    course, trainer = start(curved_rows(50, 9), kind, precision_offset=offset)
    plain, weights = PlainMember(course.layout, trainer.ensemble.select(1), EPOCHS), random_weights(50)
    plain.train_epoch([(course.batches.x, course.batches.y, weights)], "row")
    train(course, trainer, weights, epochs=1)
    ours = PlainMember(course.layout, trainer.ensemble.select(1), EPOCHS)

    def first_moments(member):
        return torch.cat([state["exp_avg"].flatten() for state in member.optimiser.state.values()])

    assert (first_moments(ours) - first_moments(plain)).norm() < 1e-4 * first_moments(plain).norm()


@both_losses
def test_shuffling_keeps_each_row_with_its_weight_and_count(loss):
    rows, weights, counts = curved_rows(150, 6), random_weights(150), torch.arange(150.0).double() % 3 + 1
    order = np.random.default_rng([0, 0]).permutation(150)
    course, trainer = start(rows, CompiledTrainer, loss, counts, shuffle=True)
    shuffled = train(course, trainer, weights, epochs=1)
    by_hand = train(*start(rows[order], CompiledTrainer, loss, counts[order]), weights[order], epochs=1)
    torch.testing.assert_close(shuffled[:, order], by_hand)


def test_the_trainers_agree_on_many_columns_and_in_blocks(monkeypatch):
    monkeypatch.setattr(ensemble_module, "MAX_ACTIVATIONS", 2**17)
    compiled, plain = (
        train(*start(curved_rows(70, 100), kind, graph="published"), epochs=1)
        for kind in (CompiledTrainer, TorchTrainer)
    )
    torch.testing.assert_close(compiled, plain, rtol=1e-3, atol=0)


@pytest.mark.parametrize("columns", [2, 12])
def test_off_the_cpu_training_needs_no_sum_whose_order_varies(monkeypatch, columns):
    rows = curved_rows(150, columns)
    expected = train(*start(rows, CompiledTrainer, precision_offset=3))
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(torch.Tensor, "index_add", None)
    course, trainer = start(rows, TorchTrainer, precision_offset=3)
    assert_moved_alike(train(course, trainer, epochs=0), train(course, trainer), expected)


def test_by_batch_only_a_batchs_mean_weight_matters():
    rows, weights = curved_rows(128, 5), random_weights(2, 64)
    weighted, flattened, plain = (
        train(*start(rows, CompiledTrainer, "batch"), each.flatten())
        for each in (weights, weights.mean(1, keepdim=True).expand(2, 64), torch.ones(128))
    )
    torch.testing.assert_close(weighted, flattened, rtol=1e-4, atol=1e-4)
    assert not torch.allclose(weighted, plain, rtol=1e-4, atol=1e-4)


def test_by_row_the_heavy_rows_gain_and_by_batch_they_do_not():
    rows = curved_rows(1280, 4)
    heavy = torch.arange(1280) % 4 == 0
    rows[heavy] = rows[heavy].abs()
    weights = torch.where(heavy, 3.7, 0.1).double()

    def gain(loss):
        weighted, plain = (
            train(*start(rows, CompiledTrainer, loss), each, EPOCHS) for each in (weights, None)
        )
        return (weighted - plain)[:, heavy].mean()

    assert gain("row") > 0.1
    assert abs(gain("batch")) < 1e-3


@both_trainers
@both_losses
def test_integer_counts_act_as_repeated_rows(kind, loss):
    rows, weights, counts = curved_rows(30, 6), random_weights(30), torch.arange(30) % 3 + 1
    counted = train(*start(rows, kind, loss, counts.double()), weights)
    repeated = train(*start(rows.repeat_interleave(counts, 0), kind, loss), weights.repeat_interleave(counts))
    torch.testing.assert_close(counted.repeat_interleave(counts, 1), repeated, rtol=1e-3, atol=1e-3)


@both_trainers
def test_a_diverged_member_leaves_the_others_untouched(kind):
    rows = curved_rows(100, 5)
    course, trainer = start(rows, kind)
    trainer.ensemble.parameters[1, 0] = torch.nan
    with_one_lost, healthy = train(course, trainer), train(*start(rows, kind))
    assert with_one_lost[1].isnan().all()
    assert torch.equal(with_one_lost[[0, 2, 3]], healthy[[0, 2, 3]])


def test_threads_change_neither_the_result_nor_the_callers_denormals(monkeypatch):
    results = []
    for threads in (1, 3):
        monkeypatch.setattr("drsl_cli.density.nngbn.cpu.trainer.available_threads", lambda n=threads: n)
        results.append(train(*start(curved_rows(200, 5), CompiledTrainer)))
    assert torch.equal(*results)
    assert torch.tensor(1e-38) / 10 > 0


@pytest.mark.parametrize(
    ("count", "sizes"),
    [(2, [2]), (65, [65]), (129, [64, 65]), (144, [64, 64, 16]), (13420, [134] * 100 + [20])],
)
def test_batch_sizes(count, sizes):
    course, _ = start(curved_rows(9, 3), TorchTrainer)
    assert np.diff(Batches(Sample(curved_rows(count, 3)), course.layout.structure).bounds).tolist() == sizes


def test_each_grid_point_keeps_its_best_start(monkeypatch):
    trainers, make = [], Course.trainer
    monkeypatch.setattr(Course, "trainer", lambda *given: trainers.append(make(*given)) or trainers[-1])
    model = NNGBNSettings(start_epochs=2, warm_up_epochs=0)
    course = plan_course(Sample(curved_rows(100, 4)), model, NNGBNRecipe(), EPOCHS, 0)
    kept = warm_up(course, UNMONITORED)

    starts, winners = (train(course, trainer, epochs=0).mean(1) for trainer in trainers)
    assert len(starts.unique()) == 24
    assert torch.equal(winners, starts.view(6, 4).amax(1))
    np.testing.assert_allclose(torch.stack([kept.peak_rates, kept.weight_decays], 1), course.grid, rtol=1e-6)


@pytest.mark.cuda
@both_losses
def test_replayed_epochs_agree_with_the_cpu_and_never_wait_for_the_gpu(loss):
    rows, weights = curved_rows(300, 9), random_weights(300)
    course, trainer = start(rows.cuda(), TorchTrainer, loss, shuffle=True, precision_offset=3)
    cpu_course, cpu_trainer = start(rows, CompiledTrainer, loss, shuffle=True, precision_offset=3)
    for epoch in range(3):
        # Each epoch starts from the CPU's state, so that rounding has no time to grow.
        for part, cpu_part in zip(trainer.ensemble, cpu_trainer.ensemble, strict=True):
            part.copy_(cpu_part)
        before = train(cpu_course, cpu_trainer, epochs=0)
        course.train_epoch(trainer, weights.cuda().expand(4, -1), epoch)
        cpu_course.train_epoch(cpu_trainer, weights.expand(4, -1), epoch)
        on_gpu, on_cpu = train(course, trainer, epochs=0), train(cpu_course, cpu_trainer, epochs=0)
        assert_moved_alike(before, on_gpu.cpu(), on_cpu)

    ones = rows.new_ones(4, 300).cuda()
    with no_waiting():
        course.train_epoch(trainer, ones, 3)
