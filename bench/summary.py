#!/usr/bin/env python3
"""Counts the targets in the records of all of make bench's experiments, and lists each miss.

The exit status is 1 if a target is missed or an experiment has no record.
"""

from __future__ import annotations

import sys

import budgets
import cli
import fabrics
import records
import suites
import targets
from records import Records

EXPERIMENTS = (
    *(f"host_{suite}" for suite in targets.SUITES),
    *("cpu_cost", *budgets.SUITES, *fabrics.SUITES),
    *("pool_core", "pool_simulated", "pool_exact"),
    *("wildfire_accuracy", "wildfire_race", "wildfire_torch"),
    *("packets_sweep", "packets_variations", "packets_bml", "packets_speed"),
)


def summarize(found: Records, since: float) -> int:
    """Returns the exit status."""
    fresh = {name: record for name, record in found.by_name.items() if record.ended >= since}
    print(f"\n{'experiment':16}{'met':>5}{'of':>5}{'minutes':>9}  commit")
    for name, record in sorted(fresh.items(), key=lambda item: item[1].ended):
        verdicts = [row.met for row in record.rows if row.judged]
        code = record.commit[:12] + (" with changes" if record.changed else "")
        print(f"{name:16}{sum(verdicts):5}{len(verdicts):5}{record.seconds / 60:9.1f}  {code}")
    rows = [(name, row) for name, record in fresh.items() for row in record.rows]
    if misses := [f"{name:16}{row}" for name, row in rows if not row.met]:
        print("\nMissed:", *misses, sep="\n")
    failed = [name for name in EXPERIMENTS if name not in fresh]
    return suites.conclude([row for _, row in rows], failed)


def main() -> int:
    parser = cli.make_parser(__doc__)
    since = "leaves out older records; in seconds since 1970"
    parser.add_argument("--since", type=cli.at_least(0), default=0, metavar="TIME", help=since)
    arguments = parser.parse_args()
    try:
        return summarize(records.load(arguments.build), arguments.since)
    except records.Unreadable as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
