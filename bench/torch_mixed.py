#!/usr/bin/env python3
"""Times an even all-to-all beside back-to-back all-reduces, as `plait bench moe --even` does.

It runs as one rank. Rank 0 prints that command's JSON. The exit status is 1 if a value is wrong.
"""

from __future__ import annotations

import argparse
import math
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import torch.distributed as dist

import cli
import torch_group

PERCENTILES = (50, 90, 99, 100)
WARMUP_SAMPLES = 5


def reduce_gradients(group: Any, size: int, stop: threading.Event) -> tuple[int, int]:
    """Returns the calls and the wrong values. The last element says whether to stop."""
    ranks, calls, wrong = dist.get_world_size(), 0, 0
    values = (torch.arange(size // 4) % 128).float()
    sums, buffer = values * ranks + ranks * (ranks - 1) // 2, torch.zeros(size // 4 + 1)
    while not buffer[-1]:
        torch.add(values, dist.get_rank(), out=buffer[:-1])
        buffer[-1] = stop.is_set()
        dist.all_reduce(buffer, group=group)
        calls, wrong = calls + 1, wrong + (not torch.equal(buffer[:-1], sums))
    return calls, wrong


def exchange(arguments: argparse.Namespace) -> tuple[list[int], int]:
    """Returns this rank's times, and how many samples were wrong."""
    rank, ranks, times_ns, wrong = dist.get_rank(), dist.get_world_size(), [], 0
    words = torch.arange(arguments.even // 4, dtype=torch.int32)
    peers = torch.arange(ranks, dtype=torch.int32).unsqueeze(1)
    received, due_ns = torch.zeros_like(words + peers), time.monotonic_ns()
    for sample in range(WARMUP_SAMPLES + arguments.iters):
        sent = words + (rank * ranks + peers + sample)
        due_ns += arguments.period
        time.sleep(max(due_ns - time.monotonic_ns(), 0) / 1e9)
        began_ns = time.monotonic_ns()
        dist.all_to_all_single(received, sent)
        times_ns.append(time.monotonic_ns() - began_ns)
        wrong += not torch.equal(received, words + (peers * ranks + rank + sample))
    return times_ns[WARMUP_SAMPLES:], wrong


def measure(arguments: argparse.Namespace) -> bool:
    ranks, stop = dist.get_world_size(), threading.Event()
    group: Any = dist.new_group()
    dist.barrier(group)
    dist.barrier()
    began_ns = time.monotonic_ns()
    with ThreadPoolExecutor(1) as pool:
        gradients = pool.submit(reduce_gradients, group, arguments.gradient, stop)
        try:
            own_ns, wrong = exchange(arguments)
        finally:
            stop.set()
        calls, wrong_sums = gradients.result()
    seconds = torch_group.greatest(time.monotonic_ns() - began_ns) / 1e9
    slowest = torch.tensor(own_ns)
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    times_ns, samples = sorted(slowest.tolist()), WARMUP_SAMPLES + arguments.iters
    wrong = torch_group.total_wrong(wrong + wrong_sums)
    torch_group.report(
        collective="moe",
        seconds=seconds,
        time_us={
            f"p{n}": times_ns[math.ceil(len(times_ns) * n / 100) - 1] / 1e3 for n in PERCENTILES
        },
        experts={
            "calls": samples,
            "rate_bps": 8 * samples * arguments.even * (ranks - 1) / seconds,
        },
        gradients={
            "calls": calls,
            "rate_bps": 8 * calls * arguments.gradient * 2 * (ranks - 1) / ranks / seconds,
        },
        wrong=wrong,
    )
    return wrong == 0


def main() -> int:
    def size(text: str) -> int:
        return cli.size_list(text)[0]

    parser = argparse.ArgumentParser(description=__doc__)
    torch_group.add_options(parser)
    add = parser.add_argument
    add("--even", type=size, default="32K", metavar="SIZE", help="for each peer (default: 32K)")
    add("--gradient", type=size, default="16M", metavar="SIZE", help="(default: 16M)")
    add("--period", type=cli.duration_ns, default="50ms", metavar="TIME", help="(default: 50ms)")
    add("-n", "--iters", type=cli.at_least(1), default=200, metavar="N", help="(default: 200)")
    arguments = parser.parse_args()
    right = [measure(arguments) for _ in torch_group.each_group(arguments)]
    return int(not all(right))


if __name__ == "__main__":
    sys.exit(main())
