"""Making groups, ending them, and starting again."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import ENVIRONMENT, run
from waiting import thread_fields

import plait.torch

PF_EXITING = 4


def total(group=None):
    tensor = torch.tensor(10 ** dist.get_rank())
    dist.all_reduce(tensor, group=group)
    return tensor.item()


def is_alive(thread_id):
    """The kernel lets a thread be joined a moment before it stops listing it."""
    try:
        return not int(thread_fields(thread_id)[6]) & PF_EXITING
    except (FileNotFoundError, ProcessLookupError):
        return False


def usage():
    return sum(map(is_alive, os.listdir("/proc/self/task"))), len(os.listdir("/proc/self/fd"))


def subgroups(rank, size):
    for ranks in ([0, 1], [1, 2], [0, 1], [2], [0, 1, 2]):
        group = dist.new_group(ranks)
        if rank in ranks:
            assert total(group) == sum(10**each for each in ranks)
            tensor = torch.tensor(rank)
            dist.broadcast(tensor, ranks[-1], group)
            assert tensor.item() == ranks[-1]
    if rank != 1:
        assert total(dist.new_group([0, 2], use_local_synchronization=True)) == 101

    dist.all_to_all_single(torch.ones(size), torch.ones(size))
    before = usage()
    groups = [dist.new_group() for _ in range(50)]
    assert [total(group) for group in groups] == [111] * 50
    assert usage() == before
    for group in groups:
        dist.destroy_process_group(group)
    assert total() == 111


def test_subgroups_share_connections_and_threads():
    run(subgroups, 3)


def within_gloo(rank, size):
    outer = dist.new_group([1, 2, 3], backend="plait")
    inner = dist.new_group([1, 3], backend="plait")
    across = dist.new_group([0, 1], backend="plait")
    if rank > 0:
        assert total(outer) == 1110
        dist.destroy_process_group(outer)
    if rank in (1, 3):
        assert total(inner) == 1010
    if rank < 2:
        assert total(across) == 11
    again = dist.new_group([1, 2], backend="plait")
    if rank in (1, 2):
        assert total(again) == 110


def test_groups_of_plait_within_a_default_group_of_gloo():
    run(within_gloo, 4, backend="gloo")


def for_the_cpu_alone(rank, size):
    assert dist.group.WORLD._get_backend(torch.device("cpu")).name() == "plait"
    assert dist.group.WORLD._get_backend(torch.device("cuda")).name() == "gloo"
    assert total() == 11
    dist.barrier()
    alone = dist.new_group(backend="plait")
    assert (type(alone), alone.name(), total(alone)) == (dist.ProcessGroup, "plait", 11)


def test_a_backend_for_each_device():
    run(for_the_cpu_alone, 2, backend="cpu:plait,cuda:gloo")


def with_classes(rank, size):
    group, foreign = dist.new_group(), dist.new_group(backend="gloo")
    for name in ("latency", "bulk", "default"):
        plait.torch.set_traffic_class(name, group)
        assert total(group) == 11
    assert plait.torch.statistic("reorder_high_water_bytes") == 0
    with pytest.raises(ValueError, match="default, latency, bulk"):
        plait.torch.set_traffic_class("fast")
    with pytest.raises(ValueError, match="gloo, not plait"):
        plait.torch.set_traffic_class("bulk", foreign)
    with pytest.raises(RuntimeError, match="is not one of reorder_high_water_bytes"):
        plait.torch.statistic("speed")


def test_classes_and_statistics():
    run(with_classes, 2)


def again_and_again(rank, size, path):
    store, after = dist.FileStore(path), []
    # The store is the same throughout, as torchrun's is, and the job shrinks and grows.
    for turn, members in enumerate((3, 3, 2, 3, 3, 3)):
        if rank < members:
            dist.init_process_group("plait", store=store, rank=rank, world_size=members)
            assert total(dist.new_group()) == total() == int("1" * members)
            store.set(f"done/{turn}/{rank}", "")
            store.wait([f"done/{turn}/{each}" for each in range(members)])
            if turn == 3:
                dist.distributed_c10d._abort_process_group()
            else:
                dist.destroy_process_group()
        store.wait([f"done/{turn}/0"])
        after.append(usage())
    assert after == after[:1] * len(after)


def test_starting_again_with_one_store_leaks_nothing(tmp_path):
    run(again_and_again, 3, str(tmp_path / "store"), init=False)


def without_rank_1(rank, size, path):
    store = dist.FileStore(path)
    with pytest.raises(dist.DistBackendError, match="rank 1 did not join"):
        dist.init_process_group(
            "plait", store=store, rank=0, world_size=2, timeout=timedelta(seconds=0.2)
        )
    dist.init_process_group("plait", store=store, rank=0, world_size=1)
    assert total() == 1
    dist.destroy_process_group()


def test_a_start_that_fails_names_the_rank_and_can_be_followed_by_another(tmp_path):
    run(without_rank_1, 1, str(tmp_path / "store"), init=False)


def beside_data_loaders(rank, size):
    for _ in range(2):
        pending = dist.all_reduce(torch.ones(500_000), async_op=True)
        loader = torch.utils.data.DataLoader(
            range(6), num_workers=2, multiprocessing_context="fork"
        )
        for batch in loader:
            wanted = batch * size
            dist.all_reduce(batch, async_op=True).get_future().wait()
            assert batch == wanted
        assert pending.get_future().wait()[0].eq(size).all()


def test_forked_data_loaders_have_no_effect():
    run(beside_data_loaders, 2)


# These need an interpreter that exits in full, which a forked rank's does not.
EXITING = """
import atexit, os, sys, torch, torch.distributed as dist
parent = os.getpid()
atexit.register(lambda: os.getpid() == parent and (dist.barrier(last), print("left")))
rank = int(sys.argv[1])
dist.init_process_group("plait", init_method="file://" + sys.argv[2], rank=rank, world_size=2)
tensor, other, last = torch.ones(1), dist.new_group(), dist.new_group()
dist.all_reduce(tensor, async_op=True).get_future().wait()
child = os.fork()
if child == 0:
    try:
        dist.all_reduce(tensor)
    except dist.DistBackendError as error:
        dist.destroy_process_group()
        sys.exit("child of fork" not in str(error))
assert os.waitpid(child, 0)[1] == 0
dist.all_reduce(tensor)
# Nobody meets this call, and nobody destroys a group.
dist.all_reduce(tensor.clone(), group=(None, other)[rank], async_op=True).get_future().then(id)
print(tensor.item())
"""


def test_an_exit_is_clean_in_a_child_and_with_calls_in_flight(tmp_path):
    ranks = [
        subprocess.Popen(
            [sys.executable, "-W", "ignore", "-c", EXITING, str(rank), tmp_path / "store"],
            env=os.environ | ENVIRONMENT,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        assert [rank.communicate(timeout=90)[0] for rank in ranks] == ["4.0\nleft\n"] * 2
        assert [rank.returncode for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
