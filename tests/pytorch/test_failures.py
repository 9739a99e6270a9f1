"""Signals, time limits, mismatches and deaths."""

import os
import signal
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import run
from waiting import meet, press_ctrl_c_during


def interrupted_start(rank, size, path, own):
    from plait.torch import _binding

    _binding.load()
    store = dist.FileStore(path)
    seconds = press_ctrl_c_during(
        lambda: dist.init_process_group("plait", store=store, rank=own, world_size=2)
    )
    assert seconds < 1


@pytest.mark.parametrize("own", [0, 1])
def test_ctrl_c_in_the_rendezvous(tmp_path, own):
    run(interrupted_start, 1, str(tmp_path / "store"), own, init=False)


def interrupted_calls(rank, size):
    tensor = torch.ones(3)

    def watched(group):
        work = dist.all_reduce(tensor, group=group, async_op=True)
        work.get_future()
        work.wait()

    def abandoned(group):
        dist.all_reduce(tensor, group=group, async_op=True)
        dist.destroy_process_group(group)

    for wait in (
        lambda group: dist.all_reduce(tensor, group=group),
        lambda group: dist.all_reduce(tensor, group=group, async_op=True).wait(),
        lambda group: dist.recv(tensor, 1, group),
        lambda group: dist.all_reduce(tensor.to_sparse(), group=group),
        watched,
        abandoned,
    ):
        group = dist.new_group()
        if rank == 0:
            assert press_ctrl_c_during(lambda: wait(group)) < 1  # noqa: B023
        dist.barrier()
        if rank == 1:
            with pytest.raises(
                dist.DistBackendError, match=r"rank 0 .* (was interrupted|has aborted)"
            ):
                dist.barrier(group)


def test_ctrl_c_in_a_call_raises_and_fails_only_its_group():
    run(interrupted_calls, 2)


def handled(rank, size):
    gate, tensor = dist.new_group(), torch.ones(1)
    if rank == 0:
        signal.signal(signal.SIGALRM, lambda *_: dist.barrier(gate))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
    else:
        dist.barrier(gate)
    dist.all_reduce(tensor)
    assert tensor.item() == size


def test_a_handler_that_raises_nothing_may_make_calls_and_the_wait_goes_on():
    run(handled, 2)


def handled_in_a_wait(rank, size):
    tensor = torch.ones(1)
    if rank == 0:
        signal.signal(signal.SIGALRM, lambda *_: (dist.send(tensor, 1), dist.barrier()))
        work = dist.all_reduce(torch.ones(1), async_op=True)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        work.wait()
    else:
        dist.recv(tensor, 0)
        dist.all_reduce(tensor)
        dist.barrier()
        assert tensor.item() == size


def test_a_handler_may_wait_for_the_call_that_it_interrupted():
    run(handled_in_a_wait, 2)


def late(rank, size):
    brief, tensor = timedelta(seconds=0.2), torch.ones(1)
    options = dist.AllreduceOptions()
    options.timeout = brief
    groups = [dist.new_group(timeout=brief), *(dist.new_group() for _ in range(3))]
    groups[1].set_timeout(brief)
    calls = [
        lambda: dist.all_reduce(tensor, group=groups[0]),
        lambda: dist.all_reduce(tensor, group=groups[1], async_op=True).wait(),
        lambda: groups[2].allreduce([tensor], options).wait(),
        lambda: groups[3].monitored_barrier(brief),
    ]
    for call in calls if rank == 0 else []:
        with pytest.raises(dist.DistBackendError, match="rank 1"):
            call()
    dist.barrier()


def test_a_time_limit_names_the_late_rank():
    run(late, 2)


def mismatched(rank, size):
    future = dist.all_reduce(torch.ones(1000 - 2 * rank), async_op=True).get_future()
    with pytest.raises(RuntimeError, match=r"998 float32.*1000 float32|1000 float32.*998 float32"):
        future.wait()
    with pytest.raises(dist.DistBackendError, match="998 float32"):
        dist.all_reduce(torch.ones(1), async_op=True).wait()


def test_a_mismatch_shows_both_sides_in_the_future_and_in_later_calls():
    run(mismatched, 2)


def aborted(rank, size):
    group = dist.new_group()
    work = dist.all_reduce(torch.ones(1), group=group, async_op=True) if rank < 2 else None
    dist.barrier()
    if rank == 0:
        group.abort()
        with pytest.raises(dist.DistBackendError, match="destroyed or aborted"):
            dist.barrier(group)
    if work:
        with pytest.raises(dist.DistBackendError, match=r"rank 0 .* has aborted"):
            work.wait()
    dist.barrier()


def test_abort_ends_the_calls_of_all_ranks():
    run(aborted, 3)


def dying_in_backward(rank, size, folder):
    layers = torch.nn.Sequential(*(torch.nn.Linear(300, 300) for _ in range(4)))
    model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.3)
    for _ in range(3):
        model(torch.ones(1, 300)).sum().backward()
    meet(folder, "trained", rank, range(size))
    if rank == 2:
        layers[1].weight.register_hook(lambda _: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(RuntimeError, match="rank 2"):
        model(torch.ones(1, 300)).sum().backward()


def test_a_death_during_backward_is_an_exception_that_names_the_rank(tmp_path):
    run(dying_in_backward, 3, tmp_path, expect_exit={2: -signal.SIGKILL})
