"""What the examples do at their start and end."""

import argparse
import os
import sys

import torch.distributed as dist

TORCHRUN = "torchrun --standalone --nproc-per-node 2"


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number from 1 up')
    return int(text)


def parse_options(parser: argparse.ArgumentParser, launcher: str = TORCHRUN) -> argparse.Namespace:
    """Adds --backend. The parser must have --batch, which the ranks share."""
    parser.add_argument("--backend", default="plait", help="of torch.distributed (%(default)s)")
    options = parser.parse_args()
    if "WORLD_SIZE" not in os.environ:
        parser.error(f"start this with: {launcher} {sys.argv[0]}")
    ranks = int(os.environ["WORLD_SIZE"])
    if options.batch < ranks:
        parser.error(f"--batch is {options.batch}; give at least one for each of {ranks} ranks")
    if not dist.is_backend_available(options.backend):
        parser.error(f'torch has no backend "{options.backend}"; install it, or try gloo')
    return options


def say(text: str) -> None:
    """Rank 0 speaks for all."""
    if dist.get_rank() == 0:
        print(text, flush=True)


def finish(complaint: str = "") -> None:
    """Leaves the job, and exits with 1 if there is a complaint."""
    if complaint and dist.get_rank() == 0:
        print(complaint, file=sys.stderr, flush=True)
    # torchrun stops all ranks when one fails, so none leaves before rank 0 has said why.
    dist.barrier()
    dist.destroy_process_group()
    sys.exit(1 if complaint else 0)
