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
import platform
import re
import shlex
import shutil
import sys
from pathlib import Path

import cli
import host
import jobs
import tables
import targets
from tables import LIBRARY_NAMES, TRANSPORT_NAMES
from targets import TORCH_BACKENDS, Case, Figure

LABEL = "measured on real sockets and shared memory of one host"


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add, positive = parser.add_argument, cli.at_least(1)
    add("--build", type=Path, required=True, metavar="DIR", help="built with -DPLAIT_BENCH=ON")
    for flag, choices in (
        ("--only", targets.SUITES),
        ("--transport", targets.TRANSPORTS),
        ("--collective", ("allreduce", *targets.OTHERS)),
    ):
        some = "some of " + ", ".join(choices)
        add(flag, type=cli.list_of(choices), default=choices, metavar="LIST", help=some)
    extras = cli.list_of(("gloo", "preload"))
    add("--without", type=extras, default=[], metavar="LIST", help="some of gloo, preload")
    add("--sizes", type=cli.size_list, metavar="LIST", help="instead of a suite's own: 8,32K,16M")
    add("--repeats", type=positive, default=5, metavar="N", help="runs of each job (default: 5)")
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


def gloo_jobs(cases: list[Case]) -> dict[str, list[Case]]:
    """Where Gloo is shown and not judged, one job serves a whole suite and both transports."""
    by_suite: dict[str, dict[str, Case]] = {}
    for case in cases:
        if "gloo" not in case.peers:
            by_suite.setdefault(case.suite, {}).setdefault(case.collective, case)
    return {suite: list(each.values()) for suite, each in by_suite.items()}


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


def describe_hardware(machine: host.Machine) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / (1 << 30)
    return (
        f"{model[1] if model else platform.machine()}, CPUs {machine.cpus[0]} and "
        f"{machine.cpus[1]} of {os.cpu_count()}, {memory_gib:.0f} GiB, Linux {platform.release()}"
    )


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


@dataclasses.dataclass
class Outcome:
    hardware: str
    versions: list[str]
    figures: list[Figure] = dataclasses.field(default_factory=list)
    errors: list[str] = dataclasses.field(default_factory=list)

    @property
    def verdicts(self) -> list[str]:
        verdicts = (figure.verdict(name) for figure in self.figures for name in figure.subjects)
        return [verdict for verdict in verdicts if verdict]

    @property
    def passed(self) -> bool:
        return not self.errors and all(verdict == "met" for verdict in self.verdicts)

    def record(self) -> dict[str, object]:
        return {
            "label": LABEL,
            "hardware": self.hardware,
            "versions": self.versions,
            "figures": [tables.record(figure) for figure in self.figures],
            "errors": self.errors,
            "passed": self.passed,
        }


def compare(
    machine: host.Machine, cases: list[Case], repeats: int, flags: list[str], with_gloo: bool
) -> Outcome:
    outcome = Outcome(describe_hardware(machine), verify_transports(machine, cases))
    outcome.versions += [f"PyTorch {importlib.metadata.version('torch')}"] if with_gloo else []
    settings = [f"{k}={v}" for k, v in os.environ.items() if re.match(r"PLAIT_(?!.*KEY)", k)]
    print(f"{outcome.hardware}\n{'; '.join(outcome.versions + settings)}")
    print(f"Microseconds a call on float32, {LABEL}.")
    print(f"Medians of {repeats} runs. The ratio is plait's time over the faster peer's.")
    waiting, gloo_times = gloo_jobs(cases if with_gloo else []), {}
    if waiting:
        print("Beside the MPIs, Gloo has one run, and no part in the ratio.")
    for (suite, _), group in itertools.groupby(cases, lambda case: (case.suite, case.transport)):
        table, shown = list(group), []
        print(tables.heading(table), flush=True)
        if suite in waiting:
            gloo_times[suite] = measure_gloo(machine, waiting.pop(suite), flags, outcome.errors)
        for case in table:
            figures = measure(machine, case, repeats, flags, outcome.errors)
            add_times(figures, "gloo", gloo_times.get(suite, {}))
            print(tables.rows(figures), flush=True)
            shown += figures
        if table[0].preloaded:
            print(tables.preload_table(shown), flush=True)
        outcome.figures += shown
    return outcome


def print_commands(
    machine: host.Machine, cases: list[Case], flags: list[str], with_gloo: bool
) -> None:
    for case in cases:
        for library in case.libraries:
            if library in TORCH_BACKENDS:
                print(shlex.join(host.torch_command(machine, library, [case], flags)))
            else:
                print(shlex.join(host.command(machine, library, case, flags)))
    for together in gloo_jobs(cases if with_gloo else []).values():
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

    outcome = compare(machine, cases, arguments.repeats, flags, with_gloo)
    checked = f"{len(outcome.errors)} jobs failed" if outcome.errors else "all values were right"
    print(f"\n{outcome.verdicts.count('met')} of {len(outcome.verdicts)} targets met; {checked}.")
    if arguments.json:
        arguments.json.write_text(json.dumps(outcome.record(), indent=1) + "\n")
    return 0 if outcome.passed else 1


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
