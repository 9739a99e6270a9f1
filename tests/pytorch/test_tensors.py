"""Tensors of every type and layout, and the calls that are refused."""

import pytest
import torch
import torch.distributed as dist
from ranks import run
from torch.distributed import ReduceOp
from torch.testing import assert_close
from training import on_each_device

SIZE = 3
FLOAT8 = (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
REALS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, *FLOAT8)
INTEGERS = (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64)
UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
COMPLEX = (torch.complex64, torch.complex128)
pytestmark = on_each_device


def assert_same(got, wanted):
    assert got.dtype == wanted.dtype
    assert got.cpu().to(torch.complex128).tolist() == wanted.to(torch.complex128).tolist()


def of_every_type(rank, size, device):
    for dtype in (*REALS, *INTEGERS, *UNSIGNED, *COMPLEX):
        # Exact in every type, and so are the sums, but for float8: there they are rounded once.
        exact = torch.tensor([[0, 1, 2, 3, 4, 7], [1, 1, 0, 2, 4, 7], [3, 1, 1, 0, 1, 3]]).double()
        exact = exact * (1 + 2j) if dtype.is_complex else exact
        everyone = exact.to(dtype)

        def own(everyone=everyone):
            return everyone[rank].clone().to(device)

        got = own()
        dist.all_reduce(got)
        assert_same(got, exact.sum(0).to(dtype))
        got = own()[:2]
        dist.reduce_scatter_tensor(got, own())
        assert_same(got, exact.sum(0).to(dtype).chunk(size)[rank])
        got = own()
        dist.broadcast(got, 1)
        assert_same(got, everyone[1])
        got = [own() for _ in range(size)]
        dist.all_gather(got, own())
        for each, wanted in zip(got, everyone, strict=True):
            assert_same(each, wanted)
        if not dtype.is_complex:
            got = own()
            dist.all_reduce(got, ReduceOp.MAX)
            assert_same(got, exact.amax(0).to(dtype))

    for op, wanted in ((ReduceOp.BAND, 8), (ReduceOp.BOR, 15), (ReduceOp.BXOR, 15)):
        got = torch.tensor(8 + (1 << rank), dtype=torch.int16, device=device)
        dist.all_reduce(got, op)
        assert got.item() == wanted

    votes = torch.tensor([[0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]]).bool()
    for ops, wanted in (
        ((ReduceOp.SUM, ReduceOp.MAX, ReduceOp.BOR), [0, 1, 1, 1]),
        ((ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.BAND), [0, 0, 0, 1]),
        ((ReduceOp.BXOR,), [0, 1, 0, 1]),
    ):
        for op in ops:
            got = votes[rank].clone().to(device)
            dist.all_reduce(got, op)
            assert got.view(torch.uint8).tolist() == wanted


def test_every_type(device):
    run(of_every_type, SIZE, device)


VIEWS = {
    "strided": lambda base: base[::2, 1::3],
    "transposed": lambda base: base.T,
    "a column": lambda base: base[:, 4],
    "an offset": lambda base: base[3:],
    "one element": lambda base: base[2, 2],
    "empty": lambda base: base[:0],
    "empty and strided": lambda base: base[::2, :0],
}


def in_every_layout(rank, size, device):
    def base(of):
        return torch.arange(54.0, device=device).view(6, 9) * (of + 1)

    for name, view in VIEWS.items():
        everyone = [view(base(each)) for each in range(size)]
        for call, result in (
            (dist.all_reduce, sum(everyone)),
            (lambda tensor, **how: dist.broadcast(tensor, 1, **how), everyone[1]),
        ):
            for async_op in (False, True):
                got, wanted = base(rank), base(rank)
                view(wanted).copy_(result)
                if work := call(view(got), async_op=async_op):
                    work.wait()
                assert_close(got, wanted, msg=name)

        got = [torch.zeros_like(base(rank)) for _ in range(size)]
        dist.all_gather([view(each) for each in got], everyone[rank])
        for each, source in zip(got, everyone, strict=True):
            wanted = torch.zeros_like(each)
            view(wanted).copy_(source)
            assert_close(each, wanted, msg=name)

    # Elements meet by their indices, however each rank lays them out.
    got = base(rank).T.contiguous().T if rank else base(rank)
    dist.all_reduce(got)
    assert_close(got, sum(map(base, range(size))))

    got = torch.zeros(size, 4, device=device)
    dist.all_gather_into_tensor(got, torch.tensor(float(rank), device=device).expand(1, 4))
    assert got.T.tolist() == [[0, 1, 2]] * 4

    parameter = torch.nn.Parameter(base(rank).T)
    dist.broadcast(parameter, 0, async_op=True).get_future().wait()
    assert_close(parameter.detach(), base(0).T)
    with torch.inference_mode():
        got = base(rank).T
        dist.broadcast(got, 0, async_op=True).get_future().wait()
        assert_close(got, base(0).T)


def test_every_layout_and_the_gaps_stay_untouched(device):
    run(in_every_layout, SIZE, device)


def refused(rank, size, device):
    def ones(length=3, dtype=torch.float32):
        return torch.ones(length, device=device).to(dtype)

    twice = ones()
    group = dist.group.WORLD
    for message, call in (
        ("BAND with Float", lambda: dist.all_reduce(ones(), ReduceOp.BAND)),
        ("BXOR with Float8", lambda: dist.all_reduce(ones(3, FLOAT8[0]), ReduceOp.BXOR)),
        ("AVG with Bool", lambda: dist.all_reduce(ones(3, torch.bool), ReduceOp.AVG)),
        ("MAX with Complex", lambda: group.allreduce(ones(3, torch.complex64), ReduceOp.MAX)),
        (
            "PREMUL_SUM with Int",
            lambda: dist.all_reduce(ones(3, torch.int32), dist._make_nccl_premul_sum(2.0)),
        ),
        ("as after expand", lambda: dist.all_reduce(ones(1).expand(5))),
        ("need a tensor of 9, not 8", lambda: dist.all_gather_into_tensor(ones(8), ones())),
        ("need a tensor of 9, not 10", lambda: dist.reduce_scatter_tensor(ones(), ones(10))),
        ("are mixed", lambda: dist.all_gather_into_tensor(ones(9, torch.int32), ones())),
        ("the list has 2 tensors", lambda: dist.all_gather([ones(), ones()], ones())),
        ("place in the list has 3", lambda: dist.all_gather([ones() for _ in range(3)], ones(4))),
        ("4 rows cannot be split", lambda: dist.all_to_all_single(ones(4), ones(4))),
        ("cannot be split", lambda: dist.all_to_all_single(ones(), ones(), None, [4, -1, 0])),
        ("the root is 3", lambda: group.broadcast(ones(), 3)),
        ("the rank is -1", lambda: group.recv([ones()], -1, 0)),
        ("the tag is -1", lambda: group.recv([ones()], 0, -1)),
        ("one tensor or list, not 2", lambda: group.allreduce([ones(), ones()])),
    ):
        with pytest.raises(RuntimeError, match=message):
            call()
    if device == "cpu":
        with pytest.raises(RuntimeError, match="share memory"):
            group.allreduce_coalesced([twice, ones(), twice[1:]])
    dist.all_reduce(twice)
    assert twice.tolist() == [size] * 3


def test_a_meaningless_call_is_refused_and_the_group_goes_on(device):
    run(refused, SIZE, device)
