#!/usr/bin/env python3
"""Times a training step under DistributedDataParallel, of a model that is bound by communication.

It runs as one rank. Rank 0 prints JSON with the median step, and a sample of how the weights
changed, to compare between backends. The exit status is 1 if the ranks' weights differ.
"""

from __future__ import annotations

import argparse
import sys
import zlib

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import cli
import torch_group
from timing import Stopwatch

# 16 MiB of gradients, for little more arithmetic than it takes to write them.
LAYERS = 4
WIDTH = 1024
BATCH = 2
LEARNING_RATE = 0.5
# DDP arranges its buckets anew in the second step.
WARMUP_STEPS = 2
SAMPLE_STRIDE = 16381


def make_model() -> nn.Module:
    """The same on every rank, so that DDP need not broadcast it."""
    torch.manual_seed(0)
    layers = ((nn.Linear(WIDTH, WIDTH, bias=False), nn.Tanh()) for _ in range(LAYERS))
    return nn.Sequential(*(part for layer in layers for part in layer))


def weights(model: nn.Module) -> torch.Tensor:
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def train(steps: int) -> bool:
    """Returns whether the ranks ended with the same weights."""
    model = DistributedDataParallel(make_model(), init_sync=False, gradient_as_bucket_view=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE)
    generator = torch.Generator().manual_seed(1 + dist.get_rank())

    def step() -> None:
        inputs, labels = torch.randn(2, BATCH, WIDTH, generator=generator)
        optimizer.zero_grad()
        (model(inputs) - labels).square().mean().backward()
        optimizer.step()

    before = weights(model)
    watch = Stopwatch(step, dist.barrier, torch_group.greatest)
    watch.repeat(WARMUP_STEPS)
    timing = watch.time_calls(steps)
    after = weights(model)
    digest = zlib.crc32(after.numpy().tobytes())
    wrong = torch_group.total_wrong(int(digest != torch_group.greatest(digest)))
    change = (after - before)[::SAMPLE_STRIDE].tolist()
    torch_group.report(step_s=timing.call_ns / 1e9, steps=steps, change=change, wrong=wrong)
    return wrong == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    torch_group.add_options(parser)
    parser.add_argument("--steps", type=cli.at_least(1), default=5, help="to time (default: 5)")
    arguments = parser.parse_args()
    agreed = [train(arguments.steps) for _ in torch_group.each_group(arguments)]
    if not all(agreed):
        print("the ranks' weights differ", file=sys.stderr)
    return int(not all(agreed))


if __name__ == "__main__":
    sys.exit(main())
