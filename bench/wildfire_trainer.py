#!/usr/bin/env python3
"""Compares Wildfire with all-reduce, local SGD and a parameter server, on Fashion-MNIST.

The exit status is 1 if a target is missed or a run fails.
"""

from __future__ import annotations

import argparse
import math
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import cli
import jobs
import wildfire_plots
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
    Trial,
    unpack,
)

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
# What the suite `tuning` chose. The server makes all-reduce's updates, and so has its schedule.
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
        yield Row(method, details, max(0, means["allreduce"] - means[method]), most=most)


def lab_runs(runner: Runner, method: str, slowdown: int) -> list[Run]:
    """What is judged has all seeds, and the rest the first."""
    seeds = SEEDS if slowdown > 1 and method in ("ready", *SPEEDUPS_LEAST) else SEEDS[:1]
    schedule = SCHEDULES["allreduce" if method == "server" else method]
    trials = [Trial(method, seed, schedule, RECORD_STEPS, slowdown, in_lab=True) for seed in seeds]
    return runner.run_all(trials)


def straggler(runner: Runner) -> Iterator[Row]:
    """How many times as soon `ready` reaches the target with a slow learner; on emulated links"""
    runs = {method: lab_runs(runner, method, SLOWDOWN) for method in ("ready", *SPEEDUPS_LEAST)}
    ready_s = median(run.target_s for run in runs["ready"])
    for method, least in SPEEDUPS_LEAST.items():
        # A baseline that ends short of the target is taken to have reached it then.
        other_s = median(min(run.target_s, run.curve[-1].time_s) for run in runs[method])
        details = f"{ready_s:.1f} s and {other_s:.1f} s, as medians of five seeds"
        yield Row(f"ready against {method}", details, other_s / ready_s, least=least)
    yield cpu_row([run for each in runs.values() for run in each])


def cpu_row(runs: list[Run]) -> Row:
    most, cores = max(run.cores for run in runs), len(os.sched_getaffinity(0))
    details = f"{most:.2f} of {cores} cores, in the busiest run"
    return Row("the learners' share of the machine", details, most / cores, most=CPU_SHARE_MOST)


def curves(runner: Runner) -> Iterator[Row]:
    """All methods, without and with the slow learner; on emulated links"""
    print(f"{'':22}{'ms a step':>10}{'MB a step':>11}{'MB to target':>14}   seconds to target")
    everything = []
    for slowdown in (1, SLOWDOWN):
        for method in METHODS:
            runs = lab_runs(runner, method, slowdown)
            step_ms = median(1e3 * run.curve[-1].time_s / run.curve[-1].step for run in runs)
            step_mb = median(run.busiest_bytes / run.steps / 1e6 for run in runs)
            steps = median(run.at_target.step if run.at_target else math.inf for run in runs)
            print(
                f"{'one slow' if slowdown > 1 else 'all alike':11}{method:11}{step_ms:10.1f}"
                f"{step_mb:11.2f}{step_mb * steps:14.0f}   "
                + " ".join(f"{run.target_s:.1f}" for run in runs),
                flush=True,
            )
            everything += runs
    print("Steps are rank 0's, and bytes are those of the busiest link in one direction.")
    yield cpu_row(everything)


def tuning_cost(run: Run) -> tuple[float, float]:
    is_safe = run.percent >= TUNING_END_PERCENT
    return run.at_target.step if run.at_target and is_safe else math.inf, -run.percent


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


SUITES = {suite.__name__: suite for suite in (accuracy, straggler, curves, tuning)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, metavar="DIR", help="with plait and the trainer")
    add(
        "--only",
        type=cli.list_of(list(SUITES)),
        default=[name for name in SUITES if name != "tuning"],
        help=f"some of {', '.join(SUITES)}; by default all but tuning",
    )
    add("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), metavar="DIR")
    add("--plots", type=Path, metavar="DIR", help="draw the curves there; needs matplotlib")
    add("--keep", type=Path, metavar="DIR", help="keep the runs there, and repeat none it has")
    add("--parallel", type=cli.at_least(1), default=1, metavar="N", help="runs outside the lab")
    arguments = parser.parse_args()
    if not (arguments.build / "bin" / "train").exists():
        parser.error(f"{arguments.build} has no trainer; configure with -DPLAIT_EXAMPLES=ON")
    for folder in (arguments.data, arguments.plots, arguments.keep):
        if folder and not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    print(f"The target is {TARGET_PERCENT}%. The lab is {FABRIC}, with steps of {STEP_MS} ms.")
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        unpack(arguments.data, folder)
        programs = arguments.build.resolve() / "bin"
        runner = Runner(programs, folder, arguments.keep or folder, arguments.parallel)
        try:
            for suite in arguments.only:
                print(f"\n{SUITES[suite].__doc__}", flush=True)
                for row in SUITES[suite](runner):
                    print(row, flush=True)
                    rows.append(row)
            if arguments.plots:
                panels = {
                    slowdown: {method: lab_runs(runner, method, slowdown) for method in METHODS}
                    for slowdown in (1, SLOWDOWN)
                }
                wildfire_plots.draw_curves(panels, arguments.plots / "wildfire.svg")
        except jobs.JobError as error:
            sys.exit(f"a run failed: {error}")
    verdicts = [row.met for row in rows if row.judged]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
