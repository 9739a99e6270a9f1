"""Runs a job under a time limit, and reads what it reports."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

STOP_PATIENCE_S = 5

# Both MPIs and Gloo allocate scratch in every large reduction. By default glibc hands it back to
# the kernel each time, and the page faults can more than double their time. All libraries get this.
KEEP_FREED_MEMORY = ("MALLOC_MMAP_MAX_=0", f"MALLOC_TRIM_THRESHOLD_={1 << 40}")

Report = dict[str, Any]


class JobError(Exception):
    """A job did not give a result that can be used."""


class JobTimeoutError(JobError):
    """A job was stopped at its time limit."""


class Output(NamedTuple):
    out: str
    err: str


class Training(NamedTuple):
    accuracy_percent: float
    seconds: float


def torch_program(name: str, backend: str) -> list[str]:
    """The arguments of env that make a rank of one of the programs over torch.distributed."""
    program = str(Path(__file__).resolve().with_name(name))
    return ["OMP_NUM_THREADS=1", sys.executable, program, "--backend", backend]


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


def execute(words: list[str], timeout_s: float) -> Output:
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
            return Output(out.read(), err.read())
        ending = f"took more than {timeout_s:g} s" if status is None else f"exit status {status}"
        kind = JobTimeoutError if status is None else JobError
        raise kind(f"{ending}: {shlex.join(words)}\n{err.read()[-2000:]}".rstrip())


def parse_reports(text: str, ranks: int, count: int) -> list[Report]:
    try:
        # A report starts a line. UCX prints its warnings to stdout.
        starts = [found.start() for found in re.finditer(r'^\{"', text, re.MULTILINE)]
        reports = [json.JSONDecoder().raw_decode(text, start)[0] for start in starts]
    except ValueError as error:
        raise JobError(f"the output is not JSON: {text[:500]!r}") from error
    for report in reports:
        # Under the wrong launcher, an MPI program runs as several jobs of one rank.
        if report["ranks"] != ranks:
            raise JobError(f"the job had {report['ranks']} ranks instead of {ranks}")
        if report["wrong"] != 0:
            raise JobError(f"the count of wrong values is {report['wrong']}")
    if len(reports) != count:
        raise JobError(f"the output has {len(reports)} reports instead of {count}: {text[:500]!r}")
    return reports


def parse_training(text: str) -> Training:
    """From the example trainer's last epoch."""
    found = re.search(r"epoch (\d+)/\1: .*accuracy ([\d.]+)%, ([\d.]+) s \(", text)
    if not found or "the weights are identical" not in text:
        raise JobError(f"the trainer did not end with the same weights everywhere: {text[-500:]!r}")
    return Training(float(found[2]), float(found[3]))


def torch_time_us(row: dict[str, Any]) -> float:
    """torch.distributed has one form of each collective, either in place or out of place."""
    return float((row["in_place"] or row["out_of_place"])["time_us"])
