"""Runs examples/pytorch/wildfire.py in the lab with one slow learner, and judges its times.

The exit status is 1 if a target is missed, or if the ranks needed so much of the machine that they
did not act like separate hosts.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import sys
from pathlib import Path
from typing import Any

import cli
import jobs

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "pytorch" / "wildfire.py"
FABRIC = "rails:8@1Gbit"
RATES = ("0.05", "0.07", "0.1", "0.14", "0.2")
SEEDS = 5
TUNING_SEED = 0
# How many times as soon as each baseline `ready` must reach the accuracy.
TARGETS = {"ddp": 2.5, "periodic": 1.5}
MOST_OF_MACHINE = 0.5
TIMEOUT_S = 3600

Run = dict[str, Any]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, default=Path("build/bench"), help="holds bin/plait (%(default)s)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write all runs to it")
    return parser.parse_args()


def measure(build: Path) -> list[Run]:
    """In one job, as importing torch on every host takes longer than a run."""
    words = [str(build / "bin" / "plait"), "lab", "--quiet", "--no-prefix", FABRIC, "--"]
    words += ["env", "OMP_NUM_THREADS=1", sys.executable, str(EXAMPLE), "--json"]
    words += ["--methods", "ready", *TARGETS, "--seeds", str(SEEDS), "--rates", *RATES]
    lines = jobs.execute(words, TIMEOUT_S).out.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def times_text(runs: list[Run]) -> str:
    return " ".join(f"{run['seconds']:.2f}" if run["seconds"] else "never" for run in runs)


def show(method: str, runs: list[Run]) -> float:
    """Returns the method's median time."""
    tuning = [run for run in runs if run["method"] == method and run["seed"] == TUNING_SEED]
    judged = [run for run in runs if run["method"] == method and run["seed"] != TUNING_SEED]
    if len(tuning) != len(RATES) or len(judged) != SEEDS:
        raise jobs.JobError(f"the example did not report all runs of {method}")

    median_s: float = statistics.median(run["seconds"] or math.inf for run in judged)
    steps = statistics.median(run["steps"] for run in judged)
    step_ms = statistics.median(run["step_ms"] for run in judged)
    print(f"{method}: {median_s:.2f} s; rank 0 took {steps} steps of {step_ms:.1f} ms")
    print(f"  tuning, at the rates {' '.join(RATES)}: {times_text(tuning)}")
    print(f"  seeds, at the rate {judged[0]['rate']}: {times_text(judged)}")
    return median_s


def verdict(text: str, is_met: bool) -> bool:
    print(f"{'met' if is_met else 'MISSED'}: {text}")
    return is_met


def judge(runs: list[Run]) -> bool:
    medians_s = {method: show(method, runs) for method in ("ready", *TARGETS)}
    verdicts = []
    for method, target in TARGETS.items():
        ratio = medians_s[method] / medians_s["ready"]
        text = f"ready is {ratio:.2f} times as soon as {method}; the target is {target}"
        # A baseline that never got there was badly tuned or cut short, which proves nothing.
        verdicts.append(verdict(text, target <= ratio < math.inf))

    cores, all_cores = max(run["cores"] for run in runs), len(os.sched_getaffinity(0))
    text = f"the busiest run took {cores:.2f} of {all_cores} cores; the limit is half"
    return verdict(text, cores < MOST_OF_MACHINE * all_cores) and all(verdicts)


def main() -> int:
    options = parse_options()
    cli.stop_on_signals()
    print(f"Seconds to 85% on emulated links, {FABRIC}. This takes 15 minutes.", flush=True)
    try:
        runs = measure(options.build)
        if options.json:
            options.json.write_text(json.dumps(runs, indent=1) + "\n")
        return 0 if judge(runs) else 1
    except (jobs.JobError, OSError) as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
