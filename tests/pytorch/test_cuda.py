"""What only a GPU can show. The other files also run their calls on one."""

import os
import signal
import time

import pytest
import torch
import torch.distributed as dist
from ranks import run

import plait.torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
BUSY_CYCLES = 1_000_000_000


def behind_a_busy_stream(rank, size):
    dist.all_reduce(torch.ones(1, device="cuda"), async_op=True).wait()
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        for end in ("blocking", "wait", "future"):
            with torch.cuda.stream(stream):
                late, host = torch.zeros(1 << 20, device="cuda"), torch.ones(1 << 20)
                output, seen = torch.zeros(2, device="cuda"), torch.ones(2, device="cuda")
                output.fill_(rank), seen.copy_(output), late.add_(0)
                torch.cuda.synchronize()
                # The input is not written yet, and the output not read, when the calls are made.
                torch.cuda._sleep(BUSY_CYCLES)
                late.add_(rank + 1)
                seen.copy_(output)
                works = [
                    dist.broadcast(output, 0, async_op=end != "blocking"),
                    dist.all_reduce(late, async_op=end != "blocking"),
                    dist.all_reduce(host, async_op=end != "blocking"),
                ]
                assert end == "blocking" or not stream.query(), "the calls waited for the GPU"
                if end == "future":
                    doubled = works[1].get_future().then(lambda done: done.value()[0] * 2).wait()
                    assert doubled.eq(6).all()
                for work in filter(None, works):
                    work.wait()
                assert late.eq(3).all() and host.eq(size).all()
                assert (output.tolist(), seen.tolist()) == ([0, 0], [rank, rank])


def test_calls_are_ordered_with_the_callers_stream_and_do_not_block_it():
    run(behind_a_busy_stream, 2)


def freed_early(rank, size):
    torch.cuda._sleep(BUSY_CYCLES // 10)
    gathered = torch.zeros(size << 20, device="cuda")
    work = dist.all_gather_into_tensor(gathered, torch.ones(1 << 20, device="cuda"), async_op=True)
    others = [torch.full((1 << 20,), 7.0, device="cuda") for _ in range(8)]
    while not work.is_completed():
        time.sleep(0.001)
    assert gathered.eq(1).all() and all(each.eq(7).all() for each in others)


def test_an_input_lives_until_it_has_been_read():
    run(freed_early, 2)


def beside_nccl(rank, size):
    names = [dist.group.WORLD._get_backend(torch.device(each)).name() for each in ("cpu", "cuda")]
    # NCCL does not let two ranks share a GPU.
    alone, _ = dist.new_subgroups(1)
    host, device = torch.ones(2), torch.ones(2, device="cuda")
    dist.all_reduce(host)
    dist.all_reduce(device, group=alone)
    return names, host.tolist(), device.tolist()


def test_plait_for_the_cpu_and_nccl_for_the_gpu():
    wanted = (["plait", "nccl"], [2, 2], [1, 1])
    assert run(beside_nccl, 2, backend="cpu:plait,cuda:nccl") == [wanted] * 2


def split(rank, size, path):
    device = torch.device("cuda", 0)
    store = dist.FileStore(path)
    dist.init_process_group("plait", store=store, rank=rank, world_size=size, device_id=device)
    sums = []
    for group in (dist.new_group([1, 2]), dist.split_group(split_ranks=[[1, 2]])):
        if rank:
            sums.append(torch.tensor(rank, device=device))
            dist.all_reduce(sums[-1], group=group)
    dist.barrier()
    dist.destroy_process_group()
    return [each.item() for each in sums]


def test_groups_of_a_job_that_is_bound_to_a_device(tmp_path):
    assert run(split, 3, str(tmp_path / "store"), init=False) == [[], [3, 3], [3, 3]]


def surviving(rank, size):
    tensor = torch.ones(1000, device="cuda")
    dist.barrier()
    if rank == 0:
        dist.recv(tensor, 1), dist.recv(tensor, 2)
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(dist.DistBackendError):
        dist.send(tensor, 0)
        dist.all_reduce(tensor)
    dist.shrink_group(plait.torch.failed_ranks())
    dist.all_reduce(tensor)
    return tensor.unique().tolist()


def test_a_failed_all_reduce_is_repeated_on_the_shrunk_group(monkeypatch):
    monkeypatch.setenv("PLAIT_ELASTIC", "1")
    assert run(surviving, 3, expect_exit={0: -signal.SIGKILL}) == [None, [2], [2]]


def averaging(rank, size):
    backing = torch.zeros(4, 6, device="cuda")
    half = torch.full((3,), float(rank), dtype=torch.bfloat16, device="cuda")
    params = [backing[:, ::2], half, torch.full((2,), float(rank))]
    averager = plait.torch.WildfireAverager(period=2, mode="grid")
    averager.average_parameters(params)
    torch.cuda._sleep(BUSY_CYCLES)
    backing.add_(rank)
    averager.average_parameters(params)
    assert all(each.eq(0.5).all() for each in params) and backing[:, 1::2].eq(rank).all()


def test_wildfire_averages_parameters_on_the_gpu_and_the_host_together():
    run(averaging, 2)
