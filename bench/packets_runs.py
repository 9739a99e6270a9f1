"""Runs the packet simulator, and says what the sweep is."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

Load = tuple[int, int]

FAT_TREE = "fattree:8@100Gbit"
HOSTS = 128
# What the experts and the bulk traffic offer, in percent of a host's rate.
LOADS = ((10, 30), (20, 50), (30, 70))
BUFFERS = ("64K", "128K", "256K", "512K")
# Those whose outcome depends on the buffer.
POLICIES = ("flowlet", "spray", "spray+hash", "dfs")
SEEDS = (1, 2, 3, 4, 5)
# DFS's constants were chosen with this seed and the next eleven.
TUNING_SEED = 101
FLOWLET_GAPS = ("500ns", "1us", "3us", "10us", "30us")


class SimulationError(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    """Means over seeds."""

    p99_us: float
    expert_overflows: float
    bulk_gbit: float
    bulk_overflows: float
    resent_percent: float
    pauses: float


def summed(run: dict[str, Any], key: str) -> float:
    return float(run["latency"][key] + run["bulk"][key])


def outcome_of(runs: Sequence[dict[str, Any]]) -> Outcome:
    return Outcome(
        fmean(run["latency"]["p99_seconds"] * 1e6 for run in runs),
        fmean(run["latency"]["overflows"] for run in runs),
        fmean(run["bulk"]["throughput_bps"] / HOSTS / 1e9 for run in runs),
        fmean(run["bulk"]["overflows"] for run in runs),
        fmean(100 * summed(run, "retransmissions") / summed(run, "packets") for run in runs),
        fmean(summed(run, "pauses") for run in runs),
    )


@dataclass
class Simulator:
    program: Path
    known: dict[tuple[str, int], dict[str, Any]] = field(default_factory=dict)

    def run(self, fabric: str, words: str) -> dict[str, Any]:
        """Of an option that is given twice, the last counts."""
        common = ("--packets", "--json", "--link-latency", "1us")
        command = [str(self.program), "sim", fabric, *common, *words.split()]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SimulationError(f"{' '.join(command)}: {done.stderr.strip()}")
        found: dict[str, Any] = json.loads(done.stdout)["runs"][0]
        return found

    def moe(
        self, load: Load, buffer: str, policy: str, seeds: Sequence[int], more: str = ""
    ) -> Outcome:
        words = f"--workload moe --layers 3 --expert-load {load[0]} --bulk-load {load[1]} "
        words += f"--reorder-buffer {buffer} --policy {policy} {more}"
        for seed in seeds:
            if (words, seed) not in self.known:
                self.known[words, seed] = self.run(FAT_TREE, f"{words} --seed {seed}")
        return outcome_of([self.known[words, seed] for seed in seeds])

    def best_gap(self, load: Load, buffer: str) -> str:
        """A percent of bulk throughput is worth a percent of the experts' time."""

        def merit(gap: str) -> float:
            found = self.moe(load, buffer, "flowlet", (TUNING_SEED,), f"--flowlet-gap {gap}")
            return found.bulk_gbit / found.p99_us

        return max(FLOWLET_GAPS, key=merit)

    def swept(self, load: Load, buffer: str, policy: str) -> Outcome:
        more = f"--flowlet-gap {self.best_gap(load, buffer)}" if policy == "flowlet" else ""
        return self.moe(load, buffer, policy, SEEDS, more)
