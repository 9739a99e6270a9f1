#!/usr/bin/env python3
"""Compares Wildfire with all-reduce, local SGD and a parameter server, on Fashion-MNIST.

The exit status is 1 if a target is missed or a run fails.
"""

from __future__ import annotations

import math
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import cli
import suites
from rows import Row
from wildfire_runs import (
    FABRIC,
    METHODS,
    MODES,
    SLOWDOWN,
    STEP_MS,
    TARGET_PERCENT,
    Run,
    Runner,
    Schedule,
    Trainer,
    Trial,
    unpack,
)

DATA = Path("/usr/share/datasets/fashion-mnist")
SEEDS = (1, 2, 3, 4, 5)
POINTS_BEHIND_MOST = 1
SPEEDUPS_LEAST = {"allreduce": 2.5, "periodic": 1.5}
CPU_SHARE_MOST = 0.5
RECORD_STEPS = 8

TUNING_SEED = 9
TUNING_RECORD_STEPS = 16
TUNING_GRID = [
    Schedule(rate, steps) for steps in (192, 256, 320) for rate in (0.1, 0.14, 0.2, 0.28)
]
# A schedule that only just ends at the target would miss it with other seeds.
TUNING_END_PERCENT = TARGET_PERCENT + 0.3
# What the suite `tuning` chose. They count steps, so they hold for any STEP_MS. The server makes
# all-reduce's updates, and so has its schedule.
SCHEDULES = {
    "allreduce": Schedule(0.2, 256),
    "periodic": Schedule(0.2, 192),
    "ready": Schedule(0.14, 320),
    "grid": Schedule(0.2, 320),
    "random": Schedule(0.2, 320),
}


def accuracy(runner: Runner) -> Iterator[Row]:
    """Points behind all-reduce after five epochs, as means of five seeds; on this host"""
    means = {}
    for method in ("allreduce", *MODES):
        percents = [run.percent for run in runner.run_all([Trial(method, seed) for seed in SEEDS])]
        means[method] = mean(percents)
        details = f"{means[method]:.2f}% from " + " ".join(f"{each:.2f}" for each in percents)
        most = POINTS_BEHIND_MOST if method in MODES else None
        behind = means["allreduce"] - means[method]
        yield Row(method, details, behind, most=most, figures={"percents": percents})


def lab_runs(runner: Runner, method: str, slowdown: int) -> list[Run]:
    """What is judged has all seeds, and the rest the first."""
    seeds = SEEDS if slowdown > 1 and method in ("ready", *SPEEDUPS_LEAST) else SEEDS[:1]
    schedule = SCHEDULES["allreduce" if method == "server" else method]
    trials = [Trial(method, seed, schedule, RECORD_STEPS, slowdown, in_lab=True) for seed in seeds]
    return runner.run_all(trials)


def megabytes(runs: list[Run]) -> tuple[float, float]:
    """On the busiest link in one direction: for a step of rank 0, and until the target."""
    a_step = median(run.busiest_bytes / run.steps / 1e6 for run in runs)
    return a_step, a_step * median(run.target_steps for run in runs)


def speedup(runner: Runner, method: str) -> Row:
    ready_s = median(run.target_s for run in lab_runs(runner, "ready", SLOWDOWN))
    # A baseline that ends short of the target is taken to have reached it then.
    ends = [run.at_target or run.curve[-1] for run in lab_runs(runner, method, SLOWDOWN)]
    other_s = median(end.time_s for end in ends)
    padded_s = median(end.step for end in ends) * SLOWDOWN * STEP_MS / 1e3
    return Row(
        f"ready, times as soon as {method}",
        f"{ready_s:.1f} s and {other_s:.1f} s, as medians of five seeds",
        other_s / ready_s,
        least=SPEEDUPS_LEAST[method],
        figures={"with_free_communication": padded_s / ready_s},
    )


def share_of_machine(most_cores: float) -> Row:
    """Learners that need much of it do not act like separate hosts."""
    cores = len(os.sched_getaffinity(0))
    details = f"{most_cores:.2f} of {cores} cores, in the busiest run"
    name = "the learners' share of the machine"
    return Row(name, details, most_cores / cores, most=CPU_SHARE_MOST)


def race(runner: Runner) -> Iterator[Row]:
    """All methods on emulated links; steps are rank 0's, and bytes those of the busiest link"""
    print(f"{'':22}{'ms a step':>10}{'MB a step':>11}{'MB to target':>14}   seconds to target")
    everything = []
    for slowdown in (1, SLOWDOWN):
        for method in METHODS:
            runs = lab_runs(runner, method, slowdown)
            step_mb, target_mb = megabytes(runs)
            print(
                f"{'one slow' if slowdown > 1 else 'all alike':11}{method:11}"
                f"{median(run.step_ms for run in runs):10.1f}{step_mb:11.2f}{target_mb:14.0f}   "
                + " ".join(f"{run.target_s:.1f}" for run in runs),
                flush=True,
            )
            everything += runs
    yield from (speedup(runner, method) for method in SPEEDUPS_LEAST)
    yield share_of_machine(max(run.cores for run in everything))


def tuning_cost(run: Run) -> tuple[float, float]:
    is_safe = run.percent >= TUNING_END_PERCENT
    return run.target_steps if is_safe else math.inf, -run.percent


def tuning(runner: Runner) -> Iterator[Row]:
    """Steps to the target, and the accuracy at the end, for each schedule; on this host"""
    for method, kept in SCHEDULES.items():
        # Only in `ready` does the learners' pace change what they compute.
        slowdown = SLOWDOWN if method == "ready" else 0
        trials = [
            Trial(method, TUNING_SEED, each, TUNING_RECORD_STEPS, slowdown) for each in TUNING_GRID
        ]
        runs = dict(zip(TUNING_GRID, runner.run_all(trials)))
        best = min(runs, key=lambda each: tuning_cost(runs[each]))
        for schedule, run in runs.items():
            steps = run.at_target.step if run.at_target else "never"
            marks = "  best" * (schedule == best) + "  in use" * (schedule == kept)
            print(
                f"{method:11}{schedule.rate:5} over {schedule.steps} steps{steps:>8}"
                f"{run.percent:8.2f}%{marks}",
                flush=True,
            )
    yield from ()


SUITES = {suite.__name__: suite for suite in (accuracy, race, tuning)}


def main() -> int:
    parser = cli.make_parser(__doc__)
    add = parser.add_argument
    some = f"some of {', '.join(SUITES)}; by default all but tuning"
    add("--only", type=cli.list_of(list(SUITES)), default="accuracy,race", help=some)
    add("--data", type=Path, default=DATA, metavar="DIR", help="with the four MNIST files")
    add("--parallel", type=cli.at_least(1), default=1, metavar="N", help="runs outside the lab")
    arguments = parser.parse_args()
    programs = arguments.build.resolve() / "bin"
    if not (programs / "train").exists():
        parser.error(f"{arguments.build} has no trainer; configure with -DPLAIT_EXAMPLES=ON")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")

    print(f"The target is {TARGET_PERCENT}%. The lab is {FABRIC}, with steps of {STEP_MS} ms.")
    chosen = {f"wildfire_{name}": SUITES[name] for name in arguments.only}
    with tempfile.TemporaryDirectory() as folder:
        unpack(arguments.data, Path(folder))
        trainer = Trainer(programs, Path(folder), arguments.parallel)
        build = arguments.build if cli.has_defaults(parser, arguments, "only") else None
        return suites.run(chosen, lambda data: Runner(data, trainer), build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
