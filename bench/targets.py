"""What is compared, the target for each figure, and the verdict. No input or output."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass, field

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

SUITES = ("allreduce", "others", "crowded", "torch")
TRANSPORTS = ("shm", "tcp")
OTHERS = ("reduce", "broadcast", "allgather", "reduce_scatter", "gather", "scatter", "alltoall")
LARGE_SIZES = (MIB, 16 * MIB, 128 * MIB)
ALL_SIZES = (8, KIB, 32 * KIB, *LARGE_SIZES)

# The most that plait's time may be, over the faster peer's, for all-reduce on two ranks.
ALLREDUCE_TARGETS = {
    "shm": dict(zip(ALL_SIZES, (1.0, 1.0, 0.8, 0.67, 0.67, 0.67))),
    "tcp": dict(zip(ALL_SIZES, (1.2, 1.2, 1.0, 0.9, 0.9, 0.9))),
}
# Likewise through torch.distributed, over Gloo's time.
TORCH_TARGETS = dict(zip(ALL_SIZES, (0.1, 0.1, 0.1, 0.33, 0.33, 0.33)))

# The libraries that are an MPI under plait's preload, and those that torch.distributed calls.
PRELOADED = {"openmpi+plait": "openmpi", "mpich+plait": "mpich"}
TORCH_BACKENDS = {"torch+plait": "plait", "gloo": "gloo"}


@dataclass(frozen=True)
class Case:
    """One job, which each library runs in turn."""

    suite: str
    transport: str
    collective: str
    sizes: tuple[int, ...]
    with_preload: bool = True

    @property
    def crowded(self) -> bool:
        return self.suite == "crowded"

    @property
    def ranks(self) -> int:
        return 8 if self.crowded else 2

    @property
    def own(self) -> str:
        return "torch+plait" if self.suite == "torch" else "plait"

    @property
    def peers(self) -> tuple[str, ...]:
        """The targets are set against the fastest of these."""
        if self.suite == "torch":
            return ("gloo",)
        # The crowded target is set against Open MPI alone, as it can be told to yield.
        return ("openmpi",) if self.crowded else ("openmpi", "mpich")

    @property
    def preloaded(self) -> tuple[str, ...]:
        names = (name for name, mpi in PRELOADED.items() if mpi in self.peers)
        return tuple(names) if self.with_preload else ()

    @property
    def libraries(self) -> tuple[str, ...]:
        return (self.own, *self.peers, *self.preloaded)

    @property
    def placements(self) -> tuple[str, ...]:
        """The first is judged."""
        if self.suite == "torch":
            return ("in_place",)
        # MPI's own broadcast is in place, so that form is worth seeing too.
        both = self.collective in ("allreduce", "broadcast")
        return ("out_of_place", "in_place") if both else ("out_of_place",)

    def placements_of(self, library: str) -> tuple[str, ...]:
        return self.placements[:1] if library in PRELOADED else self.placements

    def target(self, size: int) -> float | None:
        if self.suite == "torch":
            return TORCH_TARGETS.get(size)
        if self.suite == "allreduce":
            return ALLREDUCE_TARGETS[self.transport].get(size)
        return 1.0 if self.crowded or size >= MIB else None


def all_cases() -> list[Case]:
    return [
        *(Case("allreduce", transport, "allreduce", ALL_SIZES) for transport in TRANSPORTS),
        *(
            Case("others", transport, collective, LARGE_SIZES)
            for transport in TRANSPORTS
            for collective in OTHERS
        ),
        Case("crowded", "shm", "allreduce", ALL_SIZES),
        Case("torch", "shm", "allreduce", ALL_SIZES),
    ]


@dataclass
class Figure:
    """The times of one size and placement: for each library, one a repeat."""

    case: Case
    size: int
    placement: str
    times_us: dict[str, list[float]] = field(default_factory=dict)

    def median_us(self, library: str) -> float | None:
        times = self.times_us.get(library)
        return statistics.median(times) if times else None

    @property
    def peer_us(self) -> float | None:
        """The faster peer's time. None unless every peer has one."""
        medians = [time for name in self.case.peers if (time := self.median_us(name))]
        return min(medians) if len(medians) == len(self.case.peers) else None

    @property
    def subjects(self) -> tuple[str, ...]:
        """The libraries in which plait does the work."""
        names = (self.case.own, *self.case.preloaded)
        return tuple(name for name in names if self.placement in self.case.placements_of(name))

    def ratio(self, subject: str) -> float | None:
        own_us = self.median_us(subject)
        return own_us / self.peer_us if own_us and self.peer_us else None

    def target(self, subject: str) -> float | None:
        # Of a preload, only the large messages are judged.
        if self.placement != self.case.placements[0] or (subject in PRELOADED and self.size < MIB):
            return None
        return self.case.target(self.size)

    def verdict(self, subject: str) -> str | None:
        ratio, target = self.ratio(subject), self.target(subject)
        if target is None:
            return None
        if ratio is None:
            return "failed"
        return "met" if ratio <= target else "missed"


def ratio_text(ratio: float) -> str:
    """Rounded up, so that a ratio which misses its target never looks equal to it."""
    return f"{math.ceil(round(ratio * 100, 6)) / 100:.2f}"


def size_text(size: int) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size and size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"
