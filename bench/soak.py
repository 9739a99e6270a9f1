#!/usr/bin/env python3
"""Runs mixed collectives in the lab while links and an aggregator fail and return.

The exit status is 1 if a call fails, a result is wrong, or memory or descriptors grow.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
from collections.abc import Iterator

import cli
import jobs
import suites
from rows import Row

HOSTS = 6
FABRIC = f"rails:{HOSTS}@200Mbit,100Mbit"
AGGREGATOR = "rail0"
FAULT_PERIOD_S = 10
PATIENCE_S = 300
# Of the last third's peak over the middle third's. Caches and connections fill in the first.
GROWTH_MOST = {"resident_bytes": 1.05, "descriptors": 1.1}

Sample = dict[str, float]


def faults(seconds: int) -> Iterator[str]:
    """One at a time, so that each host keeps a link."""
    dice = random.Random(1)
    for at_s in range(FAULT_PERIOD_S // 2, seconds - FAULT_PERIOD_S, FAULT_PERIOD_S):
        link = f"h{dice.randrange(HOSTS)}/eth{dice.randrange(2)}"
        switch = f"rail{dice.randrange(2)}"
        harm, repair = dice.choice(
            [
                (f"cut:{link}", f"restore:{link}"),
                (f"silence:{link}", f"restore:{link}"),
                (f"silence:{link}:in", f"restore:{link}"),
                (f"slow:{link}:20Mbit", f"restore:{link}"),
                (f"reset:{link}", f"reset:{link}"),
                (f"cut:{switch}", f"restore:{switch}"),
                (f"kill:{AGGREGATOR}", f"start:{AGGREGATOR}"),
            ]
        )
        yield f"{at_s}s:{harm}"
        yield f"{at_s + dice.randint(1, FAULT_PERIOD_S // 2)}s:{repair}"


def growth(samples: list[Sample], key: str, seconds: int) -> Row:
    def peak(rank: int, third: int) -> float:
        return max(
            each[key]
            for each in samples
            if each["rank"] == rank and min(2, int(3 * each["seconds"] / seconds)) == third
        )

    before, after = max(
        ((peak(rank, 1), peak(rank, 2)) for rank in range(HOSTS)), key=lambda it: it[1] / it[0]
    )
    details = f"{before:,.0f} and then {after:,.0f}, on the rank where it grew most"
    figures = dict(what=key, before=before, after=after)
    return Row(f"peak of {key}", details, after / before, most=GROWTH_MOST[key], figures=figures)


def soak(arguments: argparse.Namespace) -> Iterator[Row]:
    """Mixed collectives on emulated links that fail: the last third's peak over the middle's"""
    programs, seconds = arguments.build.resolve() / "bin", 60 * arguments.minutes
    events = list(faults(seconds))
    words = [str(programs / "plait"), "lab", "--quiet", "--no-prefix", "--aggregators", AGGREGATOR]
    words += [f"--at={event}" for event in events]
    words += [FABRIC, "--", str(programs / "soak"), str(seconds)]
    output = jobs.execute(words, seconds + PATIENCE_S).out
    samples = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    last = list({each["rank"]: each for each in samples}.values())
    figures = dict(last[0], what="calls", faults=len(events) // 2, samples=samples)
    figures["failovers"] = sum(each["failovers"] for each in last)
    details = "{calls:,} were right, {pool_calls:,} on the pool; {failovers:,} paths failed"
    name = f"calls a second, with {figures['faults']} faults"
    yield Row(name, details.format(**figures), figures["calls"] / seconds, figures=figures)
    for key in GROWTH_MOST:
        yield growth(samples, key, seconds)


def main() -> int:
    parser = cli.make_parser(__doc__)
    parser.add_argument("--minutes", type=cli.at_least(1), default=20, metavar="N")
    arguments = parser.parse_args()
    print(f"{arguments.minutes} minutes on {FABRIC}.")
    build = arguments.build if cli.has_defaults(parser, arguments) else None
    return suites.run({"soak": soak}, lambda _: arguments, build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
