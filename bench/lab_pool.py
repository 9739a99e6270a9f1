"""Times all-reduces in the lab with aggregators: of one job, of three, and as daemons fail."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jobs
from jobs import JobError, Report
from lab import Lab, Trial
from lab_timeline import Timeline, endure
from rows import Row
from targets import KIB, MIB

STAR = "rails:8@200Mbit"
AGGREGATED_STAR = f"{STAR} --aggregators all --aggregator-memory 4M"
# The twelve hosts of leaf0 send 1.2 Gbit/s at most, which one uplink can carry.
LEAF_SPINE = "leafspine:2x2x12@100Mbit,2Gbit"
NEAREST = "leaf0"
JOBS = {"a": "h0,h1,h2,h3", "b": "h4,h5,h6,h7", "c": "h8,h9,h10,h11"}

# The targets.
SPEED_UP, GAIN, JAIN, SHARE_S = 1.5, 1.2, 0.95, 2
STATIC_PART = 0.25

# From 16 KiB to 2 MiB, in steps of 8%, so that six runs find the one that is wanted.
MEMORIES = [round(16 * 2 ** (step / 9)) * KIB for step in range(63)]
# Rates count from when the last job has had the time to get its share.
SETTLE_S, WINDOW_S = SHARE_S, 4


def aggregation(lab: Lab) -> Iterator[Row]:
    """16 MiB on one switch: the time without its aggregator of 4 MiB over the time with it"""
    trial = Trial(STAR)
    none_s, own_s = (
        lab.time(trial, [*lab.command(AGGREGATED_STAR, *options), lab.plait, "bench"])
        for options in (["--no-pool"], [])
    )
    bound_s = lab.ask("plan", trial)["bound_seconds"]
    details = f"pool {own_s:.3f}, none {none_s:.3f} ({bound_s / none_s:.0%} of its bound)"
    figures = dict(none_s=none_s, pool_s=own_s, bound_s=bound_s)
    yield Row(STAR, details, none_s / own_s, SPEED_UP, figures=figures)


@dataclass(frozen=True)
class Progress:
    """One job's calls, at its first rank."""

    run: Timeline
    size: int

    @property
    def began(self) -> float:
        """When the first of its ranks had made its group, and so asked the controller."""
        return min(float(line["clock"]) for line in self.run.lines["group"])

    def calls(self, since: float = 0, until: float = math.inf) -> list[Report]:
        own = (line for line in self.run.lines["call"] if line["rank"] == 0)
        return [line for line in own if since <= line["clock"] <= until]

    def measure(self, since: float, until: float) -> tuple[float, float]:
        """Its rate, and the part of its bytes that aggregators summed, over whole calls."""
        calls = self.calls(since, until)
        if len(calls) < 2:
            raise JobError(f"a job ended {len(calls)} calls in {until - since:.1f} s")
        first, last, done = calls[0], calls[-1], (len(calls) - 1) * self.size
        pooled = last["pool_bytes"] - first["pool_bytes"]
        return 8 * done / (last["clock"] - first["clock"]), pooled / done

    def reached(self, part: float, since: float = 0) -> float:
        """The end of its first call from then on, of which aggregators summed that part."""
        before = 0
        for line in self.calls():
            if line["start"] >= since and line["pool_bytes"] - before >= part * self.size:
                return float(line["clock"])
            before = line["pool_bytes"]
        return math.inf


def run_jobs(lab: Lab, options: Sequence[str], size: int, seconds: float) -> dict[str, Progress]:
    words = [lab.plait, "lab", "--quiet", "--aggregators", "all", *options]
    words += [f"--job={name}:{hosts}" for name, hosts in JOBS.items()]
    words += [LEAF_SPINE, "--", lab.plait, "bench", "endure", "--json", "--bytes", str(size)]
    out, err = jobs.execute([*words, "--time", f"{seconds:g}s"], seconds + lab.timeout_s)
    lines = [line.partition(" ") for line in out.splitlines()]
    found = {}
    for name in JOBS:
        own = "\n".join(text for prefix, _, text in lines if prefix.startswith(f"[{name}/"))
        found[name] = Progress(Timeline(jobs.Output(own, err)).require_no_errors(), size)
    return found


@dataclass(frozen=True)
class Outcome:
    """Of the jobs, while all of them ran."""

    rates_bps: tuple[float, ...]
    parts: tuple[float, ...]

    @classmethod
    def of(cls, runs: Sequence[Progress], until: float = math.inf) -> Outcome:
        since = max(each.began for each in runs) + SETTLE_S
        until = min(until, *(each.calls()[-1]["clock"] for each in runs))
        rates, parts = zip(*(each.measure(since, until) for each in runs))
        return cls(rates, parts)

    @property
    def total_bps(self) -> float:
        return sum(self.rates_bps)

    @property
    def part(self) -> float:
        return sum(rate * part for rate, part in zip(self.rates_bps, self.parts)) / self.total_bps

    @property
    def jain(self) -> float:
        return self.total_bps**2 / len(self.rates_bps) / sum(rate**2 for rate in self.rates_bps)

    def figures(self, what: str) -> dict[str, object]:
        return dict(dataclasses.asdict(self), what=what, part=self.part, jain=self.jain)

    def __str__(self) -> str:
        rates = " + ".join(f"{rate / 1e6:.1f}" for rate in self.rates_bps)
        return f"{rates} Mbit/s, {self.part:.1%} aggregated, Jain {self.jain:.3f}"


@functools.cache
def three_jobs(lab: Lab, *options: str) -> Outcome:
    return Outcome.of(list(run_jobs(lab, options, 4 * MIB, SETTLE_S + WINDOW_S).values()))


