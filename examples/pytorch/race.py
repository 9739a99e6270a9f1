"""Paces and judges the runs of wildfire.py, by one rule for all methods.

A run's accuracy at some time is that of the mean of the learners' weights, which is the model that
stopping then would give. The learners only copy their weights, and test them after the run.
"""

import contextlib
import json
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mnist
import torch
import torch.distributed as dist
from torch import nn

SNAPSHOT_S = 0.1
# Of the pixels of Fashion-MNIST's training images.
PIXEL_MEAN, PIXEL_DEVIATION = 73, 90


class Data(NamedTuple):
    """This rank's share."""

    images: torch.Tensor
    labels: torch.Tensor
    test_images: torch.Tensor
    test_labels: torch.Tensor


class Result(NamedTuple):
    seconds: float  # until the target was reached, or infinity
    steps: int  # of rank 0 until then
    best_percent: float  # until then
    step_ms: float  # of rank 0, with its waiting
    cores: float  # that all ranks together kept busy

    def __str__(self) -> str:
        when = f"after {self.seconds:.2f} s" if math.isfinite(self.seconds) else "at best"
        pace = f"{self.step_ms:.1f} ms a step, {self.cores:.2f} cores"
        return f"{self.best_percent:.2f}% {when}; {pace}"

    def as_json(self, **more: object) -> str:
        seconds = self.seconds if math.isfinite(self.seconds) else None
        return json.dumps({**more, **self._asdict(), "seconds": seconds})


def load_share(folder: Path) -> Data:
    share = slice(dist.get_rank(), None, dist.get_world_size())
    parts = []
    for images, labels in mnist.load_or_exit(folder):
        parts += [(images[share].float() - PIXEL_MEAN) / PIXEL_DEVIATION, labels[share].clone()]
    return Data(*parts)


def reduced(values: list[float], op: dist.ReduceOp.RedOpType = dist.ReduceOp.SUM) -> list[float]:
    tensor = torch.tensor(values, dtype=torch.float64)
    dist.all_reduce(tensor, op)
    return tensor.tolist()


class Stopwatch:
    """It starts when all ranks have made one."""

    def __init__(self, model: nn.Module, step_s: float) -> None:
        self.model, self.step_s = model, step_s
        self.steps = 0
        self.snapshots: list[tuple[float, int, torch.Tensor]] = []
        self.last_s = self.cpu_s = 0.0
        dist.barrier()
        self.start_s, self.start_cpu_s = time.monotonic(), time.process_time()

    @contextlib.contextmanager
    def padded_step(self) -> Iterator[None]:
        """By sleeping, ranks that share a few cores act like hosts of a known speed."""
        end_s = time.monotonic() + self.step_s
        yield
        time.sleep(max(0, end_s - time.monotonic()))
        self.steps += 1

    @torch.no_grad()
    def note_weights(self) -> None:
        self.last_s = time.monotonic() - self.start_s
        self.cpu_s = time.process_time() - self.start_cpu_s
        while self.last_s >= (len(self.snapshots) + 1) * SNAPSHOT_S:
            weights = nn.utils.parameters_to_vector(self.model.parameters())
            self.snapshots.append((self.last_s, self.steps, weights))

    @torch.no_grad()
    def accuracy_percent(self, weights: torch.Tensor, data: Data) -> float:
        dist.all_reduce(weights)
        nn.utils.vector_to_parameters(weights / dist.get_world_size(), self.model.parameters())
        right = self.model(data.test_images).argmax(1) == data.test_labels
        right_count, count = reduced([right.sum().item(), len(right)])
        return 100 * right_count / count

    def judge(self, data: Data, target_percent: float) -> Result:
        """All ranks call it. It overwrites the model."""
        (count,) = reduced([len(self.snapshots)], dist.ReduceOp.MIN)
        (cores,) = reduced([self.cpu_s / self.last_s if self.steps else 0])
        step_ms = 1000 * self.last_s / max(1, self.steps)
        best_percent = 0.0
        for time_s, steps, weights in self.snapshots[: int(count)]:
            best_percent = max(best_percent, self.accuracy_percent(weights, data))
            if best_percent >= target_percent:
                (latest_s,) = reduced([time_s], dist.ReduceOp.MAX)
                return Result(latest_s, steps, best_percent, step_ms, cores)
        return Result(math.inf, self.steps, best_percent, step_ms, cores)
