"""Every call of torch.distributed, blocking and not, on each device."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from ranks import run
from torch.testing import assert_close
from training import on_each_device

SIZE = 3
# One length takes the fast path, and the other several rounds.
LENGTHS = (5, 300_007)
pytestmark = on_each_device


def numbers(rank, length, device, block=0):
    return (torch.arange(length, device=device) % 101 * (rank + 1) + 1000 * block).float()


def blank(length, device):
    return torch.full((length,), -1.0, device=device)


def ways_to_end():
    yield lambda call, *args, **options: call(*args, **options)
    yield lambda call, *args, **options: call(*args, async_op=True, **options).wait()
    yield lambda call, *args, **options: call(*args, async_op=True, **options).get_future().wait()


def with_one_tensor(rank, size, device):
    for do in ways_to_end():
        for length in LENGTHS:
            everyone = torch.stack([numbers(each, length, device) for each in range(size)])
            for op, wanted in (
                (dist.ReduceOp.SUM, everyone.sum(0)),
                (dist.ReduceOp.AVG, everyone.mean(0)),
                (dist.ReduceOp.PRODUCT, everyone.prod(0)),
                (dist.ReduceOp.MIN, everyone[0]),
                (dist.ReduceOp.MAX, everyone[-1]),
                (dist._make_nccl_premul_sum(0.5), everyone.sum(0) / 2),
                (
                    dist._make_nccl_premul_sum(torch.tensor([2.0], device=device)),
                    everyone.sum(0) * 2,
                ),
            ):
                own = everyone[rank].clone()
                do(dist.reduce, own, dst=1, op=op)
                assert_close(own, wanted if rank == 1 else everyone[rank])
                own = everyone[rank].clone()
                do(dist.all_reduce, own, op=op)
                assert_close(own, wanted)
            own = everyone[rank].clone()
            do(dist.broadcast, own, src=2)
            assert_close(own, everyone[2])
        do(dist.barrier)


def test_calls_with_one_tensor(device):
    run(with_one_tensor, SIZE, device)


def with_whole_tensors(rank, size, device):
    ranks = range(size)
    for do in ways_to_end():
        for length in LENGTHS:
            gathered = torch.cat([numbers(each, length, device) for each in ranks])
            blocks = torch.cat([numbers(rank, length, device, each) for each in ranks])
            arriving = torch.stack([numbers(each, length, device, rank) for each in ranks])
            whole, part = blank(size * length, device), blank(length, device)
            do(dist.all_gather_into_tensor, whole, numbers(rank, length, device))
            assert_close(whole, gathered)
            do(dist.reduce_scatter_tensor, part, blocks)
            assert_close(part, arriving.sum(0))
            do(dist.all_to_all_single, whole, blocks)
            assert_close(whole, arriving.flatten())
            if hasattr(dist, "gather_single"):
                do(dist.gather_single, numbers(rank, length, device), whole, dst=1)
                assert_close(whole, gathered if rank == 1 else arriving.flatten())

            # The smaller tensor is a view of the larger: the rank's own block, or any other.
            for start in (rank * length, 1):
                whole = blank(size * length, device)
                view = whole[start : start + length].copy_(numbers(rank, length, device))
                do(dist.all_gather_into_tensor, whole, view)
                assert_close(whole, gathered)
                whole, wanted = blocks.clone(), blocks.clone()
                do(dist.reduce_scatter_tensor, whole[start : start + length], whole)
                wanted[start : start + length] = arriving.sum(0)
                assert_close(whole, wanted)
            do(dist.all_to_all_single, blocks, blocks)
            assert_close(blocks, arriving.flatten())


def test_calls_with_whole_tensors_also_where_they_overlap(device):
    run(with_whole_tensors, SIZE, device)


def with_lists(rank, size, device):
    ranks = range(size)
    for do in ways_to_end():
        for lengths in ((4, 4, 4), (7, 0, 100_003)):
            own = numbers(rank, lengths[rank], device)
            everyone = [numbers(each, lengths[each], device) for each in ranks]
            blocks = [numbers(rank, lengths[each], device, each) for each in ranks]
            arriving = [numbers(each, lengths[rank], device, rank) for each in ranks]

            got = [blank(length, device) for length in lengths]
            do(dist.all_gather, got, own)
            assert_close(got, everyone)
            got = [blank(length, device) for length in lengths] if rank == 1 else None
            do(dist.gather, own, got, dst=1)
            assert_close(got, everyone if rank == 1 else None)
            got = blank(lengths[rank], device)
            do(dist.scatter, got, blocks if rank == 2 else None, src=2)
            assert_close(got, arriving[2])
            do(dist.reduce_scatter, got, blocks)
            assert_close(got, sum(arriving))
            got = [blank(lengths[rank], device) for _ in ranks]
            do(dist.all_to_all, got, blocks)
            assert_close(got, arriving)

            # Rank 0 gives no splits for its output, since they are even.
            rows = blank(size * lengths[rank] * 2, device).view(-1, 2)
            splits = [lengths[rank]] * size if rank else None
            do(
                dist.all_to_all_single,
                rows,
                torch.cat(blocks).repeat(2, 1).T,
                splits,
                list(lengths),
            )
            assert_close(rows, torch.cat(arriving).repeat(2, 1).T)


def test_calls_with_lists_and_uneven_sizes(device):
    run(with_lists, SIZE, device)


def coalesced(rank, size, device):
    ranks, group = range(size), dist.group.WORLD

    def pair(of):
        return [numbers(of, 3 * size, device), numbers(of, 50 * size, device).double()]

    sums = [sum(each) for each in zip(*map(pair, ranks))]
    assert_close(
        [each + 0 for each in functional.all_reduce_coalesced(pair(rank), "sum", group)], sums
    )
    got = functional.all_gather_into_tensor_coalesced(pair(rank), group)
    assert_close([each + 0 for each in got], [torch.cat(each) for each in zip(*map(pair, ranks))])
    got = functional.reduce_scatter_tensor_coalesced(pair(rank), "sum", [0, 0], group)
    assert_close([each + 0 for each in got], [each.chunk(size)[rank] for each in sums])
    if device == "cpu":
        got = [[blank(2, device), blank(9, device)] for _ in ranks]
        dist.all_gather_coalesced(got, [numbers(rank, 2, device), numbers(rank, 9, device)])
        assert_close(got, [[numbers(each, 2, device), numbers(each, 9, device)] for each in ranks])


def test_coalesced_and_functional_calls(device):
    run(coalesced, SIZE, device)


def messages(rank, size, device):
    right, left = (rank + 1) % size, (rank - 1) % size
    for length in LENGTHS:
        got = blank(length, device)
        ring = [
            dist.P2POp(dist.isend, numbers(rank, length, device), right),
            dist.P2POp(dist.irecv, got, left),
        ]
        for work in dist.batch_isend_irecv(ring):
            work.wait()
        assert_close(got, numbers(left, length, device))

        if rank == 0:
            sources = set()
            for _ in range(size - 1):
                source = dist.recv(got, tag=7)
                assert_close(got, numbers(source, length, device))
                sources.add(source)
            assert sources == set(range(1, size))
        else:
            dist.send(numbers(rank, length, device), 0, tag=7)
        dist.barrier()

    sends = [dist.isend(numbers(rank, 2, device, tag), right, tag=tag) for tag in (1, 2)]
    for tag in (2, 1):
        got = blank(8, device)
        dist.recv(got[::2], left, tag=tag)
        assert_close(got[:4:2], numbers(left, 2, device, tag))
        assert_close(got[3:], blank(5, device))
    for work in sends:
        work.wait()


def test_messages_by_source_and_tag(device):
    run(messages, SIZE, device)


def objects(rank, size, device):
    everyone = [{"rank": each, "text": "x" * 1000 * each} for each in range(size)]
    got = [None] * size
    dist.all_gather_object(got, everyone[rank])
    assert got == everyone
    got = [None] * size if rank == 0 else None
    dist.gather_object(everyone[rank], got)
    assert got == (everyone if rank == 0 else None)
    got = [everyone[rank]]
    dist.broadcast_object_list(got, src=1, device=torch.device(device))
    assert got == [everyone[1]]
    dist.scatter_object_list(got, everyone if rank == 2 else None, src=2)
    assert got == [everyone[rank]]
    if rank == 0:
        dist.recv_object_list(got, src=1)
        assert got == [everyone[1]]
    elif rank == 1:
        dist.send_object_list(got, dst=0)


def test_objects(device):
    run(objects, SIZE, device)


def sparse(rank, size, device):
    def entries(of):
        # Rank 0 has none, and the others have some twice.
        indices = torch.arange(6 * of).view(2, -1) * (of + 1) % 3
        values = torch.arange(12.0 * of).view(-1, 4)
        return torch.sparse_coo_tensor(indices, values, (3, 5, 4), check_invariants=True).to(device)

    wanted = sum(entries(each).to_dense() for each in range(size))
    for do in ways_to_end():
        own = entries(rank)
        do(dist.all_reduce, own)
        assert own.is_sparse
        assert_close(own.to_dense(), wanted)

    # A dense call keeps its place behind a sparse one that is still waiting for rank 0.
    own, dense, gate = entries(rank), torch.ones(2, device=device), dist.new_group()
    if rank == 0:
        dist.barrier(gate)
    works = [dist.all_reduce(each, async_op=True) for each in (own, dense)]
    if rank != 0:
        dist.barrier(gate)
    for work in reversed(works):
        work.wait()
    assert_close(own.to_dense(), wanted)
    assert dense.tolist() == [size, size]

    with pytest.raises(dist.DistBackendError, match="differs in shape"):
        dist.all_reduce(torch.ones(3 + rank, device=device).to_sparse())
    with pytest.raises(RuntimeError, match=r"only with ReduceOp\.SUM"):
        dist.all_reduce(own, dist.ReduceOp.MAX)


def test_sparse_tensors(device):
    run(sparse, SIZE, device)