def shared(lab: Lab, rule: str, memory: int) -> Outcome:
    return three_jobs(lab, f"--sharing={rule}", f"--aggregator-memory={NEAREST}={memory}")


def scarce_memory(lab: Lab) -> int:
    """The largest of MEMORIES at which the static split aggregates no more than its part."""
    low, high = -1, len(MEMORIES)
    while high - low > 1:
        middle = (low + high) // 2
        if shared(lab, "static", MEMORIES[middle]).part <= STATIC_PART:
            low = middle
        else:
            high = middle
    if low < 0 or high == len(MEMORIES):
        raise JobError(f"the static split passes {STATIC_PART:.0%} outside the sizes tried")
    return MEMORIES[low]


def newcomer(lab: Lab, memory: int) -> Iterator[Row]:
    """Every aggregator is so small that two jobs fill the pool."""
    start_s = SETTLE_S + 2
    options = [f"--aggregator-memory={memory}", f"--at={start_s}s:start:c"]
    *old, new = run_jobs(lab, options, MIB, start_s + SETTLE_S + 3).values()
    (start,) = new.run.events
    before, after = Outcome.of(old, start), Outcome.of([*old, new])
    kept = statistics.mean(after.parts[:-1])
    if kept > 0.9 * before.part:
        raise JobError(f"the pool was not full: the old jobs went from {before} to {after}")

    name = f"a third job, all aggregators {memory // KIB} KiB"
    details = f"the others' aggregated part fell from {before.part:.0%} to {kept:.0%}"
    figures = dict(what="older jobs", memory=memory, before=before.part, after=kept)
    yield Row(name, details, kept / before.part, figures=figures)

    served = new.reached(0.9 * after.part)
    name = "seconds from its asking to its share"
    details = f"until a call has ended with it; {served - start:.2f} from the job's start"
    figures = dict(what="new job", from_start_s=served - start)
    yield Row(name, details, served - new.began, most=SHARE_S, figures=figures)
    yield Row("Jain's index then", str(after), after.jain, JAIN, figures=after.figures("all jobs"))


def sharing(lab: Lab) -> Iterator[Row]:
    """Three jobs crowd one leaf, with calls of 4 MiB: the pool's total rate over the others'"""
    memory = scarce_memory(lab)
    larger = MEMORIES[bisect.bisect_right(MEMORIES, memory)]
    static, own = shared(lab, "static", memory), shared(lab, "pool", memory)
    larger_part = shared(lab, "static", larger).part
    name = f"the static split's part of {memory // KIB} KiB at {NEAREST}"
    details = f"at {larger // KIB} KiB it aggregates {larger_part:.1%}"
    figures = dict(what="memory", memory=memory, larger=larger, larger_part=larger_part)
    yield Row(name, details, static.part, figures=figures)

    yield Row("the pool, Jain's index", str(own), own.jain, JAIN, figures=own.figures("pool"))
    none = three_jobs(lab, "--no-pool")
    for what, other, least in (
        ("static split", static, GAIN),
        ("first come, first served", shared(lab, "first-come", memory), GAIN),
        ("no pool", none, None),
    ):
        gain = own.total_bps / other.total_bps
        yield Row(f"over {what}", str(other), gain, least, figures=other.figures(what))

    # Each of four hosts sends an aggregated byte once, and any other 1.5 times.
    sent = static.part + 1.5 * (1 - static.part)
    ideal_bps = none.total_bps * 1.5 / sent
    name = "over a static split with no overhead"
    details = f"{ideal_bps / 1e6:.1f} Mbit/s in all, from its part and the rate with no pool"
    yield Row(name, details, own.total_bps / ideal_bps, figures=dict(what="ideal", theory=sent))

    small = three_jobs(lab, f"--aggregator-memory={memory}")
    name = f"all aggregators {memory // KIB} KiB, over the static split"
    yield Row(name, str(small), small.total_bps / static.total_bps, figures=small.figures("small"))
    yield from newcomer(lab, memory // 2)


def pool_faults(lab: Lab) -> Iterator[Row]:
    """A daemon fails amid a call of 16 MiB: that call's time over that of a call with no pool"""
    size, lead_s, gone_s = 16 * MIB, 4, 5
    plain = endure(lab, f"{AGGREGATED_STAR} --no-pool", size, lead_s).require_no_errors()
    none_s = plain.mean_s(0)
    for fault, repair in (
        ("kill:rail0", "start:rail0"),
        ("freeze:rail0", "thaw:rail0"),
        ("kill:controller", "start:controller"),
    ):
        events = [(lead_s, fault), (lead_s + gone_s, repair)]
        run = endure(lab, AGGREGATED_STAR, size, lead_s + gone_s + 3.5, events).require_no_errors()
        (struck, mended), job = run.events, Progress(run, size)
        usual_s, hit = run.mean_s(0, struck), next(step for step in run.steps if step.end > struck)
        next_s, into_s = run.steps[run.steps.index(hit) + 1].seconds, struck - hit.start
        back_s = job.reached(1, mended) - mended
        details = f"{hit.seconds:.3f}, not {usual_s:.3f}; no pool {none_s:.3f}; "
        details += f"next {next_s:.3f}; back after {back_s:.1f}"
        figures = dict(run.outline(), fault=fault, mends=job.calls()[-1]["pool_mends"])
        figures.update(usual_s=usual_s, none_s=none_s, into_s=into_s)
        figures.update(hit_s=hit.seconds, next_s=next_s, back_s=back_s)
        name = f"{fault}, {into_s:.2f} s into the call"
        yield Row(name, details, hit.seconds / none_s, figures=figures)
