"""What the programs over torch.distributed share: joining a job, and agreeing on a number."""

from __future__ import annotations

import argparse
import itertools
import json
import os
from collections.abc import Iterator
from datetime import timedelta

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import PrefixStore
from torch.distributed.rendezvous import rendezvous

import cli
from layouts import Layout

TIMEOUT = timedelta(minutes=2)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--backend", required=True, help="such as gloo or plait")
    add("--store", default="env://", metavar="URL", help="where ranks meet (default: env://)")
    add(
        "--bind",
        type=cli.list_of(("none", "core")),
        default=["none"],
        metavar="LIST",
        help="none, or core to pin rank i to the i-th allowed CPU; with both, all runs twice",
    )
    add(
        "--layout",
        type=Layout.parse,
        action="append",
        help='for Gloo, each host\'s rank and NICs: "0:eth0 2:eth1 1:eth0,eth1"; may be repeated',
    )


def each_group(arguments: argparse.Namespace) -> Iterator[None]:
    """Yields inside a process group for each layout and binding, so that torch is imported once."""
    torch.set_num_threads(1)
    host, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store, _, _ = next(rendezvous(arguments.store, host, size, timeout=TIMEOUT))
    cpus = sorted(os.sched_getaffinity(0))
    settings = itertools.product(arguments.layout or [None], arguments.bind)
    for turn, (layout, bind) in enumerate(settings):
        rank = layout.ranks[host] if layout else host
        if layout:
            os.environ["GLOO_SOCKET_IFNAME"] = layout.nics[host]
        # The backend's threads inherit this.
        os.sched_setaffinity(0, [cpus[rank % len(cpus)]] if bind == "core" else cpus)
        own_store = PrefixStore(str(turn), store)
        dist.init_process_group(
            arguments.backend, timeout=TIMEOUT, world_size=size, rank=rank, store=own_store
        )
        yield
        dist.barrier()
        dist.destroy_process_group()


def greatest(value: int) -> int:
    tensor = torch.tensor([value])
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return int(tensor)


def total(own: int) -> int:
    tensor = torch.tensor([own])
    dist.all_reduce(tensor)
    return int(tensor)


def total_wrong(own: int) -> int:
    # The total has been through the library on trial, which must not hide this rank's count.
    return max(total(own), own)


def report(**findings: object) -> None:
    if dist.get_rank() == 0:
        library = f"{dist.get_backend()} in PyTorch {torch.__version__}"
        record = {"version": 1, "ranks": dist.get_world_size(), "library": library, **findings}
        print(json.dumps(record), flush=True)
