"""Runs examples/pytorch/wildfire.py in the lab with one slow learner, and judges its times.

The exit status is 1 if a target is missed, or if the ranks needed so much of the machine that they
did not act like separate hosts.
"""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import cli
import jobs
import suites
from rows import Row
from wildfire_trainer import share_of_machine

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "pytorch" / "wildfire.py"
FABRIC = "rails:8@1Gbit"
RATES = ("0.05", "0.07", "0.1", "0.14", "0.2")
SEEDS = 5
TUNING_SEED = 0
# How many times as soon as each baseline `ready` must reach the accuracy.
SPEEDUPS_LEAST = {"ddp": 2.5, "periodic": 1.5}
METHODS = ("ready", *SPEEDUPS_LEAST)
TIMEOUT_S = 3600

# As the example gives it in JSON.
Run = dict[str, Any]


class Bench(NamedTuple):
    program: Path
    data: suites.Data


def measure(program: Path) -> list[Run]:
    """In one job, as importing torch on every host takes longer than a run."""
    words = [str(program), "lab", "--quiet", "--no-prefix", FABRIC, "--"]
    words += ["env", "OMP_NUM_THREADS=1", sys.executable, str(EXAMPLE), "--json"]
    words += ["--methods", *METHODS, "--seeds", str(SEEDS), "--rates", *RATES]
    lines = jobs.execute(words, TIMEOUT_S).out.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def runs_of(method: str, runs: list[Run], is_tuning: bool = False) -> list[Run]:
    own = [r for r in runs if r["method"] == method and (r["seed"] == TUNING_SEED) == is_tuning]
    if len(own) != (len(RATES) if is_tuning else SEEDS):
        raise jobs.JobError(f"the example did not report all runs of {method}")
    return own


def times_s(runs: list[Run]) -> list[float]:
    return [run["seconds"] or math.inf for run in runs]


def speedup(method: str, runs: list[Run]) -> Row:
    ready_s, other_s = (median(times_s(runs_of(name, runs))) for name in ("ready", method))
    # A baseline that never got there was badly tuned or cut short, which proves nothing.
    ratio = other_s / ready_s if math.isfinite(other_s) else 0
    details = f"{ready_s:.2f} s and {other_s:.2f} s, as medians of five seeds"
    return Row(f"ready, times as soon as {method}", details, ratio, least=SPEEDUPS_LEAST[method])


def show(method: str, runs: list[Run]) -> None:
    tuning, judged = runs_of(method, runs, is_tuning=True), runs_of(method, runs)
    steps, step_ms = (median(run[key] for run in judged) for key in ("steps", "step_ms"))
    print(f"{method}: rank 0 took {steps} steps of {step_ms:.1f} ms")
    print("  tuning, at the rates", *RATES, "took", *(f"{s:.2f}" for s in times_s(tuning)))
    print("  seeds, at the rate", judged[0]["rate"], "took", *(f"{s:.2f}" for s in times_s(judged)))


def race(bench: Bench) -> Iterator[Row]:
    """Seconds to 85% through PyTorch, with one slow learner, on emulated links; takes 15 minutes"""
    runs = bench.data["runs"] = measure(bench.program)
    for method in METHODS:
        show(method, runs)
    yield from (speedup(method, runs) for method in SPEEDUPS_LEAST)
    yield share_of_machine(max(run["cores"] for run in runs))


def main() -> int:
    parser = cli.make_parser(__doc__)
    build = parser.parse_args().build
    program = build.resolve() / "bin" / "plait"
    if not program.exists():
        parser.error(f"{program} does not exist; run make")
    return suites.run({"wildfire_torch": race}, lambda data: Bench(program, data), build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
