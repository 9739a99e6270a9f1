"""Runs a harness on one library, under that library's launcher, on this host's loopback."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jobs
from jobs import JobError, Report
from targets import MIB, PRELOADED, TORCH_BACKENDS, Case

PROGRAMS = {"plait": "plait", "openmpi": "bench_openmpi", "mpich": "bench_mpich"}
LAUNCHERS = ("taskset", "mpirun.openmpi", "mpirun.mpich")
# What each rank says under the preload, at MPI_Finalize.
CALL_COUNTS = re.compile(r"ran (\d+) collectives, and left (\d+) to MPI")

# Long enough to dwarf a launcher's own traffic on loopback.
PROBE_BYTES = 8 * MIB
PROBE_CALLS = 8
PROBE_ATTEMPTS = 3


# Microseconds a call, by collective, size and placement.
Times = dict[tuple[str, int, str], float]


@dataclass(frozen=True)
class Machine:
    build: Path
    cpus: tuple[int, ...]
    timeout_s: float

    def program(self, library: str) -> str:
        return str(self.build / "bin" / PROGRAMS[library])

    @property
    def preload(self) -> str:
        return str(self.build / "lib" / "libplait-mpi.so")

    @property
    def confined(self) -> list[str]:
        """The start of every job's command. It goes on with the arguments of env."""
        return [
            *("taskset", "-c", ",".join(map(str, self.cpus))),
            *("env", "-u", "PLAIT_TRANSPORTS", "PLAIT_IFACES=lo", *jobs.KEEP_FREED_MEMORY),
        ]


def pick_cpus() -> tuple[int, ...]:
    """Two allowed CPUs on different cores, or fewer if there are none such."""
    by_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        by_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return tuple(by_core.values())[:2]


def plait_transports(case: Case) -> str:
    return f"PLAIT_TRANSPORTS={'tcp' if case.transport == 'tcp' else 'shm,tcp'}"


def plait_launcher(machine: Machine, case: Case) -> list[str]:
    return [
        plait_transports(case),
        *(machine.program("plait"), "run", "-n", str(case.ranks), "--no-prefix"),
        *("--bind", "none" if case.crowded else "core", "--"),
    ]


def openmpi_launcher(machine: Machine, case: Case) -> list[str]:
    settings = {
        "pml": "ob1",
        "btl": "tcp,self" if case.transport == "tcp" else "vader,self",
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
        "mpi_yield_when_idle": "1" if case.crowded else "0",
    }
    return [
        *("mpirun.openmpi", "-n", str(case.ranks), "--host", f"localhost:{case.ranks}"),
        *(["--allow-run-as-root"] if os.geteuid() == 0 else []),
        *("--bind-to", "none" if case.crowded else "core"),
        *(word for name, value in settings.items() for word in ("--mca", name, value)),
    ]


def mpich_launcher(machine: Machine, case: Case) -> list[str]:
    return [
        "UCX_NET_DEVICES=lo",
        *(["UCX_TLS=tcp,self", "MPIR_CVAR_NOLOCAL=1"] if case.transport == "tcp" else []),
        *("mpirun.mpich", "-n", str(case.ranks), "-launcher", "fork"),
        *("-hosts", "127.0.0.1", "-localhost", "127.0.0.1"),
        *("-bind-to", "user:" + ",".join(map(str, machine.cpus))),
    ]


def command(machine: Machine, library: str, case: Case, flags: list[str]) -> list[str]:
    # Each gives the arguments of env: any variables, and then the launcher's command.
    launchers = {"plait": plait_launcher, "openmpi": openmpi_launcher, "mpich": mpich_launcher}
    base = PRELOADED.get(library, library)
    preload = ["env", f"LD_PRELOAD={machine.preload}", "PLAIT_LOG=info", plait_transports(case)]
    return [
        *machine.confined,
        *launchers[base](machine, case),
        *(preload if library in PRELOADED else []),
        machine.program(base),
        *(["bench"] if base == "plait" else []),
        *(case.collective, "--json", "--sizes", ",".join(map(str, case.sizes))),
        *("--placement", "both" if "in_place" in case.placements_of(library) else "out"),
        *flags,
    ]


