"""Runs the example trainer with eight learners, or reads its runs back from a record."""

from __future__ import annotations

import gzip
import json
import math
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jobs
import records

LEARNERS = 8
MODES = ("ready", "grid", "random")
METHODS = ("allreduce", "server", "periodic", *MODES)
TARGET_PERCENT = 85
# The gradients' all-reduce needs these links for 7 ms, which is modest beside a step. Shorter
# steps would keep more than half of two cores busy.
FABRIC = f"rails:{LEARNERS}@2Gbit"
STEP_MS = 60
SLOWDOWN = 4
PERIOD = 2
SUBSET = 4
# In `ready` the slow learner would go on by itself for long, so all stop by the clock too. This
# many times the padded steps leaves the others time for their rounds.
READY_TIME_FACTOR = 1.25
TIMEOUT_S = 600


class Schedule(NamedTuple):
    """The learning rate falls evenly from this to zero, over so many steps."""

    rate: float
    steps: int


class Point(NamedTuple):
    step: int
    time_s: float
    percent: float


@dataclass(frozen=True)
class Trial:
    method: str
    seed: int
    schedule: Schedule | None = None  # without one, all is as the trainer's defaults say
    record_steps: int = 0
    slowdown: int = 0  # 0 for no padding
    in_lab: bool = False

    @property
    def key(self) -> str:
        return " ".join([FABRIC if self.in_lab else "host", *self.options()])

    def options(self) -> list[str]:
        words = f"--sync {self.method} --seed {self.seed}"
        if self.slowdown:
            words += f" --step-ms {STEP_MS} --slowdown {self.slowdown}"
        if self.schedule:
            rate, steps = self.schedule
            words += f" --rate {rate} --steps {steps} --record {self.record_steps}"
            words += f" --period {PERIOD} --subset {SUBSET}"
            if self.method == "ready" and self.slowdown > 1:
                words += f" --seconds {READY_TIME_FACTOR * steps * STEP_MS / 1e3:g}"
        return words.split()


@dataclass(frozen=True)
class Run:
    curve: list[Point]  # of rank 0's own model
    percent: float  # of the one model at the end
    steps: int
    cpu_s: float  # of all ranks, while they trained
    busiest_bytes: int  # in one direction of one link

    @property
    def at_target(self) -> Point | None:
        return next((point for point in self.curve if point.percent >= TARGET_PERCENT), None)

    @property
    def target_s(self) -> float:
        return self.at_target.time_s if self.at_target else math.inf

    @property
    def target_steps(self) -> float:
        return self.at_target.step if self.at_target else math.inf

    @property
    def step_ms(self) -> float:
        return 1e3 * self.curve[-1].time_s / self.curve[-1].step

    @property
    def cores(self) -> float:
        return self.cpu_s / self.curve[-1].time_s


def read_run(output: str, links: list[dict[str, Any]]) -> Run:
    points = re.findall(r"snapshot at step (\d+), ([\d.]+) s: test accuracy ([\d.]+)%", output)
    end = re.search(r"after (\d+) steps: test accuracy ([\d.]+)%, [\d.]+ s \(([\d.]+) s", output)
    if not end:
        raise jobs.JobError(f"the trainer printed no result: {output[-500:]!r}")
    curve = [Point(int(step), float(time_s), float(percent)) for step, time_s, percent in points]
    busiest = max((max(link["bytes"]) for link in links), default=0)
    return Run(curve, float(end[2]), int(end[1]), float(end[3]), busiest)


def unpack(data: Path, folder: Path) -> None:
    """Otherwise every rank of every run would."""
    for file in data.glob("*ubyte*"):
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as source:
            (folder / file.name.removesuffix(".gz")).write_bytes(source.read())


@dataclass(frozen=True)
class Trainer:
    programs: Path
    data: Path
    parallel: int  # runs outside the lab

    def execute(self, trial: Trial) -> dict[str, Any]:
        with tempfile.NamedTemporaryFile("r") as report:
            lab = ["lab", "--quiet", "--report", report.name, FABRIC]
            launch = lab if trial.in_lab else ["run", "-n", str(LEARNERS)]
            words = [str(self.programs / "plait"), launch[0], "--no-prefix", *launch[1:], "--"]
            words += [str(self.programs / "train"), "--data", str(self.data), *trial.options()]
            output = jobs.execute(words, TIMEOUT_S).out
            links = json.loads(Path(report.name).read_text())["links"] if trial.in_lab else []
        return {"output": output, "links": links}


@dataclass(frozen=True)
class Runner:
    known: dict[str, Any]  # by a trial's key; this is what is recorded
    trainer: Trainer | None = None  # without it, only what is known can be had

    def run(self, trial: Trial) -> Run:
        if trial.key not in self.known:
            if not self.trainer:
                raise records.Missing(f"of the trainer on {trial.key}")
            self.known[trial.key] = self.trainer.execute(trial)
        return read_run(**self.known[trial.key])

    def run_all(self, trials: Sequence[Trial]) -> list[Run]:
        """Runs that keep time have the machine to themselves."""
        parallel = self.trainer.parallel if self.trainer else 1
        if parallel == 1 or any(trial.in_lab for trial in trials):
            return [self.run(trial) for trial in trials]
        pool = ThreadPoolExecutor(parallel)
        try:
            return list(pool.map(self.run, trials))
        finally:
            pool.shutdown(cancel_futures=True)
