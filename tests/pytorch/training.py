"""What the tests of training share: a model, its batches, a loop, and the comparison of runs."""

import os
from typing import NamedTuple
from unittest import mock

import pytest
import ranks
import torch
from torch import nn
from torch.distributed.tensor import DTensor

FEATURES = 16
WIDTH = 250  # three ranks cannot share it evenly
BATCH = 24
STEPS = 8
ROUNDING = 1e-5

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


class Run(NamedTuple):
    losses: torch.Tensor
    weights: dict


def job(function, size, device, *args, backend="plait"):
    """Returns each rank's function(rank, size, device, *args). All ranks share the first GPU."""
    # Parts of torch turn to a GPU whenever they see one.
    with mock.patch.dict(os.environ, {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}):
        return ranks.run(_on_device, size, function, device, *args, backend=backend, timeout_s=120)


def _on_device(rank, size, function, device, *args):
    if device == "cuda":
        torch.cuda.set_device(0)
        torch.cuda.init()
    return function(rank, size, device, *args)


def perceptron(device):
    torch.manual_seed(1)
    return nn.Sequential(
        nn.Linear(FEATURES, WIDTH),
        nn.Tanh(),
        nn.Linear(WIDTH, WIDTH),
        nn.Tanh(),
        nn.Linear(WIDTH, FEATURES),
    ).to(device)


def sgd(model):
    # On a GPU, one foreach call could not take parameters of different meshes.
    return torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, foreach=False)


def batch(step, device, share=0, shares=1):
    """Returns one share of a step's inputs and targets."""
    inputs = torch.randn(BATCH, FEATURES, generator=torch.Generator().manual_seed(step))
    inputs = inputs.chunk(shares)[share].to(device)
    return inputs, inputs.roll(1, dims=1).sin()


def loss_on(model, inputs, targets):
    return nn.functional.mse_loss(model(inputs).float(), targets)


def fit(model, device, mine=(0,), shares=1, steps=range(STEPS), optimizer=None):
    """Trains on the mean loss of my shares of each batch; by default, of the whole batch."""
    optimizer = optimizer or sgd(model)
    losses = []
    for step in steps:
        optimizer.zero_grad()
        loss = sum(loss_on(model, *batch(step, device, each, shares)) for each in mine) / len(mine)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return Run(torch.tensor(losses), weights_of(model))


def weights_of(model):
    return {
        name.removeprefix("module."): (each.full_tensor() if isinstance(each, DTensor) else each)
        .detach()
        .to("cpu", copy=True)
        for name, each in model.named_parameters()
    }


def merged(runs):
    """Returns the ranks' mean losses and their weights, which must be the same bit for bit."""
    for run in runs[1:]:
        torch.testing.assert_close(run.weights, runs[0].weights, rtol=0, atol=0)
    return Run(torch.stack([run.losses for run in runs]).mean(0), runs[0].weights)


def assert_near(actual, expected, tolerance=ROUNDING):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)
