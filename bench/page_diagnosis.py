"""The figures of docs/doctor.md and docs/report.md."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

from markdown import marked, table
from records import Records

PLANTED = {False: "nothing", True: "a slow link, a small MTU and a late rank"}


def findings(suite: str, found: Records) -> str:
    lines = []
    for is_planted, what in PLANTED.items():
        rows = [row for row in found.rows(suite) if row.figures["planted"] == is_planted]
        exact = [run == row.figures["wanted"] for row in rows for run in row.figures["runs"]]
        lines.append((what, len(rows), marked(f"{sum(exact)} of {len(exact)}", *rows)))
    return table(("Planted", "Cases", "Runs that named exactly that"), lines)


REGIONS = {
    f"{suite}-findings": functools.partial(findings, suite) for suite in ("doctor", "report")
}
PLOTS: dict[str, Callable[[Records, Path], None]] = {}
