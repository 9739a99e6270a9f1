#!/usr/bin/env python3
"""Times plait, Open MPI and MPICH with one harness, and holds plait to its targets.

The exit status is 1 if a target is missed, a value is wrong or a job fails.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import json
import os
import platform
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import jobs
import targets
from targets import Case, Figure

LABEL = "measured on real sockets and shared memory of one host"
TRANSPORT_NAMES = {"shm": "shared memory", "tcp": "TCP on loopback"}
LIBRARY_NAMES = {"plait": "plait", "openmpi": "Open MPI", "mpich": "MPICH"}


def size_list(text: str) -> tuple[int, ...]:
    sizes = []
    for word in text.split(","):
        match = re.fullmatch(r"(\d+) *([KMG]?)(?:I?B)?", word.strip().upper())
        if not match:
            raise argparse.ArgumentTypeError(f"{word!r} is not a size such as 8, 32K or 16M")
        sizes.append(int(match[1]) * 1024 ** ("", "K", "M", "G").index(match[2]))
    return tuple(dict.fromkeys(sizes))


def list_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        for word in text.split(","):
            if word not in choices:
                raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(choices)}")
        return text.split(",")

    return read


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, metavar="DIR", help="built with -DPLAIT_BENCH=ON")
    for flag, choices in (
        ("--only", targets.SUITES),
        ("--transport", targets.TRANSPORTS),
        ("--collective", ("allreduce", *targets.OTHERS)),
    ):
        some = "some of " + ", ".join(choices)
        add(flag, type=list_of(choices), default=choices, metavar="LIST", help=some)
    add("--sizes", type=size_list, metavar="LIST", help="instead of a suite's own: 8,32K,16M")
    add("--repeats", type=positive, default=5, metavar="N", help="runs of each job (default: 5)")
    add("--time", default="100ms", help="spent on each figure in a run (default: 100ms)")
    add("--timeout", type=positive, default=120, metavar="SECONDS", help="a job (default: 120)")
    add("--json", type=Path, metavar="FILE", help="also write every time and verdict there")
    add("--commands", action="store_true", help="print each job's command instead of running it")
    return parser


def select_cases(arguments: argparse.Namespace) -> list[Case]:
    return [
        dataclasses.replace(case, sizes=arguments.sizes or case.sizes)
        for case in targets.all_cases()
        if case.suite in arguments.only
        and case.transport in arguments.transport
        and case.collective in arguments.collective
    ]


def find_obstacle(machine: jobs.Machine) -> str | None:
    for name in jobs.PROGRAMS.values():
        if not (machine.programs / name).exists():
            return f"{machine.programs / name} is missing; build with -DPLAIT_BENCH=ON"
    for name in jobs.LAUNCHERS:
        if not shutil.which(name):
            return f"{name} is missing; install openmpi-bin, mpich and util-linux"
    return None if len(machine.cpus) == 2 else "the comparison needs two cores"


def describe_hardware(machine: jobs.Machine) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / (1 << 30)
    return (
        f"{model[1] if model else platform.machine()}, CPUs {machine.cpus[0]} and "
        f"{machine.cpus[1]} of {os.cpu_count()}, {memory_gib:.0f} GiB, Linux {platform.release()}"
    )


def verify_transports(machine: jobs.Machine, cases: list[Case]) -> list[str]:
    """Returns the libraries' versions."""
    versions = []
    for name, transport in dict.fromkeys((n, c.transport) for c in cases for n in c.libraries):
        try:
            versions.append(jobs.verify_transport(machine, name, transport))
        except jobs.JobError as error:
            sys.exit(f"{LIBRARY_NAMES[name]} does not run on {TRANSPORT_NAMES[transport]}: {error}")
    return list(dict.fromkeys(versions))


