"""What is compared, the target for each figure, and the verdict. No input or output."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass, field

KIB = 1 << 10
MIB = 1 << 20

SUITES = ("allreduce", "others", "crowded")
TRANSPORTS = ("shm", "tcp")
OTHERS = ("reduce", "broadcast", "allgather", "reduce_scatter", "gather", "scatter", "alltoall")
LARGE_SIZES = (MIB, 16 * MIB, 128 * MIB)
ALL_SIZES = (8, KIB, 32 * KIB, *LARGE_SIZES)

# The most that plait's time may be, over the faster peer's, for all-reduce on two ranks.
ALLREDUCE_TARGETS = {
    "shm": dict(zip(ALL_SIZES, (1.5, 1.5, 0.8, 0.67, 0.67, 0.67))),
    "tcp": dict(zip(ALL_SIZES, (1.2, 1.2, 1.0, 0.9, 0.9, 0.9))),
}


@dataclass(frozen=True)
class Case:
    """One job, which each library runs in turn."""

    suite: str
    transport: str
    collective: str
    sizes: tuple[int, ...]

    @property
    def crowded(self) -> bool:
        return self.suite == "crowded"

    @property
    def ranks(self) -> int:
        return 8 if self.crowded else 2

    @property
    def libraries(self) -> tuple[str, ...]:
        # The crowded target is set against Open MPI alone, as it can be told to yield.
        return ("plait", "openmpi") if self.crowded else ("plait", "openmpi", "mpich")

    @property
    def placements(self) -> tuple[str, ...]:
        # MPI's own broadcast is in place, so that form is worth seeing too.
        both = self.collective in ("allreduce", "broadcast")
        return ("out_of_place", "in_place") if both else ("out_of_place",)

    def target(self, size: int) -> float | None:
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
    def ratio(self) -> float | None:
        """plait's time over the faster peer's. None unless every library has one."""
        medians = [time for name in self.case.libraries if (time := self.median_us(name))]
        if len(medians) < len(self.case.libraries):
            return None
        return medians[0] / min(medians[1:])

    @property
    def target(self) -> float | None:
        return self.case.target(self.size) if self.placement == "out_of_place" else None

    @property
    def verdict(self) -> str | None:
        if self.target is None:
            return None
        if self.ratio is None:
            return "failed"
        return "met" if self.ratio <= self.target else "missed"


def ratio_text(ratio: float) -> str:
    """Rounded up, so that a ratio which misses its target never looks equal to it."""
    return f"{math.ceil(round(ratio * 100, 6)) / 100:.2f}"


def size_text(size: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size and size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"
