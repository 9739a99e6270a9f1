"""Times plait on healthy fabrics, beside their bounds, its peers, baselines and simulator."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import lab_torch
from lab import BCUBE, IRREGULAR, ONE_RAIL, REGULAR, TORUS, UNEVEN_RAILS, Lab, Trial
from rows import Row
from targets import KIB

# These are timed on the halves of all-reduce too.
GRIDS = (BCUBE, TORUS)
HALVES = ("allgather", "reduce_scatter")
# Each with how many times as fast as Gloo's a step of DDP must be.
DDP = {UNEVEN_RAILS: 1.1, BCUBE: 1.6, ONE_RAIL: 0.95}
# Each with how many times as long as the split one it must take on TORUS.
TORUS_ALGORITHMS = {"sequential": 1.65, "pipelined": 1.05, "split": None}
# The rate along rows over that along columns: where it is measured, and where it is predicted.
TORUS_RATIOS = (1, 1.5, 2, 3, 4)
TORUS_CURVE = [1 + step / 20 for step in range(61)]
VGG19_BYTES = 575_000_000


def against_bound(lab: Lab, trial: Trial, least: float) -> Row:
    bound_s, own_s = lab.ask("plan", trial)["bound_seconds"], lab.plait_s(trial)
    together = ("allreduce", *(HALVES if trial.fabric in GRIDS else ()))
    openmpi_s = lab.openmpi_s(trial)
    gloo_s = lab_torch.gloo_s(lab, trial.fabric, together)[trial.collective]
    details = f"bound {bound_s:.3f}, plait {own_s:.3f}"
    for name, peer_s in (("Open MPI", openmpi_s), ("Gloo", gloo_s)):
        details += f", {name} {peer_s:.3f} ({bound_s / peer_s:.0%})"
    figures = dataclasses.asdict(trial)
    figures.update(bound_s=bound_s, plait_s=own_s, openmpi_s=openmpi_s, gloo_s=gloo_s)
    name = f"{trial.collective} {trial.fabric}"
    return Row(name, details, bound_s / own_s, least, figures=figures)


def regular(lab: Lab) -> Iterator[Row]:
    """16 MiB on regular fabrics: the bound over plait's time"""
    for fabric, least in REGULAR.items():
        yield against_bound(lab, Trial(fabric), least)
    for fabric in GRIDS:
        for collective in HALVES:
            yield against_bound(lab, Trial(fabric, collective), 0.85)


def irregular(lab: Lab) -> Iterator[Row]:
    """16 MiB on irregular fabrics: the bound over plait's time"""
    for fabric, least in IRREGULAR.items():
        yield against_bound(lab, Trial(fabric), least)


def bml(lab: Lab) -> Iterator[Row]:
    """BML's time over that of the best algorithm on hosts with one NIC"""
    for cube, flat, most in (
        (BCUBE, ONE_RAIL, 0.55),
        ("bcube:2x2x2@100Mbit", "rails:8@100Mbit", 0.38),
    ):
        times = {
            name: lab.plait_s(Trial(flat, algorithm=name))
            for name in ("ring", "halving", "sharded")
        }
        best = min(times, key=times.__getitem__)
        bound_s, own_s = lab.ask("plan", Trial(flat))["bound_seconds"], lab.plait_s(Trial(cube))
        name = f"{flat}, its bound over {best}"
        details = ", ".join(f"{each} {time_s:.3f}" for each, time_s in times.items())
        figures = dict(what="baseline", cube=cube, best=best, times_s=times, bound_s=bound_s)
        yield Row(name, details, bound_s / times[best], 0.95, figures=figures)
        name, figures = f"{cube} over that", dict(what="bml", cube=cube, plait_s=own_s)
        yield Row(name, f"bml {own_s:.3f}", own_s / times[best], most=most, figures=figures)


def torus_trial(ratio: float, algorithm: str) -> Trial:
    return Trial(f"torus:3x3@{100 * ratio:g}Mbit,100Mbit", algorithm=algorithm)


def torus(lab: Lab) -> Iterator[Row]:
    """The torus algorithms' times over the split one's"""
    for name, least in TORUS_ALGORITHMS.items():
        curve = [(at, lab.ask("plan", torus_trial(at, name))["seconds"]) for at in TORUS_CURVE]
        for ratio in TORUS_RATIOS:
            trial = torus_trial(ratio, name)
            own_s, split_s = lab.plait_s(trial), lab.plait_s(torus_trial(ratio, "split"))
            details = f"{own_s:.3f} (predicted {dict(curve)[ratio]:.3f}), split {split_s:.3f}"
            figures = dict(dataclasses.asdict(trial), rates=ratio, plait_s=own_s, predicted_s=curve)
            judged = least if trial.fabric == TORUS else None
            yield Row(f"{name} {trial.fabric}", details, own_s / split_s, judged, figures=figures)


def simulator(lab: Lab) -> Iterator[Row]:
    """The simulator's time, with the lab's token buckets and calls in a row, over the lab's"""
    for fabric in (*REGULAR, *IRREGULAR):
        for algorithm in ("", "ring", "server"):
            large = Trial(fabric, algorithm=algorithm)
            for trial, error in ((large, 0.1), (dataclasses.replace(large, size=256 * KIB), 0.25)):
                plain, lab_s = lab.ask("sim", trial), lab.plait_s(trial)
                shaped = lab.ask("sim", trial, "--shaped", "--calls", str(trial.calls_a_timing))
                name = f"{plain['algorithm']} {fabric}"
                details = f"{trial.size // KIB:5} KiB: lab {lab_s:.4f}; "
                details += f"one call on plain links {plain['seconds'] / lab_s:.2f}"
                figures = dict(dataclasses.asdict(trial), ran=plain["algorithm"], lab_s=lab_s)
                figures.update(plain_s=plain["seconds"], shaped_s=shaped["seconds"])
                yield Row(name, details, shaped["seconds"] / lab_s, 1 - error, 1 + error, figures)


def training(lab: Lab) -> Iterator[Row]:
    """Time on the BCube over time on one rail"""

    def compared(what: str, name: str, cube_s: float, flat_s: float) -> Row:
        figures = dict(what=what, cube_s=cube_s, flat_s=flat_s)
        return Row(name, f"{cube_s:.1f} against {flat_s:.1f}", cube_s / flat_s, figures=figures)

    fabrics = (BCUBE, ONE_RAIL)
    yield compared("epoch", "an epoch of the trainer", *map(lab.training_s, fabrics))
    trials = (Trial(fabric, size=VGG19_BYTES) for fabric in fabrics)
    yield compared("vgg19", "all-reduce of 575 MB", *map(lab.plait_s, trials))


def ddp(lab: Lab) -> Iterator[Row]:
    """A step of DDP with 16 MiB of gradients: Gloo's time, in its best layout, over plait's"""
    for fabric, least in DDP.items():
        own_s, gloo_s, untuned_s = steps = lab_torch.ddp_steps(lab, fabric)
        details = f"plait {own_s:.3f}, Gloo {gloo_s:.3f}, untuned Gloo {untuned_s:.3f}"
        details += f" ({untuned_s / own_s:.2f})"
        yield Row(fabric, details, gloo_s / own_s, least, figures=steps._asdict())
