"""Models that are split among the ranks: FSDP2, tensor parallelism, pipelines and checkpoints."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from training import (
    STEPS,
    Run,
    assert_near,
    batch,
    fit,
    job,
    merged,
    on_each_device,
    perceptron,
    sgd,
    weights_of,
)


def shard(model, mesh, **options):
    for part in (*model[::2], model):
        fully_shard(part, mesh=mesh, **options)
    return model


def bfloat16(rank, size, device):
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.bfloat16)
    model = shard(perceptron(device), init_device_mesh(device, (size,)), mp_policy=policy)
    return fit(model, device, [rank], size)


@on_each_device
def test_fsdp2_in_bfloat16(device):
    assert_near(merged(job(bfloat16, 3, device)), fit(perceptron(device), device), 2e-3)


def hybrid(rank, size, device):
    mesh = init_device_mesh(device, (2, 2), mesh_dim_names=("replicate", "shard"))
    return fit(shard(perceptron(device), mesh), device, [rank], size)


@on_each_device
def test_hsdp(device):
    assert_near(merged(job(hybrid, 4, device)), fit(perceptron(device), device))


def tensor_parallel(rank, size, device):
    mesh = init_device_mesh(device, (2, 2), mesh_dim_names=("data", "tensor"))
    styles = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    model = shard(parallelize_module(perceptron(device), mesh["tensor"], styles), mesh["data"])
    return fit(model, device, [mesh["data"].get_local_rank()], 2)


@on_each_device
def test_tensor_parallelism_with_fsdp2_on_a_device_mesh(device):
    assert_near(merged(job(tensor_parallel, 4, device)), fit(perceptron(device), device))


def pipeline(rank, size, device, kind):
    part = perceptron(device)[2 * rank : 2 * rank + 2]
    stage = PipelineStage(part, rank, size, torch.empty(0, device=device).device)
    schedule = kind(stage, n_microbatches=4, loss_fn=torch.nn.functional.mse_loss)
    optimizer = sgd(part)
    losses = []
    for step in range(STEPS):
        inputs, targets = batch(step, device)
        optimizer.zero_grad()
        if stage.is_last:
            pieces = []
            schedule.step(target=targets, losses=pieces)
            losses.append(torch.stack(pieces).mean().item())
        else:
            schedule.step(*([inputs] if stage.is_first else []))
        optimizer.step()
    return Run(torch.tensor(losses), weights_of(part))


@on_each_device
@pytest.mark.parametrize("kind", [ScheduleGPipe, Schedule1F1B])
def test_pipelining(kind, device):
    first, middle, last = job(pipeline, 3, device, kind)
    whole = Run(last.losses, first.weights | middle.weights | last.weights)
    assert_near(whole, fit(perceptron(device), device))


def state_of(model, optimizer):
    return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))


def save_halfway(rank, size, device, folder, in_background):
    model = shard(perceptron(device), init_device_mesh(device, (size,)))
    optimizer = sgd(model)
    fit(model, device, [rank], size, range(STEPS // 2), optimizer)
    state = state_of(model, optimizer)
    if in_background:
        # Its thread makes collectives while training goes on, so it needs a group of its own.
        saving = checkpoint.async_save(state, checkpoint_id=folder, process_group=dist.new_group())
    else:
        checkpoint.save(state, checkpoint_id=folder)
    run = fit(model, device, [rank], size, range(STEPS // 2, STEPS), optimizer)
    if in_background:
        saving.result()
    return run


def resume(rank, size, device, folder):
    model = shard(perceptron(device), init_device_mesh(device, (size,)))
    optimizer = sgd(model)
    state = state_of(model, optimizer)
    checkpoint.load(state, checkpoint_id=folder)
    set_state_dict(
        model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
    )
    return fit(model, device, [rank], size, range(STEPS // 2, STEPS), optimizer)


@on_each_device
@pytest.mark.parametrize("in_background", [False, True], ids=["save", "async_save"])
def test_a_checkpoint_of_three_ranks_resumes_on_two(in_background, device, tmp_path):
    whole = fit(perceptron(device), device)
    second_half = Run(whole.losses[STEPS // 2 :], whole.weights)

    assert_near(merged(job(save_halfway, 3, device, tmp_path, in_background)), second_half)
    assert_near(merged(job(resume, 2, device, tmp_path)), second_half)
