#!/usr/bin/env python3
"""Times plait, Open MPI, MPICH and Gloo on this host, and holds plait to its targets.

The exit status is 1 if a target is missed, a value is wrong or a job fails.
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib.metadata
import importlib.util
import itertools
import json
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

import cli
import host
import jobs
import records
import suites
import tables
import targets
from rows import Row
from tables import LIBRARY_NAMES, TRANSPORT_NAMES
from targets import TORCH_BACKENDS, Case, Figure

LABEL = "measured on real sockets and shared memory of one host"


def make_parser() -> argparse.ArgumentParser:
    parser = cli.make_parser(__doc__)
    add, positive = parser.add_argument, cli.at_least(1)
    cli.add_only(parser, targets.SUITES)
    cli.add_only(parser, targets.TRANSPORTS, "--transport")
    cli.add_only(parser, ("allreduce", *targets.OTHERS), "--collective")
    extras = cli.list_of(("gloo", "preload"))
    add("--without", type=extras, default=[], metavar="LIST", help="some of gloo, preload")
    add("--sizes", type=cli.size_list, metavar="LIST", help="instead of a suite's own: 8,32K,16M")
    # On a virtual machine runs differ by a third, which is more than many ratios are from 1.
    add("--repeats", type=positive, default=15, metavar="N", help="runs of each job (default: 15)")
    add("--time", default="100ms", help="spent on each figure in a run (default: 100ms)")
    add("--timeout", type=positive, default=120, metavar="SECONDS", help="a job (default: 120)")
    add("--json", type=Path, metavar="FILE", help="also write every time and verdict there")
    add("--commands", action="store_true", help="print each job's command instead of running it")
    return parser


def select_cases(arguments: argparse.Namespace) -> list[Case]:
    with_preload = "preload" not in arguments.without
    return [
        dataclasses.replace(case, sizes=arguments.sizes or case.sizes, with_preload=with_preload)
        for case in targets.all_cases()
        if case.suite in arguments.only
        and case.transport in arguments.transport
        and case.collective in arguments.collective
        and not set(case.peers) & set(arguments.without)
    ]


def gloo_cases(cases: list[Case]) -> list[Case]:
    """Where Gloo is shown and not judged, one job serves a whole suite and both transports."""
    return list({case.collective: case for case in cases if "gloo" not in case.peers}.values())


def by_suite(cases: list[Case]) -> dict[str, list[Case]]:
    return {name: list(each) for name, each in itertools.groupby(cases, lambda case: case.suite)}


def find_obstacle(machine: host.Machine, cases: list[Case], with_gloo: bool) -> str | None:
    for path in map(machine.program, host.PROGRAMS):
        if not os.path.exists(path):
            return f"{path} is missing; build with -DPLAIT_BENCH=ON"
    for name in host.LAUNCHERS:
        if not shutil.which(name):
            return f"{name} is missing; install openmpi-bin, mpich and util-linux"
    if any(case.preloaded for case in cases) and not os.path.exists(machine.preload):
        return f"{machine.preload} is missing; build it, or pass --without preload"
    if with_gloo and not importlib.util.find_spec("torch"):
        return f"{sys.executable} has no torch; use one that has, or pass --without gloo"
    return None if len(machine.cpus) == 2 else "the comparison needs two cores"


def verify_transports(machine: host.Machine, cases: list[Case]) -> list[str]:
    """Returns the libraries' versions."""
    versions = []
    for name, transport in dict.fromkeys((n, c.transport) for c in cases for n in c.libraries):
        if name in TORCH_BACKENDS:
            continue
        try:
            versions.append(host.verify_transport(machine, name, transport))
        except jobs.JobError as error:
            sys.exit(f"{LIBRARY_NAMES[name]} does not run on {TRANSPORT_NAMES[transport]}: {error}")
    return list(dict.fromkeys(versions))


def note_failure(errors: list[str], library: str, what: str, error: jobs.JobError) -> None:
    errors.append(f"{LIBRARY_NAMES[library]}, {what}: {error}")
    print(errors[-1], file=sys.stderr)


def add_times(figures: list[Figure], library: str, times: host.Times) -> None:
    for figure in figures:
        if time_us := times.get((figure.case.collective, figure.size, figure.placement)):
            figure.times_us.setdefault(library, []).append(time_us)


