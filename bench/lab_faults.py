"""Times all-reduces in the lab while links and ranks fail."""

from __future__ import annotations

import functools
import json
import math
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jobs
from jobs import JobError
from lab import Lab, Trial
from lab_timeline import Timeline, endure, named_ranks
from rows import Row
from targets import MIB

RAILS = "rails:9@200Mbit,200Mbit"
BCUBE = "bcube:3x3@200Mbit"
RANKS = 9
# Small calls resolve a stall to 40 ms, and large ones reach the links' rate.
SMALL, LARGE = MIB, 16 * MIB

# The targets.
SHARE = 0.85
CARRIER_STALL_S, SILENCE_STALL_S = 0.5, 2
SETTLE_S, RETURN_S = 3, 10
NAMING_S, RESUMING_S = 1, 2

# Long enough for the start and the first calls; for three large calls on any fabric here.
LEAD_S, WINDOW_S = 3, 3
PEER_TIMEOUT_S = 3
FLAP_S = 0.5
SLOW_BPS = 50_000_000
# Each leaves the hosts that remain connected.
FAILURES = {
    "links": ("cut", ("h0/eth0", "h4/eth1", "h8/eth0", "h2/eth1")),
    "hosts": ("kill", ("h0", "h4", "h8", "h1")),
}


@dataclass(frozen=True)
class Outage:
    fabric: str
    action: str  # as --at has it
    stall_s: float | None  # the target; None if no stall is measured
    lasts_s: float = SETTLE_S + WINDOW_S
    flaps: bool = False

    @property
    def part(self) -> str:
        return self.action.split(":")[1]

    @property
    def name(self) -> str:
        return f"{self.fabric.split('@')[0]} {self.action}{', flapping' if self.flaps else ''}"

    def run(self, lab: Lab, size: int, lasts_s: float, after_s: float) -> Timeline:
        turns = 2 * round(lasts_s / FLAP_S / 2) if self.flaps else 2
        actions = (self.action, f"restore:{self.part}")
        events = [(LEAD_S + lasts_s * i / (turns - 1), actions[i % 2]) for i in range(turns)]
        return endure(lab, self.fabric, size, events[-1][0] + after_s, events).require_no_errors()


OUTAGES = (
    Outage(RAILS, "cut:h0/eth1", CARRIER_STALL_S),
    Outage(RAILS, "silence:h4/eth0", SILENCE_STALL_S),
    Outage(BCUBE, "cut:h0/eth1", CARRIER_STALL_S),
    Outage(BCUBE, "silence:h4/eth0", SILENCE_STALL_S),
    Outage(RAILS, "silence:h4/eth0:in", SILENCE_STALL_S),
    Outage(BCUBE, "cut:sw0_1", CARRIER_STALL_S),
    Outage(BCUBE, "cut:h4/eth0", CARRIER_STALL_S, flaps=True),
    Outage(RAILS, f"slow:h4/eth0:{SLOW_BPS // 10**6}Mbit", None, lasts_s=9),
    Outage(BCUBE, "silence:h2/eth1", None, lasts_s=2),
)


def optimum_s(lab: Lab, fabric: str, *failed: str) -> float:
    trial = Trial(" ".join([fabric, *(f"--fail {part}" for part in failed)]), size=LARGE)
    return float(lab.ask("plan", trial)["bound_seconds"])


