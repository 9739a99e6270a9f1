"""Trains ddp.py's classifier, and goes on without a checkpoint when ranks die, rank 0 included.

torchrun would stop the survivors, so start it with `plait run --keep-going`.
"""

import gc
import os
import sys
import time
from collections.abc import Callable
from typing import Any, Optional, TypeVar

import ddp
import launch
import mnist
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import plait.torch

Result = TypeVar("Result")


class Survivor:
    """Does work with the ranks that are left, again and again until it succeeds.

    In elastic mode a collective ends alike on all survivors, so all repeat the same work. The work
    must change nothing before its last collective has succeeded.
    """

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.wrapped: Optional[DistributedDataParallel] = None

    def parallel_model(self) -> DistributedDataParallel:
        """Wrapping makes collectives too, so it is part of the work."""
        if self.wrapped is None:
            self.wrapped = DistributedDataParallel(self.model)
        return self.wrapped

    def do(self, work: Callable[..., Result], *arguments: Any) -> Result:
        while True:
            try:
                return work(*arguments)
            except RuntimeError as error:
                # DDP passes a backend's error on as a plain RuntimeError.
                if "plait: " not in str(error):
                    raise
                self.shrink(str(error))
            # The old wrapper's hooks stay on the weights for as long as it lives.
            self.wrapped = None
            gc.collect()

    def shrink(self, cause: str) -> None:
        try:
            failed = plait.torch.failed_ranks()
        except (plait.torch.NoQuorumError, plait.torch.EvictedError) as error:
            sys.exit(str(error))
        if not failed:
            sys.exit(cause)
        dist.shrink_group(failed)
        launch.say(f"going on with {dist.get_world_size()} ranks, after {cause}")


def mean_loss(loss: float, seen: int) -> float:
    """It leaves out the shares of ranks that have died in this epoch."""
    return ddp.sum_over_ranks(loss) / max(1, ddp.sum_over_ranks(seen))


def compare_weights(model: nn.Module) -> bool:
    differing = ddp.count_differing_ranks(model)
    launch.say(
        f"the weights of {differing} ranks differ from rank 0's"
        if differing
        else "the weights are identical on all ranks, bit for bit"
    )
    dist.barrier()  # if rank 0 has died before it could speak, the next one does
    return not differing


def main() -> None:
    os.environ["PLAIT_ELASTIC"] = "1"
    options = ddp.parse_options(__doc__, launcher="plait run -n 4 --keep-going -- python")
    if options.backend != "plait":
        sys.exit("only the backend plait can tell which ranks have failed")
    (images, labels), test = mnist.load_or_exit(options.data)
    model, optimizer, decay = ddp.start(options, len(labels))
    survivor = Survivor(model)

    def step(batch: torch.Tensor) -> float:
        return ddp.train_step(survivor.parallel_model(), optimizer, images[batch], labels[batch])

    start_s = time.monotonic()
    for epoch in range(1, options.epochs + 1):
        loss, seen = 0.0, 0
        for batch in torch.split(torch.randperm(len(labels)), options.batch):
            loss += survivor.do(step, batch)
            seen += len(ddp.my_share(batch))
            decay.step()
        launch.say(
            f"epoch {epoch}/{options.epochs}: loss {survivor.do(mean_loss, loss, seen):.4f}, "
            f"test accuracy {survivor.do(ddp.accuracy_percent, model, *test):.2f}%, "
            f"{time.monotonic() - start_s:.1f} s"
        )

    identical = survivor.do(compare_weights, model)
    dist.destroy_process_group()
    sys.exit(0 if identical else 1)


if __name__ == "__main__":
    main()
