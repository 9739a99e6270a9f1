#!/usr/bin/env python3
"""Holds plait to its budgets of memory, and of time to start, train, plan and simulate.

The exit status is 1 if a target is missed, a value is wrong or a job fails.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cli
import jobs
import suites
from jobs import JobError, Report
from lab_timeline import Timeline
from rows import Row
from targets import GIB, KIB, MIB, size_text

TIMEOUT_S = 300
REPEATS = 5
TRANSPORTS = ("shm,tcp", "tcp")
RATES = "100Mbit,200Mbit,400Mbit"
GRIDS = ("bcube:16x16x16@25Gbit", "torus:64x64@25Gbit")

# The targets.
MEMORY_RANKS, MEMORY_MIB = 8, 64
START_RANKS, START_S = 64, 5
DEMO_PERCENT, DEMO_S = 86, 60
DISTURBED_POINTS = 1
IRREGULAR_PLAN_S, GRID_PLAN_S = {16: 0.1, 64: 2}, 0.1
PACKING_SEEDS, PACKING_EXCESS = 200, 1.05
SIMULATION_S, SIMULATION_GIB = 60, 2

# When ranks die and join, as shares of an undisturbed run's time.
DISTURBANCES = {0.3: "kill:3", 0.45: "kill:0", 0.6: "join"}
DISTURBED_TEAM = "going on with ranks 1 2 4 5 6 7 8\n"


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    peak_bytes: int
    answer: Report


def launch(
    programs: Path, ranks: int, words: list[str], settings: Sequence[str] = (), *options: str
) -> jobs.Output:
    """The first word is one of the programs."""
    start = ["env", "PLAIT_IFACES=lo", *settings, str(programs / "plait"), "run", "-n", str(ranks)]
    start += ["--no-prefix", *options, "--", str(programs / words[0])]
    return jobs.execute([*start, *words[1:]], TIMEOUT_S)


def reduce_briefly(programs: Path, ranks: int, size: int, *settings: str) -> Timeline:
    words = ["plait", "bench", "endure", "--json", "--bytes", str(size), "--time", "1ms"]
    return Timeline(launch(programs, ranks, words, settings)).require_no_errors()


def require_memory(size: int) -> None:
    found = re.search(r"MemAvailable: *(\d+) kB", Path("/proc/meminfo").read_text())
    if found and int(found[1]) * KIB < size:
        raise JobError(f"this needs {size / GIB:.1f} GiB of free memory")


def memory(programs: Path) -> Iterator[Row]:
    """An all-reduce on 8 ranks: the largest rank's peak memory beyond its buffer, in MiB"""
    for size, transports, mode in itertools.product((100 * MIB, GIB), TRANSPORTS, (0, 1)):
        require_memory(MEMORY_RANKS * (size + MEMORY_MIB * MIB))
        settings = (f"PLAIT_TRANSPORTS={transports}", f"PLAIT_REPRODUCIBLE={mode}")
        beyond = reduce_briefly(programs, MEMORY_RANKS, size, *settings).resident_bytes - size
        name, figures = size_text(size), dict(size=size, settings=settings)
        yield Row(name, " ".join(settings), beyond / MIB, most=MEMORY_MIB, figures=figures)


def start(programs: Path) -> Iterator[Row]:
    """Seconds from the launch of 64 ranks until the last has its group: the median of five"""
    for transports in TRANSPORTS:
        setting, times_s = f"PLAIT_TRANSPORTS={transports}", []
        for _ in range(REPEATS):
            began = time.monotonic()
            groups = reduce_briefly(programs, START_RANKS, KIB, setting).lines["group"]
            if len(groups) != START_RANKS:
                raise JobError(f"{len(groups)} of {START_RANKS} ranks reported their group")
            times_s.append(max(line["clock"] for line in groups) - began)
        details, figures = f"at most {max(times_s):.3f}", dict(times_s=times_s)
        yield Row(setting, details, statistics.median(times_s), most=START_S, figures=figures)


def demo(programs: Path) -> Iterator[Row]:
    """The example trainer on four ranks, as make demo runs it"""
    percent, seconds = jobs.parse_training(launch(programs, 4, ["train"]).out)
    yield Row("test accuracy, percent", "", percent, DEMO_PERCENT, figures={"what": "accuracy"})
    yield Row("seconds of training", "", seconds, most=DEMO_S, figures={"what": "seconds"})


