"""Keeps the raw figures of each experiment, so that pages can be laid out without measuring.

A record is the file results/NAME.json, beside the build folder.
"""

from __future__ import annotations

import dataclasses
import json
import os
import platform
import re
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rows import Row

FORMAT = 1
ROOT = Path(__file__).resolve().parent.parent


class Missing(Exception):
    """No experiment has left the record that the argument names."""


class Unreadable(Exception):
    """A file is not a record of this format, or does not hold what its experiment now gives."""


@dataclass(frozen=True)
class Record:
    data: Any
    rows: list[Row]  # all of its targets, and any other figures that it printed
    commit: str
    changed: bool  # whether the code differed from that commit
    hardware: dict[str, Any]
    software: dict[str, Any]
    ended: float  # in seconds since 1970
    seconds: float


@dataclass(frozen=True)
class Records:
    by_name: dict[str, Record]

    def record(self, name: str) -> Record:
        if name not in self.by_name:
            raise Missing(name)
        return self.by_name[name]

    def __getitem__(self, name: str) -> Any:
        return self.record(name).data

    def rows(self, name: str, /, **figures: object) -> list[Row]:
        """Those that have these among their figures."""
        return [row for row in self.record(name).rows if figures.items() <= row.figures.items()]

    def row(self, name: str, /, **figures: object) -> Row:
        if len(rows := self.rows(name, **figures)) != 1:
            raise Unreadable(f"the record {name} has {len(rows)} rows with {figures}, and not one")
        return rows[0]


def folder(build: Path) -> Path:
    return build.resolve().with_name("results")


def hardware() -> dict[str, Any]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "cpu": model[1] if model else platform.machine(),
        "cpus": len(os.sched_getaffinity(0)),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"),
        "kernel": platform.release(),
    }


def settings() -> list[str]:
    """Those that the jobs inherit, less the secrets."""
    return [f"{k}={v}" for k, v in os.environ.items() if re.match(r"PLAIT_(?!.*KEY)", k)]


def software(build: Path) -> dict[str, Any]:
    def look_up(name: str, paths: Iterable[Path]) -> str:
        texts = "".join(path.read_text() for path in paths)
        found = re.search(rf'\b{name}[ =]"(.*)"', texts)
        return found[1] if found else "unknown"

    compilers = sorted(build.glob("CMakeFiles/*/CMakeCCompiler.cmake"))
    family, version = (look_up(f"CMAKE_C_COMPILER_{key}", compilers) for key in ("ID", "VERSION"))
    return {
        "system": look_up("PRETTY_NAME", Path("/etc").glob("os-release")),
        "compiler": f"{family.replace('GNU', 'gcc')} {version}",
        "settings": settings(),
    }


def ask_git(*words: str) -> str:
    """Empty where there is no git or no repository, as in an unpacked archive."""
    try:
        done = subprocess.run(["git", "-C", str(ROOT), *words], capture_output=True, text=True)
    except OSError:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""


# Taken at the start, since the tree may move on during a long experiment.
COMMIT = ask_git("rev-parse", "HEAD")
CHANGED = bool(
    ask_git("--no-optional-locks", "status", "--porcelain", "--", ":!docs", ":!README.md")
)
STARTED = time.monotonic()


def save(
    build: Path, name: str, data: object, rows: Iterable[Row] = (), started: float = STARTED
) -> None:
    """Takes the monotonic time at which the experiment started, if that is not with the script."""
    seconds = time.monotonic() - started
    origin = (COMMIT, CHANGED, hardware(), software(build))
    record = Record(data, list(rows), *origin, time.time(), seconds)
    path = folder(build) / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({"format": FORMAT, **dataclasses.asdict(record)}, indent=1))
    partial.replace(path)


def discard(build: Path, name: str) -> None:
    (folder(build) / f"{name}.json").unlink(missing_ok=True)


def read(path: Path) -> Record:
    try:
        fields = json.loads(path.read_text())
        if (found := fields.pop("format")) != FORMAT:
            raise Unreadable(f"{path} has format {found}, not {FORMAT}; run its experiment again")
        return Record(**{**fields, "rows": [Row(**row) for row in fields["rows"]]})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unreadable(f"{path} is not a record: {error!r}") from error


def load(build: Path) -> Records:
    return Records({path.stem: read(path) for path in sorted(folder(build).glob("*.json"))})
