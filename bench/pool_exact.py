#!/usr/bin/env python3
"""Holds the pool's allocator against exact linear programs, on small cases that are new to it.

The exit status is 1 if a team's rate is more than 2% off in any of them.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import cli
import jobs
import suites
from rows import Row

# None of the allocator's constants was chosen on these.
FIRST_SEED = 900001
CASES = 2000
ERROR_MOST = 0.02
TIMEOUT_S = 1800


def survey(program: Path) -> Iterator[Row]:
    """How far the worst team's granted rate is from that of the linear programs"""
    output = jobs.execute([str(program), "--survey", str(FIRST_SEED), str(CASES)], TIMEOUT_S).out
    cases = [json.loads(line) for line in output.splitlines()]
    errors = [case["after"] for case in cases]
    within = sum(error <= ERROR_MOST for error in errors)
    name, details = f"{len(cases)} cases from seed {FIRST_SEED}", f"{within} are within the limit"
    yield Row(name, details, max(errors), most=ERROR_MOST, figures={"cases": cases})


def main() -> int:
    parser = cli.make_parser(__doc__)
    build = parser.parse_args().build
    # The library links no solver, so the linear programs are the tests'.
    program = build.resolve() / "bin" / "test_pool_allocate"
    if not program.exists():
        parser.error(f"{program} does not exist; configure with -DPLAIT_TESTS=ON")
    return suites.run({"pool_exact": survey}, lambda _: program, build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
