"""Times Gloo's collectives, and steps of DistributedDataParallel, in the lab."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jobs
from jobs import JobError, Report
from lab import Lab, Trial
from layouts import Layout, Wiring

# Sums in another order differ in their last bits. Leaving out one rank's gradient in one step
# changes the weights a hundred times as much.
CHANGE_TOLERANCE = 1e-3


class Steps(NamedTuple):
    """Seconds a step."""

    plait_s: float
    gloo_s: float
    untuned_s: float


@functools.cache
def wiring(lab: Lab, fabric: str) -> Wiring:
    return Wiring(lab.links(fabric))


def run(
    lab: Lab, fabric: str, program: str, words: list[str], layouts: Sequence[Layout], count: int
) -> list[Report]:
    """With layouts, on Gloo with routes. Without, on plait with neither routes nor a setting."""
    start = [*lab.command(fabric, *(["--routes"] if layouts else [])), "env"]
    start += [*jobs.KEEP_FREED_MEMORY, *jobs.torch_program(program, "gloo" if layouts else "plait")]
    start += [word for layout in layouts for word in ("--layout", str(layout))]
    output = jobs.execute([*start, *words], lab.timeout_s)
    return jobs.parse_reports(output.out, len(wiring(lab, fabric).nics), count)


@functools.cache
def gloo_s(lab: Lab, fabric: str, collectives: tuple[str, ...]) -> dict[str, float]:
    """In its best layout. The collectives share a job, as starting it takes longer than one."""
    trial, links = Trial(fabric), wiring(lab, fabric)
    ranks = len(links.nics)
    allreduce_s = 2 * (ranks - 1) / ranks * 8 * trial.size / links.ring_bps
    words = [",".join(collectives), *trial.flags(allreduce_s)]
    reports = run(lab, fabric, "torch_bench.py", words, [links.tuned()], len(collectives))
    return {each["collective"]: jobs.torch_time_us(each["results"][-1]) / 1e6 for each in reports}


def check_alike(own: Sequence[float], other: Sequence[float]) -> None:
    """Takes how two backends changed the same weights."""
    limit = CHANGE_TOLERANCE * max(map(abs, other))
    if len(own) != len(other) or not all(abs(a - b) < limit for a, b in zip(own, other)):
        raise JobError("plait and Gloo trained the model to different weights, or not at all")


def ddp_steps(lab: Lab, fabric: str) -> Steps:
    links = wiring(lab, fabric)
    layouts = list(dict.fromkeys((links.tuned(), links.untuned())))
    (own,) = run(lab, fabric, "torch_ddp.py", [], [], 1)
    gloo = run(lab, fabric, "torch_ddp.py", [], layouts, len(layouts))
    for report in gloo:
        check_alike(own["change"], report["change"])
    return Steps(own["step_s"], min(report["step_s"] for report in gloo), gloo[-1]["step_s"])
