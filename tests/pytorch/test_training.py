"""DDP and FSDP2 train on plait as they do on Gloo, and as one process does."""

import pytest
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel
from training import assert_near, fit, job, merged, on_each_device, perceptron

FIFTY_STEPS = range(50)


def ddp(rank, size, device):
    # Small buckets keep several all-reduces in flight.
    model = DistributedDataParallel(perceptron(device), bucket_cap_mb=0.01)
    return fit(model, device, [rank], size, FIFTY_STEPS)


def fsdp2(rank, size, device):
    mesh = init_device_mesh(device, (size,))
    model = perceptron(device)
    for part in (*model[::2], model):
        fully_shard(part, mesh=mesh)
    return fit(model, device, [rank], size, FIFTY_STEPS)


@on_each_device
@pytest.mark.parametrize("train", [ddp, fsdp2])
def test_losses_match_within_rounding_for_50_steps(train, device):
    run = merged(job(train, 3, device))

    assert run.losses[-1] < run.losses[0] / 4
    assert_near(run, fit(perceptron(device), device, steps=FIFTY_STEPS))
    if device == "cpu":
        assert_near(run, merged(job(train, 3, device, backend="gloo")))