def measure(
    machine: jobs.Machine, case: Case, repeats: int, flags: list[str], errors: list[str]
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
                report = jobs.run(machine, library, case, flags)
            except jobs.JobError as error:
                failed.add(library)
                errors.append(f"{LIBRARY_NAMES[library]}, {case.collective}: {error}")
                print(errors[-1], file=sys.stderr)
                continue
            for figure in figures:
                result = report["results"][case.sizes.index(figure.size)][figure.placement]
                figure.times_us.setdefault(library, []).append(result["time_us"])
    for figure, library in itertools.product(figures, failed):
        figure.times_us.pop(library, None)
    return figures


def time_text(time_us: float | None) -> str:
    if time_us is None:
        return "-"
    return f"{time_us:,.{2 if time_us < 10 else 1 if time_us < 100 else 0}f}"


def time_columns(figure: Figure) -> str:
    times = "".join(f"{time_text(figure.median_us(name)):>10}" for name in figure.case.libraries)
    return f"{times}{targets.ratio_text(figure.ratio) if figure.ratio else '-':>7}"


def print_heading(cases: list[Case]) -> None:
    case = cases[0]
    ranks = "8 ranks on two cores, Open MPI yielding" if case.crowded else "2 ranks bound to cores"
    names = "".join(f"{LIBRARY_NAMES[name]:>10}" for name in case.libraries) + f"{'ratio':>7}"
    beside = f" | in place:{names}" if any(len(c.placements) > 1 for c in cases) else ""
    print(f"\n{TRANSPORT_NAMES[case.transport]}, {ranks}")
    print(f"{'':15}{'size':>8}{names}{'target':>8}{'':8}{beside}".rstrip(), flush=True)


def print_rows(figures: list[Figure]) -> None:
    for size, group in itertools.groupby(figures, lambda figure: figure.size):
        judged, *in_place = group
        target = f"{judged.target:.2f}" if judged.target else "-"
        line = f"{judged.case.collective:15}{targets.size_text(size):>8}{time_columns(judged)}"
        line += f"{target:>8}  {judged.verdict or '':6}"
        line += "".join(f" |{'':10}{time_columns(figure)}" for figure in in_place)
        print(line.rstrip(), flush=True)


def figure_record(figure: Figure) -> dict[str, object]:
    case = figure.case
    return {
        "suite": case.suite,
        "transport": case.transport,
        "collective": case.collective,
        "ranks": case.ranks,
        "size": figure.size,
        "placement": figure.placement,
        "times_us": figure.times_us,
        "median_us": {name: figure.median_us(name) for name in case.libraries},
        "ratio": figure.ratio,
        "target": figure.target,
        "verdict": figure.verdict,
    }


@dataclasses.dataclass
class Outcome:
    hardware: str
    versions: list[str]
    figures: list[Figure] = dataclasses.field(default_factory=list)
    errors: list[str] = dataclasses.field(default_factory=list)

    @property
    def verdicts(self) -> list[str]:
        return [figure.verdict for figure in self.figures if figure.verdict]

    @property
    def passed(self) -> bool:
        return not self.errors and all(verdict == "met" for verdict in self.verdicts)

    def record(self) -> dict[str, object]:
        return {
            "label": LABEL,
            "hardware": self.hardware,
            "versions": self.versions,
            "figures": [figure_record(figure) for figure in self.figures],
            "errors": self.errors,
            "passed": self.passed,
        }


def compare(machine: jobs.Machine, cases: list[Case], repeats: int, flags: list[str]) -> Outcome:
    outcome = Outcome(describe_hardware(machine), verify_transports(machine, cases))
    settings = [f"{k}={v}" for k, v in os.environ.items() if re.match(r"PLAIT_(?!.*KEY)", k)]
    print(f"{outcome.hardware}\n{'; '.join(outcome.versions + settings)}")
    print(f"Microseconds a call on float32, {LABEL}.")
    print(f"Medians of {repeats} runs. The ratio is plait's time over the faster peer's.")
    for _, group in itertools.groupby(cases, lambda case: (case.suite, case.transport)):
        table = list(group)
        print_heading(table)
        for case in table:
            figures = measure(machine, case, repeats, flags, outcome.errors)
            print_rows(figures)
            outcome.figures += figures
    return outcome


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    cases = select_cases(arguments)
    if not cases:
        parser.error("no job passes all of these filters")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: there is no folder {arguments.json.parent}")
    machine = jobs.Machine(arguments.build.resolve() / "bin", jobs.pick_cpus(), arguments.timeout)
    flags = ["-w", "1", "--time", arguments.time]
    if arguments.commands:
        for case in cases:
            for library in case.libraries:
                print(shlex.join(jobs.command(machine, library, case, flags)))
        return 0
    if obstacle := find_obstacle(machine):
        sys.exit(obstacle)

    outcome = compare(machine, cases, arguments.repeats, flags)
    checked = f"{len(outcome.errors)} jobs failed" if outcome.errors else "all values were right"
    print(f"\n{outcome.verdicts.count('met')} of {len(outcome.verdicts)} targets met; {checked}.")
    if arguments.json:
        arguments.json.write_text(json.dumps(outcome.record(), indent=1) + "\n")
    return 0 if outcome.passed else 1


def stop_on_signals() -> None:
    """Leaving by an exception stops the job that is running."""
    for stopping in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(stopping) != signal.SIG_IGN:
            signal.signal(stopping, lambda number, _: sys.exit(128 + number))


if __name__ == "__main__":
    stop_on_signals()
    sys.exit(main())
