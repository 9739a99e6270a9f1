"""Times all-reduces in the lab while links and ranks fail."""

from __future__ import annotations

import dataclasses
import json
import math
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jobs import JobError
from lab import BCUBE, REGULAR, TWO_RAILS, Lab, Trial
from lab_timeline import Timeline, endure, named_ranks
from rows import Row
from targets import MIB

RANKS = 9
# Small calls resolve a stall to 40 ms, and large ones reach the links' rate.
SMALL, LARGE = MIB, 16 * MIB

# The targets.
SHARE = 0.85
CARRIER_STALL_S, SILENCE_STALL_S = 0.5, 2
SETTLE_S, RETURN_S = 3, 10
NAMING_S, RESUMING_S = 1, 2
ELASTIC_COST = 1.1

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

    def figures(self, run: Timeline, **more: object) -> dict[str, object]:
        return {**dataclasses.asdict(self), **more, **run.outline()}

    def run(self, lab: Lab, size: int, lasts_s: float, after_s: float) -> Timeline:
        turns = 2 * round(lasts_s / FLAP_S / 2) if self.flaps else 2
        actions = (self.action, f"restore:{self.part}")
        events = [(LEAD_S + lasts_s * i / (turns - 1), actions[i % 2]) for i in range(turns)]
        return endure(lab, self.fabric, size, events[-1][0] + after_s, events).require_no_errors()


OUTAGES = (
    Outage(TWO_RAILS, "cut:h0/eth1", CARRIER_STALL_S),
    Outage(TWO_RAILS, "silence:h4/eth0", SILENCE_STALL_S),
    Outage(BCUBE, "cut:h0/eth1", CARRIER_STALL_S),
    Outage(BCUBE, "silence:h4/eth0", SILENCE_STALL_S),
    Outage(TWO_RAILS, "silence:h4/eth0:in", SILENCE_STALL_S),
    Outage(BCUBE, "cut:sw0_1", CARRIER_STALL_S),
    Outage(BCUBE, "cut:h4/eth0", CARRIER_STALL_S, flaps=True),
    Outage(TWO_RAILS, f"slow:h4/eth0:{SLOW_BPS // 10**6}Mbit", None, lasts_s=9),
    Outage(BCUBE, "silence:h2/eth1", None, lasts_s=2),
)


def optimum_s(lab: Lab, fabric: str, *failed: str) -> float:
    trial = Trial(" ".join([fabric, *(f"--fail {part}" for part in failed)]), size=LARGE)
    return float(lab.ask("plan", trial)["bound_seconds"])


