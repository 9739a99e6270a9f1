"""The handles of asynchronous calls."""

import gc
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import run


def held_back(rank, gate, start, meanwhile):
    """Rank 1 starts only when rank 0 has done `meanwhile` with its own handle."""
    if rank == 1:
        dist.barrier(gate)
    work = start()
    if rank == 0:
        meanwhile(work)
        dist.barrier(gate)
    return work


def polling(rank, size):
    gate, base = dist.new_group(), torch.ones(600_000)

    def still_open(work):
        assert not work.is_completed()
        with pytest.raises(dist.DistBackendError, match="not ended within 50 ms"):
            work.wait(timedelta(milliseconds=50))
        assert not work.is_completed()

    for tensor in (torch.ones(3), base[::2]):
        work = held_back(rank, gate, lambda: dist.all_reduce(tensor, async_op=True), still_open)  # noqa: B023
        while not work.is_completed():
            time.sleep(0.001)
        assert tensor.eq(size).all()
        assert work.get_future().done()

    tensor = torch.tensor([rank])
    work = held_back(
        rank, gate, lambda: (dist.irecv, dist.isend)[rank](tensor, 1 - rank), still_open
    )
    while not work.is_completed():
        time.sleep(0.001)
    assert tensor.item() == 1


def test_is_completed_turns_true_with_no_wait():
    run(polling, 2)


def dropped(rank, size):
    gate, base, kept = dist.new_group(), torch.ones(600_000), torch.ones(600_000)

    def start():
        dist.all_reduce(torch.ones(600_000), async_op=True)
        dist.all_reduce(base[::2], async_op=True)
        return dist.all_reduce(kept[::2], async_op=True)

    def reuse_freed_memory(_):
        gc.collect()
        others.extend(torch.zeros(600_000) for _ in range(4))

    others = []
    work = held_back(rank, gate, start, reuse_freed_memory)
    dist.barrier()
    assert base[::2].eq(size).all()
    assert kept[::2].eq(size).all()
    assert not any(each.any() for each in others)
    assert work.is_completed()


def test_calls_outlive_their_handles_and_end_before_a_barrier():
    run(dropped, 2)


def polled_barrier(rank, size):
    gathered = torch.zeros(size * 2_000_000)
    dist.all_gather_into_tensor(gathered, torch.ones(2_000_000), async_op=True)
    work = dist.barrier(async_op=True)
    while not work.is_completed():
        pass
    assert gathered.all()


def test_a_polled_barrier_ends_after_earlier_calls():
    run(polled_barrier, 2)


def blocking_callbacks(rank, size):
    groups = [dist.new_group() for _ in range(12)]

    def again(group, depth):
        def callback(future):
            started = dist.all_reduce(future.value()[0], group=group, async_op=True).get_future()
            return (started.then(again(group, depth - 1)) if depth else started).wait()

        return callback

    futures = [
        dist.all_reduce(torch.ones(1), group=group, async_op=True)
        .get_future()
        .then(again(group, 2))
        for group in groups
    ]
    assert [future.wait()[0].item() for future in futures] == [size**4] * len(groups)


def test_a_futures_callback_may_wait_for_further_calls():
    run(blocking_callbacks, 2)


def many_waiters(rank, size):
    for _ in range(200):
        tensor, seen = torch.ones(4000)[::2], []
        work = dist.all_reduce(tensor, async_op=True)

        def look(wait, tensor=tensor, seen=seen):
            wait()
            seen.append(tensor.eq(size).all().item())

        waits = (work.wait, work.wait, lambda work=work: work.get_future().wait())
        threads = [threading.Thread(target=look, args=(wait,)) for wait in waits]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert seen == [True] * 3


def test_several_threads_may_wait_for_one_call():
    run(many_waiters, 2)


def profiled(rank, size):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        dist.all_reduce(torch.ones(3))
        dist.broadcast(torch.ones(3), 0, async_op=True).wait()
    return sorted(event.name for event in profile.events() if event.name.startswith("plait:"))


def test_the_profiler_sees_the_calls():
    assert run(profiled, 2) == [["plait:all_reduce", "plait:broadcast"]] * 2