def slowed_optimum_s(lab: Lab, fabric: str, nic: str) -> float:
    """No generator has one slow link, so this writes the fabric out."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fabric.json")
        jobs.execute([*lab.command(fabric, "--report", str(path)), "true"], lab.timeout_s)
        links = json.loads(path.read_text())["links"]
        ends = sorted({end for link in links for end in link["ends"]})
        hosts: dict[str, dict[str, str]] = {}
        for host, name in (end.split("/") for end in ends if "/" in end):
            hosts.setdefault(host, {})[name] = ""
        rates = [SLOW_BPS if nic in link["ends"] else link["rate_bps"] for link in links]
        written = {
            "version": 1,
            "hosts": hosts,
            "switches": [end for end in ends if "/" not in end],
            "links": [
                {"between": link["ends"], "rate": f"{rate / 1e6:g}Mbit"}
                for link, rate in zip(links, rates)
            ],
        }
        path.write_text(json.dumps(written))
        return optimum_s(lab, str(path))


def settling(run: Timeline, since: float, until: float, best_s: float) -> str:
    after_s = run.settled_s(since, until, best_s / SHARE)
    return (
        f"all calls good from {after_s:.1f} s" if after_s < math.inf else "the last call not good"
    )


def rate_rows(lab: Lab, outage: Outage) -> Iterator[Row]:
    run = outage.run(lab, LARGE, outage.lasts_s, RETURN_S + WINDOW_S / 2)
    fault, repair = run.events[0], run.events[-1]
    slows = outage.action.startswith("slow")

    if outage.lasts_s > SETTLE_S:
        best_s = (slowed_optimum_s if slows else optimum_s)(lab, outage.fabric, outage.part)
        own_s = run.mean_s(fault + SETTLE_S, repair)
        details = f"bound {best_s:.3f}, plait {own_s:.3f}; {settling(run, fault, repair, best_s)}"
        yield Row(outage.name, details, best_s / own_s, None if slows else SHARE)

    best_s, own_s = optimum_s(lab, outage.fabric), run.mean_s(repair + RETURN_S)
    details = f"before {run.mean_s(0, fault):.3f}, plait {own_s:.3f}; "
    details += settling(run, repair, math.inf, best_s)
    name = (
        f"{'' if outage.lasts_s > SETTLE_S else outage.name}  restored after {outage.lasts_s:g} s"
    )
    # A link that has flapped is held off on purpose.
    yield Row(name, details, best_s / own_s, None if outage.flaps else SHARE)


def stalls(lab: Lab) -> Iterator[Row]:
    """A link fails amid calls of 1 MiB: the longest that a rank then ends no call, in seconds"""
    for outage in OUTAGES:
        if outage.stall_s:
            run = outage.run(lab, SMALL, SILENCE_STALL_S + 0.5, 0.5)
            fault, repair = run.events[0], run.events[-1]
            details = f"a call took {run.mean_s(0, fault):.3f} before"
            yield Row(outage.name, details, run.stall_s(fault, repair), most=outage.stall_s)
    run = endure(lab, BCUBE, SMALL, LEAD_S + 1, [(LEAD_S, "reset:h4")]).require_no_errors()
    yield Row("bcube:3x3 reset:h4", "", run.stall_s(run.events[0]), most=CARRIER_STALL_S)


def faults(lab: Lab) -> Iterator[Row]:
    """16 MiB from 3 s after a fault, and from 10 s after its repair: the bound over plait's time"""
    for outage in OUTAGES:
        yield from rate_rows(lab, outage)


def long_outage(lab: Lab) -> Iterator[Row]:
    """The same for a link that is silent for two minutes"""
    yield from rate_rows(lab, Outage(BCUBE, "silence:h4/eth0", None, lasts_s=120))


def loss_rows(run: Timeline, name: str, lost: set[int], naming_s: float | None) -> Iterator[Row]:
    (fault,) = run.events
    survivors = sorted(set(range(RANKS)) - lost)
    errors = [run.first("error", rank, fault) for rank in survivors]
    for error in errors:
        if not named_ranks(error["text"]) & lost:
            raise JobError(f"after {name}, an error names no failed rank: {error}")
    first, last = (pick(error["clock"] for error in errors) for pick in (min, max))
    details = f"named by all; by the first after {first - fault:.3f}"
    yield Row(name, details, last - fault, most=naming_s)

    again = max(run.first("call", rank, fault, ranks=len(survivors))["clock"] for rank in survivors)
    yield Row("", f"then until all {len(survivors)} end a call", again - last, most=RESUMING_S)