def slowed_optimum_s(lab: Lab, fabric: str, nic: str) -> float:
    """No generator has one slow link, so this writes the fabric out."""
    links = lab.links(fabric)
    ends = sorted({end for link in links for end in link["ends"]})
    hosts: dict[str, dict[str, str]] = {}
    for host, name in (end.split("/") for end in ends if "/" in end):
        hosts.setdefault(host, {})[name] = ""
    rates = [SLOW_BPS if nic in link["ends"] else link["fabric_bps"] for link in links]
    written = {
        "version": 1,
        "hosts": hosts,
        "switches": [end for end in ends if "/" not in end],
        "links": [
            {"between": link["ends"], "rate": f"{rate / 1e6:g}Mbit"}
            for link, rate in zip(links, rates)
        ],
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fabric.json")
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
        times_s = [step.seconds for step in run.steps if fault < step.end <= repair]
        figures = outage.figures(run, when="during", bound_s=best_s, times_s=times_s)
        yield Row(outage.name, details, best_s / own_s, None if slows else SHARE, figures=figures)

    best_s, own_s = optimum_s(lab, outage.fabric), run.mean_s(repair + RETURN_S)
    details = f"before {run.mean_s(0, fault):.3f}, plait {own_s:.3f}; "
    details += settling(run, repair, math.inf, best_s)
    name = f"{outage.name}, restored after {outage.lasts_s:g} s"
    figures = outage.figures(run, when="after", bound_s=best_s)
    # A link that has flapped is held off on purpose.
    yield Row(name, details, best_s / own_s, None if outage.flaps else SHARE, figures=figures)


def stall_row(outage: Outage, run: Timeline, until: float) -> Row:
    fault = run.events[0]
    usual_s, stall_s = run.mean_s(0, fault), run.stall_s(fault, until)
    details, figures = f"a call took {usual_s:.3f} before", outage.figures(run, usual_s=usual_s)
    return Row(outage.name, details, stall_s, most=outage.stall_s, figures=figures)


def stalls(lab: Lab) -> Iterator[Row]:
    """A link fails amid calls of 1 MiB: the longest that a rank then ends no call, in seconds"""
    for outage in OUTAGES:
        if outage.stall_s:
            run = outage.run(lab, SMALL, SILENCE_STALL_S + 0.5, 0.5)
            yield stall_row(outage, run, run.events[-1])
    reset = Outage(BCUBE, "reset:h4", CARRIER_STALL_S, lasts_s=0)
    run = endure(lab, reset.fabric, SMALL, LEAD_S + 1, [(LEAD_S, reset.action)])
    yield stall_row(reset, run.require_no_errors(), math.inf)


def faults(lab: Lab) -> Iterator[Row]:
    """16 MiB from 3 s after a fault, and from 10 s after its repair: the bound over plait's time"""
    for outage in OUTAGES:
        yield from rate_rows(lab, outage)


def long_outage(lab: Lab) -> Iterator[Row]:
    """The same for a link that is silent for two minutes"""
    yield from rate_rows(lab, Outage(BCUBE, "silence:h4/eth0", None, lasts_s=120))


def loss_rows(run: Timeline, name: str, lost: set[int], naming_s: float) -> Iterator[Row]:
    (fault,) = run.events
    survivors = sorted(set(range(RANKS)) - lost)
    errors = [run.first("error", rank, fault) for rank in survivors]
    for error in errors:
        if not named_ranks(error["text"]) & lost:
            raise JobError(f"after {name}, an error names no failed rank: {error}")
    first, last = (pick(error["clock"] for error in errors) for pick in (min, max))
    details = f"named by all; by the first after {first - fault:.3f}"
    figures = dict(fault=name, until="named", errors=errors, **run.outline())
    yield Row(name, details, last - fault, most=naming_s, figures=figures)

    again = max(run.first("call", rank, fault, ranks=len(survivors))["clock"] for rank in survivors)
    details, figures = f"then until all {len(survivors)} end a call", dict(fault=name, until="call")
    yield Row(name, details, again - last, most=RESUMING_S, figures=figures)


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
            details = "until the other side is told that it has no quorum"
            yield Row(action, details, last - fault, figures=dict(fault=action, until="no quorum"))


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
            details = f"bound {best_s:.3f}, plait {own_s:.3f}"
            figures = dict(kind=kind, count=count, bytes=LARGE, bound_s=best_s, plait_s=own_s)
            yield Row(name, details, best_s / own_s, SHARE, figures=figures)


def steady(lab: Lab, fabric: str, elastic: bool) -> tuple[float, float]:
    """With no fault: the median time of about five calls, and the largest rank's peak MiB."""
    seconds = 4.5 * optimum_s(lab, fabric)
    run = endure(lab, fabric, LARGE, seconds, settings=[f"PLAIT_ELASTIC={elastic:d}"])
    steps = run.require_no_errors().between(0)
    return statistics.median(step.seconds for step in steps), run.resident_bytes / MIB


def elastic(lab: Lab) -> Iterator[Row]:
    """16 MiB in place: the time with PLAIT_ELASTIC=1 over that without"""
    for fabric in REGULAR:
        plain_s, plain_mib = steady(lab, fabric, elastic=False)
        own_s, own_mib = steady(lab, fabric, elastic=True)
        details = f"{own_s:.3f} against {plain_s:.3f}; "
        details += f"a rank's peak memory {own_mib:.1f} MiB against {plain_mib:.1f}"
        figures = dict(plain_s=plain_s, plain_mib=plain_mib, elastic_s=own_s, elastic_mib=own_mib)
        yield Row(fabric, details, own_s / plain_s, most=ELASTIC_COST, figures=figures)
