#!/usr/bin/env python3
"""Compares the CPU time that an all-reduce over TCP takes with Open MPI's and Gloo's.

On fast links that, and not the link, sets the rate. The exit status is 1 if a peer takes less.
"""

from __future__ import annotations

import argparse
import statistics
import sys
from collections.abc import Iterator

import cli
import host
import suites
import targets
from rows import Row
from tables import LIBRARY_NAMES
from targets import LARGE_SIZES, Case

CASE = Case("allreduce", "tcp", "allreduce", LARGE_SIZES)
PEERS = ("openmpi", "gloo")
FLAGS = ["-w", "1", "--time", "500ms"]
TIMEOUT_S = 300


def seconds_a_gigabyte(machine: host.Machine, library: str) -> list[float]:
    """For each size: of one rank, in place, as training calls it. Gloo has its better binding."""
    if library == "gloo":
        reports = host.run_torch(machine, library, [CASE], FLAGS)
    else:
        reports = [host.run(machine, library, CASE, [*FLAGS, "--placement", "in"])]
    return [
        min(each["results"][i]["in_place"]["cpu_us"] for each in reports) * 1e3 / CASE.ranks / size
        for i, size in enumerate(CASE.sizes)
    ]


def cpu_cost(arguments: argparse.Namespace) -> Iterator[Row]:
    """CPU seconds of a rank for each GB of all-reduce on two ranks: plait's over a peer's"""
    machine = host.Machine(arguments.build.resolve(), host.pick_cpus(), TIMEOUT_S)
    for name in ("plait", "openmpi"):
        host.verify_transport(machine, name, "tcp")
    repeats = [
        {name: seconds_a_gigabyte(machine, name) for name in ("plait", *PEERS)}
        for _ in range(arguments.repeats)
    ]
    for peer in PEERS:
        for index, size in enumerate(CASE.sizes):
            runs_s = {name: [each[name][index] for each in repeats] for name in ("plait", peer)}
            own_s, peer_s = map(statistics.median, runs_s.values())
            name = f"{targets.size_text(size)}, against {LIBRARY_NAMES[peer]}"
            details = f"{own_s:.3f} s and {peer_s:.3f} s"
            figures = dict(size=size, peer=peer, plait_s=own_s, peer_s=peer_s, runs_s=runs_s)
            yield Row(name, details, own_s / peer_s, most=1, figures=figures)


def main() -> int:
    parser = cli.make_parser(__doc__)
    parser.add_argument("--repeats", type=cli.at_least(1), default=5, metavar="N")
    arguments = parser.parse_args()
    print("Measured on real sockets.")
    build = arguments.build if cli.has_defaults(parser, arguments) else None
    return suites.run({"cpu_cost": cpu_cost}, lambda _: arguments, build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
