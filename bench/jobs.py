"""Runs the harness on one library, under that library's launcher, on this host's loopback."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from targets import MIB, Case

PROGRAMS = {"plait": "plait", "openmpi": "bench_openmpi", "mpich": "bench_mpich"}
LAUNCHERS = ("taskset", "mpirun.openmpi", "mpirun.mpich")
STOP_PATIENCE_S = 5

# Both MPIs allocate scratch in every large reduction. By default glibc hands it back to the kernel
# each time, and the page faults can more than double their time. All three libraries get this.
KEEP_FREED_MEMORY = ("MALLOC_MMAP_MAX_=0", f"MALLOC_TRIM_THRESHOLD_={1 << 40}")

# Long enough to dwarf a launcher's own traffic on loopback.
PROBE_BYTES = 8 * MIB
PROBE_CALLS = 8
PROBE_ATTEMPTS = 3


class JobError(Exception):
    """A job did not give a result that can be used."""


@dataclass(frozen=True)
class Machine:
    programs: Path
    cpus: tuple[int, ...]
    timeout_s: float


def pick_cpus() -> tuple[int, ...]:
    """Two allowed CPUs on different cores, or fewer if there are none such."""
    by_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        by_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return tuple(by_core.values())[:2]


def plait_command(machine: Machine, case: Case) -> list[str]:
    plait = str(machine.programs / PROGRAMS["plait"])
    transports = "tcp" if case.transport == "tcp" else "shm,tcp"
    return [
        f"PLAIT_TRANSPORTS={transports}",
        *(plait, "run", "-n", str(case.ranks), "--no-prefix"),
        *("--bind", "none" if case.crowded else "core"),
        *("--", plait, "bench"),
    ]


def openmpi_command(machine: Machine, case: Case) -> list[str]:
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
        str(machine.programs / PROGRAMS["openmpi"]),
    ]


def mpich_command(machine: Machine, case: Case) -> list[str]:
    return [
        "UCX_NET_DEVICES=lo",
        *(["UCX_TLS=tcp,self", "MPIR_CVAR_NOLOCAL=1"] if case.transport == "tcp" else []),
        *("mpirun.mpich", "-n", str(case.ranks), "-launcher", "fork"),
        *("-hosts", "127.0.0.1", "-localhost", "127.0.0.1"),
        *("-bind-to", "user:" + ",".join(map(str, machine.cpus))),
        str(machine.programs / PROGRAMS["mpich"]),
    ]


def command(machine: Machine, library: str, case: Case, flags: list[str]) -> list[str]:
    # Each gives the arguments of env: any variables, and then the launcher's command.
    launchers = {"plait": plait_command, "openmpi": openmpi_command, "mpich": mpich_command}
    return [
        *("taskset", "-c", ",".join(map(str, machine.cpus))),
        *("env", *KEEP_FREED_MEMORY),
        *launchers[library](machine, case),
        *(case.collective, "--json", "--sizes", ",".join(map(str, case.sizes))),
        *("--placement", "both" if "in_place" in case.placements else "out"),
        *flags,
    ]


def stop(launcher: subprocess.Popen[bytes]) -> None:
    """Only the launcher knows its ranks and their shared memory, so it is asked first."""
    if launcher.poll() is not None:
        return
    launcher.terminate()
    try:
        launcher.wait(STOP_PATIENCE_S)
    except subprocess.TimeoutExpired:
        os.killpg(launcher.pid, signal.SIGKILL)
        launcher.wait()


def execute(words: list[str], timeout_s: float) -> str:
    """Returns what the command printed, if it succeeded in time."""
    # Files, as a stray process could hold a pipe open for ever.
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        launcher = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
        )
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = launcher.wait(timeout_s)
        finally:
            stop(launcher)
        out.seek(0)
        err.seek(0)
        if status == 0:
            return out.read()
        ending = f"took more than {timeout_s:g} s" if status is None else f"exit status {status}"
        raise JobError(f"{ending}: {shlex.join(words)}\n{err.read()[-2000:]}".rstrip())


def parse_report(text: str, ranks: int) -> dict[str, Any]:
    try:
        # UCX prints its warnings to stdout.
        report: dict[str, Any] = json.JSONDecoder().raw_decode(text, text.index('{"'))[0]
    except ValueError as error:
        raise JobError(f"the output is not JSON: {text[:500]!r}") from error
    # Under the wrong launcher, an MPI program runs as several jobs of one rank.
    if report["ranks"] != ranks:
        raise JobError(f"the job had {report['ranks']} ranks instead of {ranks}")
    if report["wrong"] != 0:
        raise JobError(f"the count of wrong values is {report['wrong']}")
    return report


def run(machine: Machine, library: str, case: Case, flags: list[str]) -> dict[str, Any]:
    output = execute(command(machine, library, case, flags), machine.timeout_s)
    return parse_report(output, case.ranks)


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
