"""Trains a classifier of Fashion-MNIST whose middle layer is a mixture of experts.

Each rank holds some of the experts. Every image goes to its two best, wherever they are, and comes
back: an all-to-all each way, which plait lets overtake the all-reduces of the other gradients.
"""

import argparse
from typing import Any

import launch
import mnist
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

WIDTH = 128
TOP_K = 2
# Of the loss that keeps the router from favouring a few experts.
BALANCE_WEIGHT = 0.01


def all_to_all(rows: torch.Tensor, sent: list[int], received: list[int]) -> torch.Tensor:
    result = rows.new_empty(sum(received), rows.shape[1])
    dist.all_to_all_single(result, rows, received, sent)
    return result


class Exchange(torch.autograd.Function):
    """Sends so many rows to each rank. Their gradients travel the other way."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, sent: list[int], received: list[int]) -> torch.Tensor:
        ctx.splits = sent, received
        return all_to_all(rows, sent, received)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        sent, received = ctx.splits
        return all_to_all(gradients[0], received, sent), None, None


def exchange(rows: torch.Tensor, sent: list[int], received: list[int]) -> torch.Tensor:
    result: torch.Tensor = Exchange.apply(rows, sent, received)
    return result


def consult(experts: list[nn.Module], rows: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Each row's answer from the expert that it wants, which rank wanted // len(experts) holds."""
    ranks, own = dist.get_world_size(), len(experts)
    order = wanted.argsort()
    asked = wanted.bincount(minlength=ranks * own)
    arriving = torch.empty_like(asked)
    dist.all_to_all_single(arriving, asked)
    sent, received = (each.view(ranks, own).sum(1).tolist() for each in (asked, arriving))

    questions = exchange(rows[order], sent, received).split_with_sizes(arriving.tolist())
    answers = torch.cat([experts[i % own](part) for i, part in enumerate(questions)])
    return exchange(answers, received, sent)[order.argsort()]


class Classifier(nn.Module):
    """The experts are in a plain list, so that DDP does not take them for shared weights."""

    def __init__(self, experts: list[nn.Module]) -> None:
        super().__init__()
        self.experts = experts
        self.embed = nn.Linear(mnist.SIDE**2, WIDTH)
        self.router = nn.Linear(WIDTH, len(experts) * dist.get_world_size())
        self.head = nn.Linear(WIDTH, mnist.CLASSES)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The scores of the classes, and how unevenly the experts were used."""
        hidden = self.embed(images / 255).relu()
        chances = self.router(hidden).softmax(1)
        weights, wanted = chances.topk(TOP_K)
        answers = consult(self.experts, hidden.repeat_interleave(TOP_K, 0), wanted.flatten())
        mixed = (answers.view(-1, TOP_K, WIDTH) * weights.unsqueeze(2)).sum(1)
        load = wanted.flatten().bincount(minlength=chances.shape[1]) / wanted.numel()
        return self.head(hidden + mixed), chances.shape[1] * (load * chances.mean(0)).sum()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    mnist.add_option(parser)
    add = parser.add_argument
    add("--epochs", type=launch.count, default=3, help="passes over the images (%(default)s)")
    add("--batch", type=launch.count, default=256, help="images in a step, in all (%(default)s)")
    add("--experts", type=launch.count, default=2, help="on each rank (%(default)s)")
    return launch.parse_options(parser)


def main() -> None:
    options = parse_options()
    (images, labels), (test_images, test_labels) = mnist.load_or_exit(options.data)

    dist.init_process_group(options.backend)
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if options.experts * ranks < TOP_K or options.batch > len(labels):
        launch.finish(f"give at least {TOP_K} experts in all, and a batch of at most {len(labels)}")
    launch.say(f"{options.experts * ranks} experts: backend {dist.get_backend()}, ranks {ranks}")
    torch.manual_seed(1 + rank)
    experts: list[nn.Module] = [
        nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))
        for _ in range(options.experts)
    ]
    # In a group of their own, the gradients need not start in one order with the exchanges.
    model = DistributedDataParallel(Classifier(experts), process_group=dist.new_group())
    optimizer = torch.optim.Adam([*model.parameters(), *nn.ModuleList(experts).parameters()], 2e-3)

    torch.manual_seed(0)  # all ranks shuffle alike
    for epoch in range(1, options.epochs + 1):
        for batch in torch.randperm(len(labels)).unfold(0, options.batch, options.batch):
            share = batch[rank::ranks]
            scores, unevenness = model(images[share])
            loss = nn.functional.cross_entropy(scores, labels[share]) + BALANCE_WEIGHT * unevenness
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            scores, _ = model(test_images[rank::ranks])
        right = (scores.argmax(1) == test_labels[rank::ranks]).sum()
        dist.all_reduce(right)
        launch.say(f"epoch {epoch}: test accuracy {100 * right.item() / len(test_labels):.2f}%")
    launch.finish()


if __name__ == "__main__":
    main()