def deaths(lab: Lab) -> Iterator[Row]:
    """Ranks of the BCube fail amid calls of 1 MiB, with PLAIT_PEER_TIMEOUT=3s: seconds"""
    silent_s = PEER_TIMEOUT_S + NAMING_S
    for action, lost, naming_s, mode in (
        ("kill:4", {4}, NAMING_S, []),
        ("kill:0", {0}, NAMING_S, []),
        ("kill:0", {0}, NAMING_S, ["PLAIT_ELASTIC=1"]),
        ("freeze:4", {4}, silent_s, []),
        ("crash:h0", {0}, silent_s, ["PLAIT_ELASTIC=1"]),
        ("partition:h0,h1,h2", {0, 1, 2}, silent_s, []),
    ):
        settings = [f"PLAIT_PEER_TIMEOUT={PEER_TIMEOUT_S}s", *mode]
        seconds = LEAD_S + naming_s + RESUMING_S
        run = endure(lab, BCUBE, SMALL, seconds, [(LEAD_S, action)], settings)
        yield from loss_rows(run, " ".join([action, *mode]), lost, naming_s)
        if action.startswith("partition"):
            (fault,) = run.events
            told = (run.first("error", r, fault, status="PLAIT_ERROR_NO_QUORUM") for r in lost)
            last = max(error["clock"] for error in told)
            yield Row("", "until the other side is told that it has no quorum", last - fault)


@functools.cache
def decline(lab: Lab, kind: str) -> list[tuple[float, float]]:
    """The bound and plait's time with none of FAILURES, and after each, in one run."""
    action, parts = FAILURES[kind]
    period_s = SETTLE_S + WINDOW_S
    whats = [part.removeprefix("h") if action == "kill" else part for part in parts]
    events = [(LEAD_S + i * period_s, f"{action}:{what}") for i, what in enumerate(whats)]
    run = endure(lab, BCUBE, LARGE, events[-1][0] + period_s - 1, events)
    if action == "cut":
        run.require_no_errors()
    starts, ends = [0, *(at + SETTLE_S for at in run.events)], [*run.events, math.inf]
    return [
        (optimum_s(lab, BCUBE, *parts[:count]), run.mean_s(starts[count], ends[count]))
        for count in range(len(parts) + 1)
    ]


def failures(lab: Lab) -> Iterator[Row]:
    """Links or hosts of a running BCube fail one by one, at 16 MiB: the bound over plait's time"""
    for kind, (_, parts) in FAILURES.items():
        for count, (best_s, own_s) in enumerate(decline(lab, kind)):
            name = f"{count} {kind} failed {' '.join(parts[:count])}"
            yield Row(name, f"bound {best_s:.3f}, plait {own_s:.3f}", best_s / own_s, SHARE)


def plot_failures(lab: Lab, path: Path) -> None:
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 2, figsize=(6.4, 3.6), layout="constrained", sharey=True)
    for axes, kind in zip(panels, FAILURES):
        best, own = ([8e-6 * LARGE / s for s in each] for each in zip(*decline(lab, kind)))
        axes.plot(best, color="gray", label="optimum for what is left")
        axes.plot(own, "o", label="plait, on emulated links")
        axes.set(xlabel=f"failed {kind}", xticks=range(len(own)))
    panels[0].set(ylabel="message size over time, Mbit/s", ylim=(0, None))
    panels[0].legend(frameon=False, loc="lower left")
    figure.suptitle("All-reduce of 16 MiB on a 3 by 3 BCube, as it fails under a running job")
    with pyplot.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plait"}):
        figure.savefig(path, metadata={"Date": None})


def steady(lab: Lab, fabric: str, elastic: bool) -> tuple[float, float]:
    """With no fault: the median time of about five calls, and the largest rank's peak MiB."""
    seconds = 4.5 * optimum_s(lab, fabric)
    run = endure(lab, fabric, LARGE, seconds, settings=[f"PLAIT_ELASTIC={elastic:d}"])
    steps = run.require_no_errors().between(0)
    return statistics.median(step.seconds for step in steps), run.resident_bytes / MIB
