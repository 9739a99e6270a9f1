"""Runs a script's suites, prints their rows as they come, and records each as it ends."""

from __future__ import annotations

import sys
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import records
from jobs import JobError
from rows import Row

Data = dict[str, Any]
Bench = TypeVar("Bench")


def conclude(rows: Sequence[Row], failed: Sequence[str]) -> int:
    """Returns the exit status."""
    verdicts = [row.met for row in rows if row.judged]
    ending = f"; these did not finish: {', '.join(failed)}" if failed else ""
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met{ending}.")
    return 0 if all(verdicts) and not failed else 1


def run(
    suites: Mapping[str, Callable[[Bench], Iterable[Row]]],
    bench_for: Callable[[Data], Bench],
    build: Path | None,
) -> int:
    """Returns the exit status. A suite that fails loses its earlier record, and the rest go on.

    A suite's docstring is its title. Its bench may put raw figures into the data that it was made
    for. Those and its rows are recorded under its key, unless there is no build folder.
    """
    rows: list[Row] = []
    failed = []
    for name, suite in suites.items():
        print(f"\n{suite.__doc__}", flush=True)
        data: Data = {}
        first, started = len(rows), time.monotonic()
        try:
            for row in suite(bench_for(data)):
                print(row, flush=True)
                rows.append(row)
            if build:
                records.save(build, name, data, rows[first:], started)
        except Exception as error:  # output that nobody foresaw must not cost the other suites
            cause = error if isinstance(error, JobError) else traceback.format_exc()
            print(f"{name} failed: {cause}", file=sys.stderr, flush=True)
            failed.append(name)
            if build:
                records.discard(build, name)
    return conclude(rows, failed)
