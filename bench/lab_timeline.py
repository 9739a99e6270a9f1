"""Runs `plait bench endure` in the lab, and reads rates and stalls from its timeline."""

from __future__ import annotations

import collections
import json
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import jobs
from jobs import JobError, Report
from lab import Lab


class Step(NamedTuple):
    """One call on all ranks. Its time runs from the end of the one before, so checks count."""

    start: float
    end: float
    seconds: float
    ranks: int


class Timeline:
    """Times are readings of the monotonic clock, which all of a lab's hosts share."""

    def __init__(self, output: jobs.Output) -> None:
        self.events = [float(found) for found in re.findall(r" \(clock ([\d.]+)\)\n", output.err)]
        self.lines: dict[str, list[Report]] = collections.defaultdict(list)
        for line in map(json.loads, output.out.splitlines()):
            self.lines[line["event"]].append(line)
        if self.lines["wrong"]:
            raise JobError(f"values were wrong: {self.lines['wrong'][0]}")

        calls = collections.defaultdict(list)
        for line in self.lines["call"]:
            calls[line["call"]].append(line)
        self.steps: list[Step] = []
        for _, lines in sorted(calls.items()):
            start, end = min(each["start"] for each in lines), max(each["clock"] for each in lines)
            seconds = end - (self.steps[-1].end if self.steps else start)
            self.steps.append(Step(start, end, seconds, lines[0]["ranks"]))

    def require_no_errors(self) -> Timeline:
        if self.lines["error"]:
            raise JobError(f"a call failed: {self.lines['error'][0]}")
        return self

    def between(self, since: float, until: float = math.inf) -> list[Step]:
        """Without the first call, which opens the connections."""
        return [step for step in self.steps[1:] if since <= step.start and step.end <= until]

    def mean_s(self, since: float, until: float = math.inf) -> float:
        """Infinite if no call fits in between."""
        steps = self.between(since, until)
        return sum(step.seconds for step in steps) / len(steps) if steps else math.inf

    def settled_s(self, since: float, until: float, most_s: float) -> float:
        """How much later the first call started from which none took more than that."""
        found = math.inf
        for step in reversed(self.between(since, until)):
            if step.seconds > most_s:
                break
            found = step.start - since
        return found

    def stall_s(self, since: float, until: float = math.inf) -> float:
        """The longest that a rank went without ending a call, of the gaps that reach in between."""
        last: dict[int, float] = {}
        gaps = []
        for line in self.lines["call"]:
            before = last.get(line["rank"], float(line["start"]))
            last[line["rank"]] = line["clock"]
            if before < until and line["clock"] > since:
                gaps.append(line["clock"] - before)
        return max(gaps, default=math.inf)

    def first(self, kind: str, rank: int, since: float, **fields: object) -> Report:
        for line in self.lines[kind]:
            if line["rank"] == rank and line["clock"] > since and fields.items() <= line.items():
                return line
        raise JobError(f"rank {rank} reported no {kind} {fields or ''}")

    def outline(self) -> Report:
        """For a record."""
        return {"events": self.events, "steps": [list(step) for step in self.steps]}

    @property
    def resident_bytes(self) -> int:
        return max(int(line["resident_bytes"]) for line in self.lines["end"])


def named_ranks(text: str) -> set[int]:
    """Those in "rank 2 (h2)" and "ranks 0, 1 and 3"."""
    lists = re.findall(r"\branks? ((?:\d+(?: \([^)]*\))?(?:, | and )?)+)", text)
    return {int(n) for each in lists for n in re.findall(r"\d+", re.sub(r"\([^)]*\)", "", each))}


def endure(
    lab: Lab,
    fabric: str,
    size: int,
    seconds: float,
    events: Sequence[tuple[float, str]] = (),
    settings: Sequence[str] = (),
) -> Timeline:
    """The events must be in the order of their times."""
    options = ["--keep-going", *(f"--at={at_s:g}s:{what}" for at_s, what in events)]
    words = [*lab.command(fabric, *options), "env", *settings, lab.plait, "bench", "endure"]
    words += ["--json", "--bytes", str(size), "--time", f"{seconds:g}s"]
    timeline = Timeline(jobs.execute(words, seconds + lab.timeout_s))
    if len(timeline.events) != len(events):
        raise JobError(f"{len(timeline.events)} of {len(events)} events happened on {fabric}")
    if events and (not timeline.steps or timeline.steps[0].end > timeline.events[0]):
        raise JobError(f"the first event on {fabric} came before the calls were under way")
    return timeline
