"""Times one collective on one fabric: in the lab with plait or Open MPI, or in the simulator."""

from __future__ import annotations

import contextlib
import functools
import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import host
import jobs
from targets import MIB

BCUBE = "bcube:3x3@200Mbit"
TORUS = "torus:3x3@200Mbit,100Mbit"
ONE_RAIL = "rails:9@200Mbit"
TWO_RAILS = "rails:9@200Mbit,200Mbit"
UNEVEN_RAILS = "rails:4@400Mbit,100Mbit"
LEAF_SPINE = "leafspine:2x4x4@200Mbit"
CAPPED_FLOWS = "leafspine:2x8x1@200Mbit,50Mbit"
# Each with the share of its optimum that all-reduce must reach.
REGULAR = {
    ONE_RAIL: 0.9,
    TWO_RAILS: 0.9,
    UNEVEN_RAILS: 0.9,
    BCUBE: 0.9,
    f"{BCUBE} --fail h0/eth0": 0.85,
    TORUS: 0.9,
    "ring:4@200Mbit": 0.9,
}
IRREGULAR = {f"random:{seed}@100Mbit,200Mbit,400Mbit": 0.85 for seed in range(1, 11)}

# Open MPI's rings. Its block form of reduce-scatter has none, so that takes recursive halving.
OPENMPI_ALGORITHMS = {
    "allreduce": ("coll_tuned_allreduce_algorithm", "4"),
    "allgather": ("coll_tuned_allgather_algorithm", "4"),
    "reduce_scatter": ("coll_tuned_reduce_scatter_block_algorithm", "3"),
}
CONNECT_S = 6


@dataclass(frozen=True)
class Trial:
    fabric: str  # with any --fail options
    collective: str = "allreduce"
    size: int = 16 * MIB
    algorithm: str = ""

    @property
    def calls_a_timing(self) -> int:
        return 10 if self.size < MIB else 1

    def flags(self, expected_s: float) -> list[str]:
        """Up to five timings, after a shorter call that opens the connections."""
        calls = self.calls_a_timing * max(1, min(5, int(4 / expected_s)))
        return ["--sizes", f"{self.size // 16},{self.size}", "-w", "0", "-n", str(calls)]


@dataclass(frozen=True)
class Lab:
    programs: Path
    timeout_s: float

    @property
    def plait(self) -> str:
        return str(self.programs / "plait")

    def ask(self, command: str, trial: Trial, *options: str) -> dict[str, Any]:
        """What `plait plan` or `plait sim` says."""
        words = [self.plait, command, *trial.fabric.split(), "--json", "--bytes", str(trial.size)]
        words += ["--collective", trial.collective, "--algorithm", trial.algorithm, *options]
        answer: dict[str, Any] = json.loads(jobs.execute(words, self.timeout_s).out)
        return answer

    def command(self, fabric: str, *options: str) -> list[str]:
        name, *failures = fabric.split()
        return [self.plait, "lab", "--quiet", "--no-prefix", *failures, *options, name, "--"]

    @functools.cache  # noqa: B019 - there is one lab
    def links(self, fabric: str) -> list[dict[str, Any]]:
        with tempfile.NamedTemporaryFile("r") as report:
            jobs.execute([*self.command(fabric, "--report", report.name), "true"], self.timeout_s)
            return list(json.load(report)["links"])

    def time(self, trial: Trial, words: list[str], timeout_s: float | None = None) -> float:
        plan = self.ask("plan", trial)
        words = [*words, trial.collective, "--json", "--placement", "in"]
        output = jobs.execute([*words, *trial.flags(plan["seconds"])], timeout_s or self.timeout_s)
        (report,) = jobs.parse_reports(output.out, plan["ranks"], 1)
        return float(report["results"][-1]["in_place"]["time_us"]) / 1e6

    @functools.cache  # noqa: B019 - there is one lab, and suites share their measurements
    def plait_s(self, trial: Trial) -> float:
        """With no fabric file, and no setting unless the trial names an algorithm."""
        setting = ["env", f"PLAIT_ALGORITHM={trial.algorithm}"] if trial.algorithm else []
        return self.time(trial, [*self.command(trial.fabric), *setting, self.plait, "bench"])

    def openmpi_s(self, trial: Trial) -> float:
        """With routes and its ring; on several networks, the better of all NICs and the first."""
        words = [*self.command(trial.fabric, "--mpi"), "env", *jobs.KEEP_FREED_MEMORY]
        words += ["mpirun.openmpi", "-n", str(self.ask("plan", trial)["ranks"])]
        words += [word for each in jobs.KEEP_FREED_MEMORY for word in ("-x", each.split("=")[0])]
        words += ["--mca", "coll_tuned_use_dynamic_rules", "1", "--mca"]
        words += OPENMPI_ALGORITHMS[trial.collective]
        program = str(self.programs / host.PROGRAMS["openmpi"])
        ring = Trial(trial.fabric, trial.collective, trial.size, "ring")
        all_nics = [*words, program]
        if not (trial.fabric.startswith(("rails:", "random:")) and "," in trial.fabric):
            return self.time(ring, all_nics)
        first_nic = [*words, "--mca", "btl_tcp_if_exclude", "lo,mgmt,eth1,eth2,eth3", program]
        start_s = time.monotonic()
        best_s = self.time(ring, first_nic)
        # One that connects may still hang later. Once it has taken longer, it is not the better.
        patience_s = time.monotonic() - start_s + CONNECT_S
        with contextlib.suppress(jobs.JobTimeoutError):
            if self.connects(all_nics):
                best_s = min(best_s, self.time(ring, all_nics, patience_s))
        return best_s

    @staticmethod
    def connects(words: list[str]) -> bool:
        """Open MPI hangs where it pairs two hosts' NICs otherwise than their routes do."""
        try:
            jobs.execute([*words, "allreduce", "--sizes", "1M", "-w", "0", "-n", "1"], CONNECT_S)
        except jobs.JobError:
            return False
        return True

    def training_s(self, fabric: str) -> float:
        """One epoch of the example trainer, as it reports it."""
        words = [*self.command(fabric), str(self.programs / "train"), "--epochs", "1"]
        return jobs.parse_training(jobs.execute(words, self.timeout_s).out).seconds