def bindings(case: Case) -> list[str]:
    """A backend has threads, which may gain or lose by sharing their rank's core."""
    return ["none"] if case.crowded else ["none", "core"]


def torch_command(
    machine: Machine, library: str, cases: Sequence[Case], flags: list[str]
) -> list[str]:
    """One job for cases that differ only in their collectives."""
    case = cases[0]
    return [
        *machine.confined,
        *(machine.program("plait"), "run", "-n", str(case.ranks), "--no-prefix", "--", "env"),
        *("GLOO_SOCKET_IFNAME=lo", *jobs.torch_program("torch_bench.py", TORCH_BACKENDS[library])),
        ",".join(each.collective for each in cases),
        *("--bind", ",".join(bindings(case)), "--sizes", ",".join(map(str, case.sizes)), *flags),
    ]


def check_preload(log: str, report: Report) -> None:
    """A preload that did not load, or that passed the calls on, would time the MPI again."""
    results = (row[where] for row in report["results"] for where in ("out_of_place", "in_place"))
    timed = sum(result["iters"] for result in results if result)
    counts = [(int(ran), int(left)) for ran, left in CALL_COUNTS.findall(log)]
    if len(counts) != report["ranks"] or any(ran < timed or left for ran, left in counts):
        raise JobError(f"each rank timed {timed} calls; plait ran, and left to MPI: {counts}")


def run(machine: Machine, library: str, case: Case, flags: list[str]) -> Report:
    output = jobs.execute(command(machine, library, case, flags), machine.timeout_s)
    (report,) = jobs.parse_reports(output.out, case.ranks, 1)
    if library in PRELOADED:
        check_preload(output.err, report)
    return report


def run_torch(
    machine: Machine, library: str, cases: Sequence[Case], flags: list[str]
) -> list[Report]:
    count = len(cases) * len(bindings(cases[0]))
    # torch's TCP store would listen on every NIC, and look up its clients' names.
    with tempfile.TemporaryDirectory() as folder:
        words = torch_command(machine, library, cases, [*flags, f"--store=file://{folder}/store"])
        output = jobs.execute(words, count * machine.timeout_s)
    return jobs.parse_reports(output.out, cases[0].ranks, count)


def time_torch(machine: Machine, library: str, cases: Sequence[Case], flags: list[str]) -> Times:
    """Each time is that of the better binding, and stands for both placements."""
    times: Times = {}
    for report in run_torch(machine, library, cases, flags):
        for size, row in zip(cases[0].sizes, report["results"]):
            for where in ("out_of_place", "in_place"):
                key, time_us = (report["collective"], size, where), jobs.torch_time_us(row)
                times[key] = min(time_us, times.get(key, time_us))
    return times


def time(machine: Machine, library: str, case: Case, flags: list[str]) -> Times:
    if library in TORCH_BACKENDS:
        return time_torch(machine, library, [case], flags)
    rows = zip(case.sizes, run(machine, library, case, flags)["results"])
    return {
        (case.collective, size, where): row[where]["time_us"]
        for size, row in rows
        for where in case.placements_of(library)
    }


def loopback_bytes() -> int:
    for line in Path("/proc/net/dev").read_text().splitlines():
        name, _, counters = line.partition(":")
        if name.strip() == "lo":
            return int(counters.split()[0])
    raise JobError("/proc/net/dev does not list lo")


def verify_transport(machine: Machine, library: str, transport: str) -> str:
    """Proves by loopback's counter that the settings take effect. Returns the library's version."""
    case = Case("others", transport, "alltoall", (PROBE_BYTES,))
    payload = PROBE_BYTES * PROBE_CALLS  # in each call, two ranks send half a buffer each
    # Other programs can only add to the counter, so one quiet attempt is proof.
    for _ in range(PROBE_ATTEMPTS):
        before = loopback_bytes()
        report = run(machine, library, case, ["-n", str(PROBE_CALLS), "-w", "0"])
        carried = loopback_bytes() - before
        if carried >= payload if transport == "tcp" else carried < payload // 10:
            return " ".join(report["library"].split())
    raise JobError(f"loopback carried {carried} bytes while the ranks exchanged {payload}")
