"""shrink_group, failed_ranks and elastic mode."""

import contextlib
import os
import signal
import threading
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from ranks import run
from torch.distributed.distributed_c10d import SHRINK_ABORT, SHRINK_DEFAULT, shrink_group
from waiting import await_condition, meet, press_ctrl_c_during

import plait.torch

KILLED = -signal.SIGKILL
both_flags = pytest.mark.parametrize(
    "flags", [SHRINK_DEFAULT, SHRINK_ABORT], ids=["plain", "abort"]
)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def members(own, group=None):
    """What the group's ranks pass as their own, in order."""
    everyone = torch.empty(dist.get_world_size(group), dtype=torch.int64)
    dist.all_gather(list(everyone.split(1)), torch.tensor([own]), group)
    return everyone.tolist()


def lose(victim, rank, group=None):
    if rank == victim:
        die()
    with pytest.raises(dist.DistBackendError):
        dist.barrier(group)


def check_default(rank, kept):
    world = dist.group.WORLD
    assert (dist.get_rank(), members(rank)) == (kept.index(rank), kept)
    assert dist.get_process_group_ranks(world) == list(range(len(kept)))
    assert (world.name(), dist.get_backend()) == ("plait", "plait")
    assert {each.type for each in world._device_types} == {"cpu", "cuda"}
    last_two = dist.new_group([len(kept) - 2, len(kept) - 1])
    if rank in kept[-2:]:
        assert members(rank, last_two) == kept[-2:]


def excluding_the_living(rank, size, flags, folder):
    dist.new_group()
    meet(folder, "made", rank, range(size))
    if rank != 1:
        assert shrink_group([1], shrink_flags=flags) is dist.group.WORLD
        check_default(rank, [0, 2, 3])
        # Nothing waits for the excluded rank, which is still in the job.
        meet(folder, "checked", rank, [0, 2, 3])
        lose(0, rank)
        assert plait.torch.failed_ranks() == [0]
        shrink_group([0], shrink_flags=flags)
        check_default(rank, [2, 3])
    meet(folder, "done", rank, [1, 2, 3])


@both_flags
def test_the_default_group_sheds_a_living_rank_and_then_a_dead_one(flags, tmp_path):
    run(excluding_the_living, 4, flags, tmp_path, expect_exit={0: KILLED})


def losing_the_store(rank, size, flags, folder):
    port = Path(folder, "port")
    if rank == 0:
        store = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
        port.write_text(str(store.port))
    meet(folder, "listening", rank, range(size))
    if rank != 0:
        store = dist.TCPStore("127.0.0.1", int(port.read_text()))
    dist.init_process_group("plait", store=store, rank=rank, world_size=size)
    meet(folder, "started", rank, range(size))
    lose(0, rank)
    assert plait.torch.failed_ranks() == plait.torch.failed_ranks() == [0]
    shrink_group([0], shrink_flags=flags)
    check_default(rank, [1, 2, 3])
    meet(folder, "checked", rank, [1, 2, 3])
    lose(2, rank)
    assert plait.torch.failed_ranks() == [1]
    shrink_group([1], shrink_flags=flags)
    check_default(rank, [1, 3])
    dist.destroy_process_group()


@both_flags
def test_the_default_group_outlives_rank_0_with_its_store_and_one_more(flags, tmp_path):
    run(losing_the_store, 4, flags, tmp_path, init=False, expect_exit={0: KILLED, 2: KILLED})


