"""Trains a classifier of Fashion-MNIST or MNIST with DDP, sharing each batch among the ranks."""

import argparse
import math
import time
from typing import Optional

import launch
import mnist
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def parse_options(about: Optional[str], launcher: str = launch.TORCHRUN) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about)
    mnist.add_option(parser)
    parser.add_argument(
        "--epochs", type=launch.count, default=5, help="passes over the images (%(default)s)"
    )
    parser.add_argument(
        "--batch", type=launch.count, default=256, help="images in a step, in all (%(default)s)"
    )
    return launch.parse_options(parser, launcher)


def perceptron() -> nn.Module:
    return nn.Sequential(
        nn.Linear(mnist.SIDE**2, 256),
        nn.ReLU(),
        nn.Linear(256, 128),
        nn.ReLU(),
        nn.Linear(128, mnist.CLASSES),
    )


def start(
    options: argparse.Namespace, image_count: int
) -> tuple[nn.Module, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
    """Joins the job, and makes the model, its optimizer and the decay of its learning rate."""
    dist.init_process_group(options.backend)
    launch.say(
        f"training on {image_count} images: backend {dist.get_backend()}, "
        f"ranks {dist.get_world_size()}, batch {options.batch}"
    )
    torch.manual_seed(0)  # all ranks shuffle alike
    model = perceptron()
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    steps = options.epochs * math.ceil(image_count / options.batch)
    return model, optimizer, torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)


def my_share(items: torch.Tensor) -> torch.Tensor:
    return items[dist.get_rank() :: dist.get_world_size()]


def sum_over_ranks(value: float) -> float:
    total = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(total)
    return total.item()


def train_step(
    model: nn.Module, optimizer: torch.optim.Optimizer, images: torch.Tensor, labels: torch.Tensor
) -> float:
    """Learns from one batch, and returns the summed loss of this rank's share."""
    optimizer.zero_grad()
    scores = model(my_share(images) / 255)
    loss = nn.functional.cross_entropy(scores, my_share(labels), reduction="sum")
    # With this scale DDP's average over ranks is the mean over images, however uneven the shares.
    torch.autograd.backward(loss * dist.get_world_size() / len(labels))
    optimizer.step()
    return loss.item()


@torch.no_grad()
def accuracy_percent(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    right = model(my_share(images) / 255).argmax(1) == my_share(labels)
    return 100 * sum_over_ranks(right.sum().item()) / len(labels)


def count_differing_ranks(model: nn.Module) -> int:
    """Each rank compares its weights with rank 0's, bit for bit."""
    mine = nn.utils.parameters_to_vector(model.parameters()).detach().view(torch.int32)
    first = mine.clone()
    dist.broadcast(first, src=0)
    return int(sum_over_ranks(not torch.equal(mine, first)))


def main() -> None:
    options = parse_options(__doc__)
    (images, labels), test = mnist.load_or_exit(options.data)
    plain, optimizer, decay = start(options, len(labels))
    model = DistributedDataParallel(plain)

    start_s = time.monotonic()
    for epoch in range(1, options.epochs + 1):
        loss = 0.0
        for batch in torch.split(torch.randperm(len(labels)), options.batch):
            loss += train_step(model, optimizer, images[batch], labels[batch])
            decay.step()
        launch.say(
            f"epoch {epoch}/{options.epochs}: loss {sum_over_ranks(loss) / len(labels):.4f}, "
            f"test accuracy {accuracy_percent(model, *test):.2f}%, "
            f"{time.monotonic() - start_s:.1f} s"
        )

    if differing := count_differing_ranks(model):
        launch.finish(f"the weights of {differing} ranks differ from rank 0's")
    launch.say("the weights are identical on all ranks, bit for bit")
    launch.finish()


if __name__ == "__main__":
    main()
