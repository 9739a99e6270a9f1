"""DDP's options, and the optimizer that shards its state."""

import pytest
import torch
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel
from training import (
    FEATURES,
    ROUNDING,
    assert_near,
    batch,
    fit,
    job,
    loss_on,
    merged,
    on_each_device,
    perceptron,
    sgd,
    weights_of,
)


def hooked(rank, size, device, hook):
    model = DistributedDataParallel(perceptron(device), bucket_cap_mb=0.01)
    model.register_comm_hook(None, hook)
    return fit(model, device, [rank], size)


@on_each_device
@pytest.mark.parametrize(
    ("hook", "tolerance"),
    [(default_hooks.allreduce_hook, ROUNDING), (default_hooks.fp16_compress_hook, 2e-4)],
    ids=["allreduce", "fp16"],
)
def test_communication_hook(hook, tolerance, device):
    assert_near(merged(job(hooked, 3, device, hook)), fit(perceptron(device), device), tolerance)


def power_sgd(rank, size, device):
    model = DistributedDataParallel(perceptron(device))
    state = powerSGD_hook.PowerSGDState(None, matrix_approximation_rank=2, start_powerSGD_iter=2)
    model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    run = fit(model, device, [rank], size)
    assert state.compression_stats()[0] > 10
    return run


@on_each_device
def test_power_sgd_whose_callbacks_wait_for_further_collectives(device):
    # PowerSGD is linear, so one rank with the whole batch takes the same steps.
    (alone,) = job(power_sgd, 1, "cpu", backend="gloo")
    assert_near(merged(job(power_sgd, 3, device)), alone, 1e-4)


class Branching(nn.Module):
    """Has a layer that only some shares of a batch use, and one that none does."""

    def __init__(self, device):
        super().__init__()
        self.always = perceptron(device)
        self.sometimes = nn.Linear(FEATURES, FEATURES).to(device)
        self.never = nn.Linear(FEATURES, FEATURES).to(device)

    def forward(self, inputs):
        return self.always(self.sometimes(inputs) if inputs[0, 0] > 0 else inputs)


class Embedding(nn.Module):
    """Has sparse gradients, whose rows differ between the shares of a batch."""

    def __init__(self, device):
        super().__init__()
        self.rest = perceptron(device)
        self.table = nn.Embedding(300, FEATURES, sparse=True).to(device)

    def forward(self, inputs):
        return self.rest(self.table((inputs.abs() * 64).long() % 300).mean(1))


def wrapped(rank, size, device, kind, options):
    return fit(DistributedDataParallel(kind(device), **options), device, [rank], size)


@on_each_device
def test_unused_parameters(device):
    runs = job(wrapped, 3, device, Branching, {"find_unused_parameters": True})
    assert_near(merged(runs), fit(Branching(device), device, range(3), 3))


@on_each_device
def test_sparse_embeddings(device):
    assert_near(merged(job(wrapped, 3, device, Embedding, {})), fit(Embedding(device), device))


def uneven(rank, size, device, steps):
    model = DistributedDataParallel(perceptron(device))
    with model.join():
        fit(model, device, [rank], size, range(steps[rank]))
    return weights_of(model)


@on_each_device
def test_join_with_uneven_inputs(device):
    steps = [2, 7, 4]
    model = perceptron(device)
    optimizer = sgd(model)
    for step in range(max(steps)):
        optimizer.zero_grad()
        for rank in range(3):
            if step < steps[rank]:
                (loss_on(model, *batch(step, device, rank, 3)) / 3).backward()
        optimizer.step()

    assert_near(job(uneven, 3, device, steps), [weights_of(model)] * 3)


def zero(rank, size, device):
    model = DistributedDataParallel(perceptron(device))
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1, momentum=0.9)
    run = fit(model, device, [rank], size, optimizer=optimizer)
    optimizer.consolidate_state_dict(to=0)
    return run, optimizer.state_dict()["state"] if rank == 0 else None


@on_each_device
def test_zero_redundancy_optimizer(device):
    runs, states = zip(*job(zero, 3, device))
    model = perceptron(device)
    optimizer = sgd(model)

    assert_near(merged(runs), fit(model, device, optimizer=optimizer))
    torch.testing.assert_close(states[0], optimizer.state_dict()["state"], check_device=False)