def shrinking_a_subgroup(rank, size, flags, folder):
    group = dist.new_group([1, 2, 3, 4])
    meet(folder, "made", rank, range(size))
    if rank > 0:
        lose(3, rank, group)
        assert plait.torch.failed_ranks(group) == plait.torch.failed_ranks(group) == [2]
        group = shrink_group([2], group, flags)
        assert dist.get_process_group_ranks(group) == members(rank, group) == [1, 2, 4]
        meet(folder, "checked", rank, [1, 2, 4])
    if rank > 1:
        group = shrink_group([0], group, flags)
        tensor = torch.tensor([rank])
        dist.broadcast(tensor, src=4, group=group)
        assert (tensor.item(), dist.get_rank(group), dist.get_rank()) == (4, rank // 4, rank)
    meet(folder, "done", rank, [0, 1, 2, 4])


@both_flags
def test_a_subgroup_sheds_a_dead_rank_and_then_a_living_one(flags, tmp_path):
    run(shrinking_a_subgroup, 5, flags, tmp_path, expect_exit={3: KILLED})


def calls_in_flight(rank, size, flags, folder):
    tensor = torch.ones(1)
    meet(folder, "started", rank, range(size))
    if rank < 2:
        work = dist.all_reduce(tensor, async_op=True)
        meet(folder, "posted", rank, [0, 1])
        shrink_group([2], shrink_flags=flags)
        with pytest.raises(dist.DistBackendError) if flags else contextlib.nullcontext():
            work.wait()
            assert tensor.item() == size
        assert members(rank) == [0, 1]
    elif not flags:
        meet(folder, "posted", rank, [0, 1])
        dist.all_reduce(tensor)
    meet(folder, "done", rank, range(size))


@both_flags
def test_calls_in_flight_finish_unless_they_are_aborted(flags, tmp_path):
    run(calls_in_flight, 3, flags, tmp_path)


def waiting_elsewhere(rank, size, folder):
    pair = dist.new_group([0, 1])
    meet(folder, "made", rank, range(size))
    if rank == 1:
        with pytest.raises(dist.DistBackendError):
            dist.barrier(pair)
    else:
        lose(2, rank)
    assert plait.torch.failed_ranks() == [2]


def test_a_rank_that_waits_in_another_group_comes_to_the_roll_call(tmp_path):
    run(waiting_elsewhere, 3, tmp_path, expect_exit={2: KILLED})


def nobody_failed(rank, size, folder):
    for name, group in enumerate((dist.new_group([0, 1]), dist.group.WORLD)):
        if group == dist.GroupMember.NON_GROUP_MEMBER:
            continue
        with pytest.raises(dist.DistBackendError):
            dist.all_reduce(torch.ones(1 + rank), group=group)
        assert plait.torch.failed_ranks(group) == []
        ranks = dist.get_process_group_ranks(group)
        assert members(rank, group) == ranks
        meet(folder, name, rank, range(size) if name else ranks)
    assert members(rank, dist.new_group()) == [0, 1, 2]


def test_a_group_in_which_nobody_has_failed_works_again(tmp_path):
    run(nobody_failed, 3, tmp_path)


def interrupted(rank, size, folder):
    if rank == 0:
        press_ctrl_c_during(plait.torch.failed_ranks)
    meet(folder, "done", rank, range(size))


def test_ctrl_c_ends_the_wait_for_a_rank_that_does_not_come(tmp_path):
    run(interrupted, 2, tmp_path)


def freezing(rank, size, frozen, folder):
    """Returns what failed_ranks gave or raised. Rank 0 stops the frozen, and wakes them after."""
    pids = members(os.getpid())
    meet(folder, "told", rank, range(size))
    if rank in frozen:
        await_condition(Path(folder, "woken").exists)
    for each in frozen if rank == 0 else []:
        os.kill(pids[each], signal.SIGSTOP)
    try:
        return plait.torch.failed_ranks()
    except dist.DistBackendError as error:
        return type(error).__name__
    finally:
        for each in frozen if rank == 0 else []:
            Path(folder, "woken").touch()
            os.kill(pids[each], signal.SIGCONT)
        if len(frozen) == 1:
            meet(folder, "done", rank, range(size))


def test_a_frozen_rank_is_named_and_learns_that_it_is_out(monkeypatch, tmp_path):
    monkeypatch.setenv("PLAIT_PEER_TIMEOUT", "4s")
    assert run(freezing, 3, [2], tmp_path) == [[2], [2], "EvictedError"]


def test_a_minority_may_not_go_on(monkeypatch, tmp_path):
    monkeypatch.setenv("PLAIT_PEER_TIMEOUT", "2s")
    assert run(freezing, 3, [1, 2], tmp_path)[0] == "NoQuorumError"


def leaving_after_a_death(rank, size, destroy, folder):
    group = dist.new_group(timeout=timedelta(hours=1))
    if rank > 0:
        dist.all_reduce(torch.ones(1 << 20), group=group, async_op=True)
    meet(folder, "posted", rank, range(size))
    if rank == 0:
        die()
    if not destroy:
        from plait._autoload import _leave_all

        _leave_all()  # a forked rank runs no handlers at exit
        raise SystemExit(0)


@pytest.mark.parametrize("destroy", [True, False])
def test_survivors_leave_without_waiting_for_a_time_limit(destroy, monkeypatch, tmp_path):
    monkeypatch.setenv("PLAIT_PEER_TIMEOUT", "1h")
    run(leaving_after_a_death, 3, destroy, tmp_path, expect_exit={0: KILLED})


def tensors_to_keep(rank):
    """Used where it lies, strided, and staged in another type."""
    plain = torch.arange(1 << 20, dtype=torch.float32) % 7 + rank
    return [plain, plain.clone()[::2], plain.to(torch.float8_e4m3fn)]


def dying_in_all_reduce(rank, size, kind, async_op):
    original, successes = tensors_to_keep(rank)[kind], 0
    tensor = tensors_to_keep(rank)[kind]
    with pytest.raises(dist.DistBackendError, match="rank 0"):
        while True:
            tensor.copy_(original)
            work = dist.all_reduce(tensor, async_op=async_op)
            if work:
                work.wait()
            successes += 1
            if rank == 0 and successes == 2:
                threading.Timer(0.02, die).start()
    assert torch.equal(tensor.float(), original.float())
    shrink_group(plait.torch.failed_ranks())
    assert members(successes) == [successes] * 2
    dist.all_reduce(tensor)
    total = sum(tensors_to_keep(each)[kind].float() for each in (1, 2))
    assert torch.equal(tensor.float(), total.to(tensor.dtype).float())


@pytest.mark.parametrize("async_op", [False, True], ids=["blocking", "async"])
@pytest.mark.parametrize("kind", range(3), ids=["plain", "strided", "staged"])
def test_in_elastic_mode_a_failed_all_reduce_can_be_repeated(kind, async_op, monkeypatch):
    monkeypatch.setenv("PLAIT_ELASTIC", "1")
    run(dying_in_all_reduce, 3, kind, async_op, expect_exit={0: KILLED})
