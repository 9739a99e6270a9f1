#!/usr/bin/env python3
"""Compares DFS with hashing, flowlets and spraying in the packet simulator, and BML with fat-trees.

The exit status is 1 if a target is missed or a simulation fails.
"""

from __future__ import annotations

import resource
import sys
from collections.abc import Iterator

import cli
import suites
from packets_runs import (
    ALLREDUCES,
    BUFFERS,
    FAT_TREE,
    IDEAL,
    LOADS,
    POLICIES,
    SWITCH_BUFFERS,
    VARIATIONS,
    Load,
    Outcome,
    Simulator,
    load_text,
    summed,
)
from rows import Row

P99_RATIO_MOST = 1.1
MILLION_PACKETS_A_SECOND_LEAST = 0.5

HEADING = (
    f"{'p99, us':>9}{'overflows':>11}{'bulk, Gbit/s':>13}{'overflows':>11}{'resent':>10}"
    f"{'pauses':>8}"
)


def cells(outcome: Outcome) -> str:
    return (
        f"{outcome.p99_us:9.0f}{outcome.expert_overflows:11,.0f}{outcome.bulk_gbit:13.1f}"
        f"{outcome.bulk_overflows:11,.0f}{outcome.resent_percent:9.1f}%{outcome.pauses:8,.0f}"
    )


def aims(sim: Simulator, load: Load, buffer: str) -> tuple[Row, Row, Row]:
    name, dfs = f"DFS at {load_text(load)}, {buffer}", sim.swept(load, buffer, "dfs")
    tail, bulk = dfs.p99_us / sim.ideal(load).p99_us, dfs.bulk_gbit / sim.hashed(load).bulk_gbit
    return (
        Row(name, "overflows by bulk", dfs.bulk_overflows, most=0),
        Row(name, "experts' 99th percentile over unlimited spraying's", tail, most=P99_RATIO_MOST),
        Row(name, "bulk rate over hashing's", bulk, least=1),
    )


def sweep(sim: Simulator) -> Iterator[Row]:
    """moe on 128 hosts: the experts' 99th percentile and a host's bulk rate, means of five seeds"""
    for load in LOADS:
        print(f"\n{load_text(load):30}{HEADING}")
        print(f"{'hash':30}{cells(sim.hashed(load))}\n{IDEAL:30}{cells(sim.ideal(load))}")
        for buffer in BUFFERS:
            for policy in POLICIES:
                gap = f", gap {sim.best_gap(load, buffer)}" if policy == "flowlet" else ""
                found = sim.swept(load, buffer, policy)
                print(f"{f'{policy}, {buffer}{gap}':30}{cells(found)}", flush=True)
        for buffer in BUFFERS:
            yield from aims(sim, load, buffer)


def variations(sim: Simulator) -> Iterator[Row]:
    """Other networks and traffic, with no targets; means of two seeds"""
    print(f"{'':50}{HEADING}")
    for name, words in VARIATIONS.items():
        for policy, found in sim.varied(words).items():
            print(f"{name if policy == IDEAL else '':32}{policy:18}{cells(found)}", flush=True)
    yield from ()


def bml(sim: Simulator) -> Iterator[Row]:
    """All-reduce of 16 MiB on 128 hosts under PFC, with no targets; one seed"""
    print(f"{'':46}{'ms':>7}{'marks':>9}{'pauses':>9}{'of switches':>13}{'ms paused':>11}")
    for buffer in SWITCH_BUFFERS:
        for fabric, algorithm, policy in ALLREDUCES:
            run = sim.allreduce(fabric, algorithm, policy, buffer)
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


def speed(sim: Simulator) -> Iterator[Row]:
    """Millions of data packets through the fat-tree a second of CPU time, with the start"""
    for workload in ("moe", "permutation --bytes 32M"):
        for policy in ("hash", "dfs"):
            before_s = children_cpu_s()
            run = sim.run(FAT_TREE, f"--workload {workload} --policy {policy}")
            packets, cpu_s = summed(run, "packets"), children_cpu_s() - before_s
            yield Row(
                f"{workload}, {policy}",
                f"{packets:,.0f} packets in {cpu_s:.2f} s",
                packets / cpu_s / 1e6,
                least=MILLION_PACKETS_A_SECOND_LEAST,
                figures={"policy": policy, "packets": packets, "cpu_s": cpu_s},
            )


SUITES = {suite.__name__: suite for suite in (sweep, variations, bml, speed)}


def main() -> int:
    parser = cli.make_parser(__doc__)
    cli.add_only(parser, list(SUITES))
    arguments = parser.parse_args()
    program = arguments.build.resolve() / "bin" / "plait"
    if not program.exists():
        parser.error(f"{program} does not exist; run make")

    print("All figures but the speed are simulated.")
    chosen = {f"packets_{name}": SUITES[name] for name in arguments.only}
    return suites.run(chosen, lambda data: Simulator(data, program), arguments.build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
