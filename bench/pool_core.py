#!/usr/bin/env python3
"""Holds what one core of plait aggregator sums against what one core can receive.

bench_aggregator measures both. The exit status is 1 if the target is missed or a sum is wrong.
"""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import cli
import jobs
import suites
from rows import Row
from targets import size_text

TARGET_SHARE = 0.5
TIMEOUT_S = 300


def measure(programs: Path, data: suites.Data) -> suites.Data:
    words = [str(programs / "bench_aggregator"), "--json", str(programs / "plait")]
    data.update(json.loads(jobs.execute(words, TIMEOUT_S).out))
    return data


def pool_core(report: suites.Data) -> Iterator[Row]:
    """Bytes a second that one core sums, over those that it can receive; on real sockets"""

    # The plain receiver may be at its best in another set-up for each measure.
    def plain_rate(what: str) -> float:
        return float(max(each[f"{what}_Bps"] for each in report["plain"]))

    best = max(report["summing"], key=lambda each: each["wall_Bps"])
    for what, name, least in (("wall", "by the clock", TARGET_SHARE), ("cpu", "by CPU time", None)):
        own, plain = best[f"{what}_Bps"], plain_rate(what)
        details = f"{own / 1e9:.2f} GB/s against {plain / 1e9:.2f}, "
        details += f"with chunks of {size_text(best['chunk_bytes'])}"
        figures = dict(what=what, summing_Bps=own, plain_Bps=plain, chunk_bytes=best["chunk_bytes"])
        yield Row(name, details, own / plain, least, figures=figures)
    sending = plain_rate("sending")
    name, details = "a plain echo, by CPU time", f"sending {sending / 1e9:.2f} GB/s"
    yield Row(name, details, sending / (sending + plain_rate("cpu")), figures=dict(what="echo"))


def main() -> int:
    build = cli.make_parser(__doc__).parse_args().build.resolve()
    return suites.run({"pool_core": pool_core}, functools.partial(measure, build / "bin"), build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