def disturbed(programs: Path) -> Iterator[Row]:
    """Of the trainer's 8 ranks, two are killed and one joins: points from an undisturbed run"""
    words, began = ["train", "--epochs", "10"], time.monotonic()
    calm = jobs.parse_training(launch(programs, 8, words).out).accuracy_percent
    calm_s = time.monotonic() - began
    events = [f"--at={share * calm_s:.2f}s:{action}" for share, action in DISTURBANCES.items()]
    output = launch(programs, 8, words, ["PLAIT_ELASTIC=1"], "--keep-going", *events).out
    if DISTURBED_TEAM not in output:
        raise JobError(f"the trainer did not go on after all of {events}: {output[-1000:]!r}")
    own = jobs.parse_training(output).accuracy_percent
    details = f"{own:.2f}% against {calm:.2f}%, with the same weights on all ranks"
    figures = dict(percent=own, calm_percent=calm, events=events)
    yield Row("test accuracy", details, abs(own - calm), most=DISTURBED_POINTS, figures=figures)


def cost(programs: Path, *words: str) -> Cost:
    """Of one call of plait plan or plait sim. Only wait4 tells one child's peak from another's."""
    command = ["timeout", str(TIMEOUT_S), str(programs / "plait"), *words, "--json"]
    with tempfile.TemporaryFile("w+") as out:
        began = time.monotonic()
        child = subprocess.Popen(command, stdout=out, start_new_session=True)
        try:
            _, status, used = os.wait4(child.pid, 0)
            seconds, child.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
        finally:
            jobs.stop(child)
        if child.returncode:
            raise JobError(f"exit status {child.returncode}: {' '.join(command)}")
        out.seek(0)
        return Cost(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * KIB, json.load(out))


def excess(plan: Report) -> float:
    return float(plan["seconds"] / plan["bound_seconds"])


def planning_row(programs: Path, name: str, fabrics: Sequence[str], most: float | None) -> Row:
    costs = [cost(programs, "plan", *fabric.split()) for fabric in fabrics]
    times_s, share = [it.seconds for it in costs], 1 / max(excess(it.answer) for it in costs)
    details = f"its plan reaches {share:.0%} of the bound"
    figures = dict(what="time", fabrics=fabrics, times_s=times_s, share=share)
    return Row(name, details, max(times_s), most=most, figures=figures)


def planning(programs: Path) -> Iterator[Row]:
    """Seconds that plait plan takes for an all-reduce; and its plans' times over their bounds"""
    for hosts, most in IRREGULAR_PLAN_S.items():
        fabrics = [f"random:{seed}x{hosts}@{RATES}" for seed in range(1, 11)]
        yield planning_row(programs, f"{hosts} irregular hosts, the worst of ten", fabrics, most)
    for grid in GRIDS:
        yield planning_row(programs, grid, [grid], GRID_PLAN_S)
    broken = f"{GRIDS[0]} --fail h0/eth0"
    yield planning_row(programs, broken, [broken], None)

    fabrics = [f"random:{seed}@{RATES}" for seed in range(1, PACKING_SEEDS + 1)]
    ratios = [excess(cost(programs, "plan", each, "--bytes", "1G").answer) for each in fabrics]
    name = f"the worst plan of {PACKING_SEEDS} random fabrics, for 1 GiB"
    details, figures = fabrics[ratios.index(max(ratios))], dict(what="excess", ratios=ratios)
    yield Row(name, details, max(ratios), most=PACKING_EXCESS, figures=figures)


def simulation(programs: Path) -> Iterator[Row]:
    """What plait sim takes for an all-reduce of 16 MiB on 4,096 hosts"""
    for grid in GRIDS:
        took = cost(programs, "sim", grid, "--bytes", "16M")
        figures = dict(fabric=grid, unit="s", cpu_s=took.cpu_s, simulated_s=took.answer["seconds"])
        yield Row(grid, "seconds", took.seconds, most=SIMULATION_S, figures=figures)
        figures = dict(fabric=grid, unit="GiB")
        yield Row(grid, "GiB", took.peak_bytes / GIB, most=SIMULATION_GIB, figures=figures)


SUITES = {each.__name__: each for each in (memory, start, demo, disturbed, planning, simulation)}


def main() -> int:
    parser = cli.make_parser(__doc__)
    cli.add_only(parser, list(SUITES))
    arguments = parser.parse_args()
    print("Measured on this host; ranks use its real sockets and shared memory.")
    chosen = {name: SUITES[name] for name in arguments.only}
    return suites.run(chosen, lambda _: arguments.build.resolve() / "bin", arguments.build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
