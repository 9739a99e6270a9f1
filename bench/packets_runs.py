"""Says what is simulated packet by packet, and runs it or reads it back from a record."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import jobs
import records

Load = tuple[int, int]
# As the simulator gives it in JSON.
Run = dict[str, Any]

FAT_TREE = "fattree:8@100Gbit"
HOSTS = 128
# What the experts and the bulk traffic offer, in percent of a host's rate.
LOADS = ((10, 30), (20, 50), (30, 70))
MIDDLE_LOAD = LOADS[1]
BUFFERS = ("64K", "128K", "256K", "512K")
# Those whose outcome depends on the buffer.
POLICIES = ("flowlet", "spray", "spray+hash", "dfs")
SEEDS = (1, 2, 3, 4, 5)
# DFS's constants were chosen with this seed and the next eleven.
TUNING_SEED = 101
FLOWLET_GAPS = ("500ns", "1us", "3us", "10us", "30us")

# Each changes the middle load, with a buffer of 256K unless it says otherwise.
VARIATIONS = {
    "a buffer of 16K": "--reorder-buffer 16K --layers 1",
    "a buffer of 32K": "--reorder-buffer 32K --layers 1",
    "links of 5 µs, a buffer of 64K": "--link-latency 5us --reorder-buffer 64K",
    "links of 5 µs": "--link-latency 5us",
    "a hot ratio of 16": "--hot-ratio 16",
    "dispatches of 4M": "--bytes 4M --layers 1",
    "32 experts": "--expert-ranks 32",
    "8 ranks a host, 64 experts": "--ranks-per-host 8 --expert-ranks 64 --bytes 512K --layers 1",
    "10 layers": "--layers 10",
    "three links failed": "--fail agg0-core0 --fail edge5-agg5 --fail edge9-agg10",
    "no DCQCN": "--no-dcqcn --layers 2",
    "no PFC": "--no-pfc",
}
VARIATION_SEEDS = SEEDS[:2]
IDEAL = "spray, unlimited"

# All have 128 hosts. The first has the fat-tree's NICs, and the second its rate for each host.
ALLREDUCES = (
    ("bcube:16x8@100Gbit", "bml", "hash"),
    ("bcube:16x8@50Gbit", "bml", "hash"),
    (FAT_TREE, "sharded", "hash"),
    (FAT_TREE, "halving", "hash"),
    (FAT_TREE, "ring", "hash"),
    (FAT_TREE, "sharded", "dfs"),
)
SWITCH_BUFFERS = ("1M", "64K")
TIMEOUT_S = 600


@dataclass(frozen=True)
class Outcome:
    """Means over seeds."""

    p99_us: float
    expert_overflows: float
    bulk_gbit: float
    bulk_overflows: float
    resent_percent: float
    pauses: float


def load_text(load: Load) -> str:
    return f"experts {load[0]}%, bulk {load[1]}%"


def summed(run: Run, key: str) -> float:
    """A class with no traffic is null."""
    return float(sum(run[name][key] for name in ("latency", "bulk") if run[name]))


def outcome_of(runs: Sequence[Run]) -> Outcome:
    return Outcome(
        fmean(run["latency"]["p99_seconds"] * 1e6 for run in runs),
        fmean(run["latency"]["overflows"] for run in runs),
        fmean(run["bulk"]["throughput_bps"] / HOSTS / 1e9 for run in runs),
        fmean(run["bulk"]["overflows"] for run in runs),
        fmean(100 * summed(run, "retransmissions") / summed(run, "packets") for run in runs),
        fmean(summed(run, "pauses") for run in runs),
    )


@dataclass(frozen=True)
class Simulator:
    known: dict[str, Run]  # by the arguments; this is what is recorded
    program: Path | None = None  # without it, only what is known can be had

    def run(self, fabric: str, words: str) -> Run:
        """Of an option that is given twice, the last counts."""
        arguments = f"{fabric} --packets --json --link-latency 1us {words}".split()
        key = " ".join(arguments)
        if key not in self.known:
            if not self.program:
                raise records.Missing(f"of plait sim {key}")
            output = jobs.execute([str(self.program), "sim", *arguments], TIMEOUT_S).out
            (self.known[key],) = json.loads(output)["runs"]
        return self.known[key]

    def moe(
        self, load: Load, buffer: str, policy: str, seeds: Sequence[int], more: str = ""
    ) -> Outcome:
        words = f"--workload moe --layers 3 --expert-load {load[0]} --bulk-load {load[1]} "
        words += f"--reorder-buffer {buffer} --policy {policy} {more}"
        return outcome_of([self.run(FAT_TREE, f"{words} --seed {seed}") for seed in seeds])

    def best_gap(self, load: Load, buffer: str) -> str:
        """A percent of bulk throughput is worth a percent of the experts' time."""

        def merit(gap: str) -> float:
            found = self.moe(load, buffer, "flowlet", (TUNING_SEED,), f"--flowlet-gap {gap}")
            return found.bulk_gbit / found.p99_us

        return max(FLOWLET_GAPS, key=merit)

    def swept(self, load: Load, buffer: str, policy: str) -> Outcome:
        more = f"--flowlet-gap {self.best_gap(load, buffer)}" if policy == "flowlet" else ""
        return self.moe(load, buffer, policy, SEEDS, more)

    def hashed(self, load: Load) -> Outcome:
        return self.swept(load, "0", "hash")

    def ideal(self, load: Load) -> Outcome:
        return self.swept(load, "none", "spray")

    def varied(self, words: str) -> dict[str, Outcome]:
        """By policy."""
        changes = {IDEAL: ("spray", f"{words} --reorder-buffer none")}
        changes.update({policy: (policy, words) for policy in ("hash", "spray", "dfs")})
        return {
            name: self.moe(MIDDLE_LOAD, "256K", policy, VARIATION_SEEDS, more)
            for name, (policy, more) in changes.items()
        }

    def allreduce(self, fabric: str, algorithm: str, policy: str, switch_buffer: str) -> Run:
        words = f"--algorithm {algorithm} --policy {policy} --switch-buffer {switch_buffer}"
        return self.run(fabric, f"--bytes 16M --latency-reserve 0 {words}")
