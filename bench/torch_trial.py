"""One collective of torch.distributed on float32: its tensors, its call and its right result."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.distributed as dist

ROOT = 0
# A block repeats after this many elements. It is prime, so that a misplaced chunk shows.
PERIOD = 8191
EXACT_LIMIT = (1 << 24) - 1


@dataclass(frozen=True)
class Shape:
    """A wide side has a block for each rank. With neither, torch.distributed works in place."""

    reduces: bool = False
    wide_send: bool = False
    wide_recv: bool = False
    from_root: bool = False
    to_root: bool = False

    @property
    def in_place(self) -> bool:
        return not (self.wide_send or self.wide_recv)

    @property
    def has_root(self) -> bool:
        return self.from_root or self.to_root


SHAPES = {
    "allreduce": Shape(reduces=True),
    "reduce": Shape(reduces=True, to_root=True),
    "broadcast": Shape(from_root=True),
    "allgather": Shape(wide_recv=True),
    "reduce_scatter": Shape(reduces=True, wide_send=True),
    "gather": Shape(wide_recv=True, to_root=True),
    "scatter": Shape(wide_send=True, from_root=True),
    "alltoall": Shape(wide_send=True, wide_recv=True),
}


def pieces(block: torch.Tensor, tile: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """The whole periods of a block and its rest, each with what it should hold."""
    periods, rest = divmod(len(block), PERIOD)
    body, tail = block[: periods * PERIOD], block[periods * PERIOD :]
    return [(body.view(periods, PERIOD), tile), (tail, tile[:rest])]


class Trial:
    def __init__(self, collective: str, size: int, salt: int) -> None:
        """Each salt gives other data, so that none left from an earlier call passes the check."""
        self.collective, self.shape, self.salt = collective, SHAPES[collective], salt
        self.rank, self.ranks = dist.get_rank(), dist.get_world_size()
        blocks = 1 if self.shape.in_place else self.ranks
        self.count = size // (torch.float32.itemsize * blocks)
        self.size = self.count * torch.float32.itemsize * blocks
        self.send = self.allocate(self.shape.wide_send)
        self.recv = self.send if self.shape.in_place else self.allocate(self.shape.wide_recv)

    def allocate(self, wide: bool) -> torch.Tensor:
        """Timing is on zeros, which never grow into infinities. They touch every page too."""
        return torch.zeros(self.ranks if wide else 1, self.count)

    @functools.cached_property
    def call(self) -> Callable[[], object]:
        send, recv, bind = self.send.view(-1), self.recv.view(-1), functools.partial
        is_root = self.rank == ROOT
        calls: dict[str, Callable[[], object]] = {
            "allreduce": bind(dist.all_reduce, send),
            "reduce": bind(dist.reduce, send, ROOT),
            "broadcast": bind(dist.broadcast, send, ROOT),
            "allgather": bind(dist.all_gather_into_tensor, recv, send),
            "reduce_scatter": bind(dist.reduce_scatter_tensor, recv, send),
            "gather": bind(dist.gather, send, list(self.recv) if is_root else None, ROOT),
            "scatter": bind(dist.scatter, recv, list(self.send) if is_root else None, ROOT),
            "alltoall": bind(dist.all_to_all_single, recv, send),
        }
        return calls[self.collective]

    def input_tile(self, rank: int, block: int) -> torch.Tensor:
        """Whole numbers whose sum is exact in any order."""
        seed = (self.salt * self.ranks + rank) * self.ranks + block
        limit, generator = EXACT_LIMIT // self.ranks, torch.Generator().manual_seed(seed)
        return torch.randint(-limit, limit, (PERIOD,), generator=generator).float()

    def output_tile(self, block: int) -> torch.Tensor:
        source_block = self.rank if self.shape.wide_send else 0
        if self.shape.reduces:
            terms = [self.input_tile(rank, source_block) for rank in range(self.ranks)]
            return torch.stack(terms).sum(0)
        return self.input_tile(block if self.shape.wide_recv else ROOT, source_block)

    def count_wrong(self) -> int:
        """Makes one call on fresh data, and compares every element of this rank."""
        self.recv.fill_(torch.nan)
        inputs = [(block, self.input_tile(self.rank, i)) for i, block in enumerate(self.send)]
        for block, tile in inputs:
            for piece, values in pieces(block, tile):
                piece.copy_(values)
        self.call()
        checked = [] if self.shape.in_place else inputs
        if self.rank == ROOT or not self.shape.to_root:
            checked += [(block, self.output_tile(i)) for i, block in enumerate(self.recv)]
        pairs = (pair for block, tile in checked for pair in pieces(block, tile))
        return sum(int(torch.count_nonzero(piece != values)) for piece, values in pairs)
