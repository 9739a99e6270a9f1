"""WildfireAverager: what it does to the weights."""

import copy
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import run
from torch import nn
from torch.distributed.optim import PostLocalSGDOptimizer

from plait.torch import WildfireAverager


def mean_over_ranks(tensor):
    total = tensor.detach().to(torch.float64, copy=True)
    dist.all_reduce(total)
    return total / dist.get_world_size()


def mixing(rank, size):
    torch.manual_seed(rank)
    for mode in ("ready", "grid", "random"):
        for overlap in (False, True):
            weights = [torch.randn(100, dtype=torch.float64)]
            mean = mean_over_ranks(weights[0])
            averager = WildfireAverager(
                2, 2, mode, overlap=overlap, max_wait=timedelta(seconds=0.02)
            )
            before = averager.spread(weights)
            assert before == pytest.approx(
                mean_over_ranks((weights[0] - mean).square().sum()) ** 0.5
            )
            while True:
                for _ in range(8):
                    time.sleep(torch.rand(()).item() / 500)
                    averager.average_parameters(weights)
                if averager.spread(weights) < before / 10:
                    break
            averager.wait(weights)
            assert torch.allclose(mean_over_ranks(weights[0]), mean, rtol=0, atol=1e-12)
            figures = averager.statistics()
            assert figures["steps"] == averager.step and figures["sent_bytes"] >= 800
            averager.finish(weights)
            assert torch.allclose(weights[0], mean, rtol=0, atol=1e-12)
            assert averager.members == list(range(size))


def test_every_mode_mixes_the_weights_and_conserves_their_mean():
    run(mixing, 5)


def on_a_grid(rank, size):
    fine = 1 + 2**-20  # which no type narrower than float32 holds
    backing = torch.full((4, 6), float(rank))
    params = [
        nn.Parameter(torch.full((3,), 4.0 * (rank == 0) * fine)),
        nn.Parameter(torch.full((2, 2), float(rank), dtype=torch.bfloat16)),
        nn.Parameter(torch.tensor(float(rank), dtype=torch.float16), requires_grad=False),
        nn.Parameter(backing[:, ::2].t()),
        nn.Parameter(torch.full((2,), rank * (1 + 2j))),
        nn.Parameter(torch.empty(0)),
    ]
    if rank == 1:
        params[0].grad = torch.ones(3)
    groups = [{"params": params[:2]}, {"params": params[2:]}]
    averager = WildfireAverager(period=3, group_size=2, mode="grid", warmup_steps=2)
    assert averager.members == [rank] and not any(averager.statistics().values())

    met = []
    for step in range(1, 9):
        # Between rounds it has no use for the parameters.
        averager.average_parameters(groups if step in (1, 5, 8) else None)
        met.append(averager.members)
    assert met[:4] == [[rank]] * 4 and met[4:7] == [met[4]] * 3
    assert len(met[4]) == len(met[7]) == 2 and set(met[4]) & set(met[7]) == {rank}
    for param, mean in zip(params, (fine, 1.5, 1.5, 1.5, 1.5 + 3j, 0)):
        assert param.eq(mean).all()
    assert backing[:, 1::2].eq(rank).all() and backing[:, ::2].eq(1.5).all()


def training(rank, size):
    def make():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(5, 4), nn.Tanh(), nn.Linear(4, 1))
        local = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
        averager = WildfireAverager(period=3, group_size=2, mode="grid", warmup_steps=1)
        return model, PostLocalSGDOptimizer(local, averager)

    def train(model, optimizer, steps, averager=None):
        for step in steps:
            torch.manual_seed(step * size + rank)
            inputs = torch.randn(8, 5)
            model.zero_grad()
            (model(inputs) - inputs[:, :1]).square().mean().backward()
            optimizer.step()
            if averager:
                averager.average_parameters(model.parameters())
        return nn.utils.parameters_to_vector(model.parameters()).detach()

    model, optimizer = make()
    train(model, optimizer, range(5))  # which is in the middle of a period, after an odd round
    saved = copy.deepcopy((model.state_dict(), optimizer.state_dict()))
    plain = optimizer.averager.state_dict()
    unbroken = train(model, optimizer, range(5, 13))
    assert optimizer.averager.statistics()["rounds"] == 4

    for model, optimizer in (make(), (model, optimizer)):  # noqa: B020
        model.load_state_dict(saved[0])
        optimizer.load_state_dict(copy.deepcopy(saved[1]))
        assert torch.equal(train(model, optimizer, range(5, 13)), unbroken)

    model, optimizer = make()
    model.load_state_dict(saved[0])
    optimizer.optim.load_state_dict(saved[1])
    optimizer.averager.load_state_dict(plain)
    assert torch.equal(train(model, optimizer.optim, range(5, 13), optimizer.averager), unbroken)
    return unbroken.tolist(), optimizer.averager.members


def test_a_grid_gives_the_exact_mean_of_parameters_of_any_kind():
    run(on_a_grid, 4)


def test_post_local_sgd_and_a_plain_loop_resume_to_the_weights_of_an_unbroken_run():
    results = run(training, 4)
    for weights, members in results:
        assert [rank for rank in range(4) if results[rank][0] == weights] == members
        assert len(members) == 2


def refusals(rank, size):
    for error, text, options in (
        (ValueError, "not one of ready, grid, random", {"mode": "ring"}),
        (ValueError, "period is 0", {"period": 0}),
        (TypeError, "period is 2.5", {"period": 2.5}),
        (ValueError, "group_size is 1", {"group_size": 1}),
        (ValueError, "warmup_steps is -1", {"warmup_steps": -1}),
        (ValueError, "seed is 18446744073709551616", {"seed": 2**64}),
        (ValueError, "max_staleness is 0", {"max_staleness": 0}),
        (ValueError, "max_wait", {"max_wait": timedelta(0)}),
        (TypeError, "give a timedelta", {"max_wait": 500}),
        (ValueError, "not plait", {"process_group": dist.new_group(backend="gloo")}),
    ):
        with pytest.raises(error, match=text):
            WildfireAverager(**options)

    averager = WildfireAverager(period=1, mode="grid")
    for error, text, params in (
        (ValueError, "no parameters", iter([])),
        (TypeError, "not a single tensor", torch.ones(2)),
        (TypeError, "not a tuple", nn.Linear(1, 1).named_parameters()),
        (TypeError, "torch.int64", [torch.ones(2, dtype=torch.int64)]),
        (TypeError, "sparse_coo", [torch.ones(2).to_sparse()]),
        (TypeError, "meta", [torch.ones(2, device="meta")]),
        (dist.DistBackendError, "differ in count, from 1 to 2", [torch.ones(1 + rank)]),
    ):
        with pytest.raises(error, match=text):
            averager.average_parameters(params)

    weights = [torch.tensor([2.0 * rank])]
    averager.average_parameters(weights)
    assert weights[0].item() == 1 and averager.step == 1
    with pytest.raises(ValueError, match="differ in number, shape or type"):
        averager.finish([weights[0].double()])
    averager.finish(weights)
    with pytest.raises(RuntimeError, match="has finished"):
        averager.average_parameters(weights)


def test_bad_arguments_are_refused_and_do_no_harm():
    run(refusals, 2)