def measure(
    machine: host.Machine, case: Case, repeats: int, flags: list[str], errors: list[str]
) -> list[Figure]:
    figures = [Figure(case, size, where) for size in case.sizes for where in case.placements]
    failed = set()
    for repeat in range(repeats):
        # The libraries take turns at going first, so that drift favours none.
        first = repeat % len(case.libraries)
        for library in case.libraries[first:] + case.libraries[:first]:
            if library in failed:
                continue
            try:
                add_times(figures, library, host.time(machine, library, case, flags))
            except jobs.JobError as error:
                failed.add(library)
                note_failure(errors, library, case.collective, error)
    for figure, library in itertools.product(figures, failed):
        figure.times_us.pop(library, None)
    return figures


def measure_gloo(
    machine: host.Machine, cases: list[Case], flags: list[str], errors: list[str]
) -> host.Times:
    try:
        return host.time_torch(machine, "gloo", cases, flags)
    except jobs.JobError as error:
        note_failure(errors, "gloo", cases[0].suite, error)
        return {}


def compare(
    machine: host.Machine, cases: list[Case], repeats: int, flags: list[str], with_gloo: bool
) -> list[Row]:
    """Takes the cases of one suite. If jobs fail, that is a further row, and a miss."""
    errors: list[str] = []
    rows = []
    beside = gloo_cases(cases) if with_gloo else []
    gloo_times = measure_gloo(machine, beside, flags, errors) if beside else {}
    for _, group in itertools.groupby(cases, lambda case: case.transport):
        table, shown = list(group), []
        print(tables.heading(table), flush=True)
        for case in table:
            figures = measure(machine, case, repeats, flags, errors)
            add_times(figures, "gloo", gloo_times)
            print(tables.lines(figures), flush=True)
            shown += figures
        if table[0].preloaded:
            print(tables.preload_table(shown), flush=True)
        rows += [tables.row(figure, subject) for figure in shown for subject in figure.subjects]
    if errors:
        details = "; ".join(error.splitlines()[0][:100] for error in errors)
        rows.append(Row("jobs that failed", details, len(errors), None, 0, {"errors": errors}))
    return rows


def print_commands(
    machine: host.Machine, cases: list[Case], flags: list[str], with_gloo: bool
) -> None:
    for case in cases:
        for library in case.libraries:
            if library in TORCH_BACKENDS:
                print(shlex.join(host.torch_command(machine, library, [case], flags)))
            else:
                print(shlex.join(host.command(machine, library, case, flags)))
    for together in map(gloo_cases, by_suite(cases).values()):
        if together and with_gloo:
            print(shlex.join(host.torch_command(machine, "gloo", together, flags)))


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    cases = select_cases(arguments)
    if not cases:
        parser.error("no job passes all of these filters")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: there is no folder {arguments.json.parent}")
    machine = host.Machine(arguments.build.resolve(), host.pick_cpus(), arguments.timeout)
    flags = ["-w", "1", "--time", arguments.time]
    with_gloo = "gloo" not in arguments.without
    if arguments.commands:
        print_commands(machine, cases, flags, with_gloo)
        return 0
    if obstacle := find_obstacle(machine, cases, with_gloo):
        sys.exit(obstacle)

    versions = verify_transports(machine, cases)
    versions += [f"PyTorch {importlib.metadata.version('torch')}"] if with_gloo else []
    print(f"On CPUs {machine.cpus[0]} and {machine.cpus[1]} of {records.hardware()['cpu']}")
    print("; ".join(versions + records.settings()))
    print(f"Microseconds a call on float32, {LABEL}.")
    print(f"Medians of {arguments.repeats} runs. The ratio is plait's time over the faster peer's.")
    print("Beside the MPIs, Gloo has one run, and no part in the ratio.")
    about, rows = {"label": LABEL, "versions": versions}, []
    for suite, own_cases in by_suite(cases).items():
        started = time.monotonic()
        own_rows = compare(machine, own_cases, arguments.repeats, flags, with_gloo)
        if cli.has_defaults(parser, arguments, "only", "json", "timeout"):
            records.save(arguments.build, f"host_{suite}", about, own_rows, started)
        rows += own_rows
    if arguments.json:
        written = dict(about, hardware=records.hardware(), rows=list(map(dataclasses.asdict, rows)))
        arguments.json.write_text(json.dumps(written, indent=1) + "\n")
    return suites.conclude(rows, failed=[])


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
