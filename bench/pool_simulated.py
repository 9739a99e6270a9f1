#!/usr/bin/env python3
"""Compares the pool with its baselines on 1,024 simulated hosts, and times its allocator.

The exit status is 1 if a target is missed or a simulation fails.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cli
import jobs
import suites
from rows import Row
from targets import size_text

FABRICS = ("fattree:16@100Gbit", "dragonfly:16x8x8@100Gbit,400Gbit")
SETTINGS = {
    "32 jobs of 32, packed": "--jobs 32",
    "32 jobs of 8 to 64, packed": "--jobs 32 --job-hosts 8,24,64,16,48,8,56,32",
    "32 jobs of 32, scattered": "--jobs 32 --job-placement scattered",
    "8 jobs of 32, scattered": "--jobs 8 --job-hosts 32 --job-placement scattered",
}
COMMON = "--bytes 1G --compute 100ms --json"
MEMORIES = "1M,2M,4M,8M,16M,32M,64M,128M,256M"
ALLOCATION_MOST_S = 1.0
# The allocator stops after a fixed amount of work, and rounds to slots.
SLOWER_MOST = 1.01
RULES = ("static", "first-come", "pool")
TIMEOUT_S = 1800


class Sweep(NamedTuple):
    program: Path
    memories_bytes: list[int]
    runs: suites.Data  # by fabric, and then by setting; this is what is recorded


class Run(NamedTuple):
    sharing: str
    memory_bytes: int  # 0 where there are no aggregators
    times_ms: list[float]  # of each job's iteration
    allocation_s: float

    @property
    def mean_ms(self) -> float:
        return fmean(self.times_ms)


def simulate(sweep: Sweep, fabric: str, words: str) -> list[Run]:
    command = [str(sweep.program), "sim", fabric, *f"{COMMON} {words}".split()]
    command += ["--aggregator-memory", ",".join(map(str, sweep.memories_bytes))]
    return [
        Run(
            run["sharing"],
            run["memory_bytes"] or 0,
            [job["seconds"] * 1e3 for job in run["jobs"]],
            run["allocation_seconds"] or 0,
        )
        for run in json.loads(jobs.execute(command, TIMEOUT_S).out)["runs"]
    ]


def under(sharing: str, runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.sharing == sharing]


def cell(run: Run) -> str:
    return f"{run.mean_ms:,.0f}, {max(run.times_ms):,.0f}"


def show(runs: list[Run]) -> None:
    print("; ".join(f"{run.sharing} {cell(run)}" for run in runs if run.sharing not in RULES))
    print(f"{'memory':>9}{''.join(f'{rule:>15}' for rule in RULES)}{'allocation, s':>15}")
    for each in zip(*(under(rule, runs) for rule in RULES)):
        cells, pool = "".join(f"{cell(run):>15}" for run in each), each[-1]
        print(f"{size_text(pool.memory_bytes):>9}{cells}{pool.allocation_s:15.3f}")


def judge(name: str, runs: list[Run]) -> Iterator[Row]:
    pooled, (alone,) = under("pool", runs), under("none", runs)
    longest_s = max(run.allocation_s for run in pooled)
    ratio = max(ours / own for run in pooled for ours, own in zip(run.times_ms, alone.times_ms))
    yield Row(name, "the longest allocation's seconds", longest_s, most=ALLOCATION_MOST_S)
    yield Row(name, "a job's time with the pool over that without", ratio, most=SLOWER_MOST)


def iterations(sweep: Sweep) -> Iterator[Row]:
    """The mean and the slowest job's iteration in ms, simulated; the pool's allocation, measured"""
    for fabric in FABRICS:
        for setting, words in SETTINGS.items():
            print(f"\n{fabric}, {setting}", flush=True)
            runs = sweep.runs.setdefault(fabric, {})[setting] = simulate(sweep, fabric, words)
            show(runs)
            yield from judge(f"{fabric.split(':')[0]}, {setting}", runs)


def main() -> int:
    parser = cli.make_parser(__doc__)
    sizes = f"of a switch (default: {MEMORIES})"
    parser.add_argument("--memory", type=cli.size_list, default=MEMORIES, help=sizes)
    arguments = parser.parse_args()
    program, memories = arguments.build.resolve() / "bin" / "plait", sorted(arguments.memory)
    if not program.exists():
        parser.error(f"{program} does not exist; run make")
    build = arguments.build if cli.has_defaults(parser, arguments) else None
    return suites.run(
        {"pool_simulated": iterations}, lambda data: Sweep(program, memories, data), build
    )


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
