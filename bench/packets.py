#!/usr/bin/env python3
"""Compares DFS with hashing, flowlets and spraying in the packet simulator, and BML with fat-trees.

The exit status is 1 if an aim is missed or a simulation fails.
"""

from __future__ import annotations

import argparse
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import cli
import packets_plots
from packets_runs import (
    BUFFERS,
    FAT_TREE,
    LOADS,
    POLICIES,
    SEEDS,
    Outcome,
    SimulationError,
    Simulator,
)

P99_RATIO_MOST = 1.1
PACKETS_A_SECOND_LEAST = 500_000

# Each changes the middle load, with a buffer of 256K unless it says otherwise.
VARIATIONS = {
    "a buffer of 32K": "--reorder-buffer 32K --layers 1",
    "a buffer of 16K": "--reorder-buffer 16K --layers 1",
    "10 layers": "--layers 10",
    "no DCQCN": "--no-dcqcn --layers 2",
    "no PFC": "--no-pfc",
    "three links failed": "--fail agg0-core0 --fail edge5-agg5 --fail edge9-agg10",
    "links of 5 us": "--link-latency 5us",
    "links of 5 us, 64K": "--link-latency 5us --reorder-buffer 64K",
    "dispatches of 4M": "--bytes 4M --layers 1",
    "skew 16": "--skew 16",
    "32 experts": "--experts 32",
    "8 ranks a host, 64 experts": "--ranks-per-host 8 --experts 64 --bytes 512K --layers 1",
}
VARIATION_SEEDS = SEEDS[:2]
UNLIMITED = "--reorder-buffer unlimited"
# All have 128 hosts. The first has the fat-tree's NICs, and the second its rate for each host.
ALLREDUCES = (
    ("bcube:16x8@100Gbit", "bml", "hash"),
    ("bcube:16x8@50Gbit", "bml", "hash"),
    (FAT_TREE, "sharded", "hash"),
    (FAT_TREE, "sharded", "dfs"),
    (FAT_TREE, "halving", "hash"),
    (FAT_TREE, "ring", "hash"),
)


def cells(outcome: Outcome) -> str:
    return (
        f"{outcome.p99_us:9.0f}{outcome.expert_overflows:11,.0f}{outcome.bulk_gbit:13.1f}"
        f"{outcome.bulk_overflows:11,.0f}{outcome.resent_percent:9.1f}%{outcome.pauses:8,.0f}"
    )


HEADING = (
    f"{'p99, us':>9}{'overflows':>11}{'bulk, Gbit/s':>13}{'overflows':>11}{'resent':>10}"
    f"{'pauses':>8}"
)


def verdict(met: bool) -> str:
    return "met" if met else "missed"


def sweep(sim: Simulator) -> Iterator[bool]:
    """moe on 128 hosts: the experts' 99th percentile and a host's bulk rate, means of five seeds"""
    for load in LOADS:
        ideal, hashed = sim.swept(load, "unlimited", "spray"), sim.swept(load, "0", "hash")
        print(f"\n{f'experts {load[0]}%, bulk {load[1]}%':30}{HEADING}")
        print(f"{'any':10}{'hash':20}{cells(hashed)}\n{'unlimited':10}{'spray':20}{cells(ideal)}")
        for buffer in BUFFERS:
            for policy in POLICIES:
                gap = f", {sim.best_gap(load, buffer)}" if policy == "flowlet" else ""
                found = sim.swept(load, buffer, policy)
                print(f"{buffer:10}{policy + gap:20}{cells(found)}", flush=True)
            dfs = sim.swept(load, buffer, "dfs")
            tail, bulk = dfs.p99_us / ideal.p99_us, dfs.bulk_gbit / hashed.bulk_gbit
            aims = (dfs.bulk_overflows == 0, tail <= P99_RATIO_MOST, bulk >= 1)
            print(
                f"{'':10}aims: no bulk overflow, {verdict(aims[0])}; "
                f"p99 over unlimited spraying's {tail:.3f}, {verdict(aims[1])}; "
                f"bulk over hashing's {bulk:.3f}, {verdict(aims[2])}"
            )
            yield from aims


def variations(sim: Simulator) -> Iterator[bool]:
    """Other networks and traffic, with no aims; means of two seeds"""
    print(f"{'':48}{HEADING}")
    for name, words in VARIATIONS.items():
        ideal = sim.moe(LOADS[1], "0", "spray", VARIATION_SEEDS, f"{words} {UNLIMITED}")
        print(f"{name:30}{'spray, unlimited':18}{cells(ideal)}")
        for policy in ("hash", "spray", "dfs"):
            found = sim.moe(LOADS[1], "256K", policy, VARIATION_SEEDS, words)
            print(f"{'':30}{policy:18}{cells(found)}", flush=True)
    yield from ()


def bml(sim: Simulator) -> Iterator[bool]:
    """All-reduce of 16 MiB on 128 hosts under PFC, with no aims; one seed"""
    print(f"{'':46}{'ms':>7}{'marks':>9}{'pauses':>9}{'of switches':>13}{'ms paused':>11}")
    for buffer in ("1M", "64K"):
        for fabric, algorithm, policy in ALLREDUCES:
            words = f"--algorithm {algorithm} --policy {policy} --switch-buffer {buffer}"
            run = sim.run(fabric, f"--bytes 16M --latency-reserve 0 {words}")
            bulk = run["bulk"]
            print(
                f"{buffer:6}{fabric:22}{algorithm:10}{policy:8}{run['seconds'] * 1e3:7.2f}"
                f"{bulk['marks']:9,}{bulk['pauses']:9,}{bulk['switch_pauses']:13,}"
                f"{bulk['paused_seconds'] * 1e3:11.1f}",
                flush=True,
            )
    yield from ()


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def speed(sim: Simulator) -> Iterator[bool]:
    """Data packets through the fat-tree for each second of CPU time, with the start, measured"""
    for workload in ("moe", "permutation --bytes 32M"):
        for policy in ("hash", "dfs"):
            before_s = children_cpu_s()
            run = sim.run(FAT_TREE, f"--workload {workload} --policy {policy}")
            packets = sum(run[name]["packets"] for name in ("latency", "bulk") if run[name])
            rate = packets / (children_cpu_s() - before_s)
            met = rate >= PACKETS_A_SECOND_LEAST
            print(f"{workload:26}{policy:6}{rate:12,.0f}  {verdict(met)}")
            yield met


SUITES = {suite.__name__: suite for suite in (sweep, variations, bml, speed)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, metavar="DIR", help="with the plait program")
    suites = cli.list_of(list(SUITES))
    add("--only", type=suites, default=SUITES, help="some of " + ", ".join(SUITES))
    add("--plots", type=Path, metavar="DIR", help="draw the sweep there; needs matplotlib")
    arguments = parser.parse_args()
    sim = Simulator(arguments.build.resolve() / "bin" / "plait")
    if not sim.program.exists():
        parser.error(f"{sim.program} does not exist; run make")
    if arguments.plots and not arguments.plots.is_dir():
        parser.error(f"{arguments.plots} is not a folder")

    print("All figures but the speed are simulated.")
    verdicts: list[bool] = []
    try:
        for name in arguments.only:
            print(f"\n{SUITES[name].__doc__}")
            verdicts += SUITES[name](sim)
        if arguments.plots:
            packets_plots.draw_sweep(sim, arguments.plots / "packets.svg")
    except SimulationError as error:
        sys.exit(f"a simulation failed: {error}")
    print(f"\n{sum(verdicts)} of {len(verdicts)} aims met.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
