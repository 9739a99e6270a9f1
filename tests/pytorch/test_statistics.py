"""Statistics and traces under torch."""

import json
import time

import torch
import torch.distributed as dist
from ranks import run

import plait.torch

LATE_RANK = 1


def train_with_a_late_rank(rank, size):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    dist.barrier(dist.new_group(group_desc='the "experts"'))
    # A loaded machine may make any rank late for a step or two.
    for step in range(1, 201):
        if rank == LATE_RANK:
            time.sleep(0.2)
        model(torch.ones(64)).sum().backward()
        figures = plait.torch.statistics()
        named = figures["stragglers"] == 1 and figures.get(f"rank/{LATE_RANK}/is_straggler", 0)
        agreed = torch.tensor(int(named))
        dist.all_reduce(agreed, dist.ReduceOp.MIN)
        if agreed:
            return step, figures
    raise AssertionError(figures)


def test_a_late_rank_is_named_and_groups_are_traced_by_their_descriptions(monkeypatch, tmp_path):
    monkeypatch.setenv("PLAIT_TRACE", str(tmp_path))
    for steps, figures in run(train_with_a_late_rank, 3):
        assert figures["call/allreduce/32768/calls"] == steps
        assert figures["call/allreduce/planned_ns"] > 0
    traces = [json.loads(path.read_text()) for path in tmp_path.iterdir()]
    assert len(traces) == 3
    for events in traces:
        names = [each["args"]["name"] for each in events if each["name"] == "name"]
        assert names == ["default_pg", 'the "experts"']
