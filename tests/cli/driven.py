"""Drives a job's events by files, so that each comes when the test has seen what it waits for."""

from __future__ import annotations

import contextlib
import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from program import PATIENCE_S, PLAIT, environment

ENDURE = (PLAIT, "bench", "endure", "--json", "--time", "off", "--bytes", "20K")


class Job:
    def __init__(self, folder: Path, launcher: subprocess.Popen[bytes]) -> None:
        self.folder = folder
        self.launcher = launcher

    def out(self) -> str:
        return (self.folder / "out").read_text()

    def err(self) -> str:
        return (self.folder / "err").read_text()

    def until(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            over = self.launcher.poll() is not None or time.monotonic() > deadline
            if condition():
                return
            assert not over, f"it did not happen:\n{self.out()[-1000:]}\n{self.err()}"
            time.sleep(0.02)

    def set_off(self, name: str) -> None:
        """Brings about the events that wait for ./NAME."""
        (self.folder / name).touch()
        self.until(lambda: f"at ./{name}, " in self.err())

    def status(self) -> int:
        return self.launcher.wait(PATIENCE_S)

    # The rest is for jobs of ENDURE.

    def lines(self, kind: str) -> list[dict[str, Any]]:
        whole = self.out().split("\n")[:-1]
        return [json.loads(line) for line in whole if line.startswith(f'{{"event": "{kind}"')]

    def await_calls(self, *members: int) -> None:
        """Until each of them has ended a call in the group of exactly those."""

        def all_reduce() -> bool:
            groups = {each["rank"]: each for each in self.lines("group")}
            calls = {each["rank"]: each for each in self.lines("call")}
            return all(
                rank in calls
                and rank in groups
                and groups[rank]["members"] == list(members)
                and calls[rank]["start"] >= groups[rank]["clock"]
                for rank in members
            )

        self.until(all_reduce)

    def await_exit(self, rank: int) -> dict[str, Any]:
        """Returns its last error."""
        self.until(lambda: f"rank {rank} exited with status 1\n" in self.err())
        return [each for each in self.lines("error") if each["rank"] == rank][-1]

    def finish(self) -> list[int]:
        """Ends the run, which must succeed, and returns the ranks that got to its end."""
        self.launcher.send_signal(signal.SIGUSR1)
        assert self.status() == 0, self.err()
        ends = self.lines("end")
        assert len({end["calls"] for end in ends}) == 1, ends
        assert not self.lines("wrong"), self.err()
        return sorted(end["rank"] for end in ends)


@contextlib.contextmanager
def driven(options: str, *command: str, **settings: str) -> Iterator[Job]:
    """The job runs in a folder of its own."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        launcher = stack.enter_context(
            subprocess.Popen(
                [PLAIT, *options.split(), "--", *command],
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context((folder / "out").open("a")),
                stderr=stack.enter_context((folder / "err").open("a")),
                cwd=folder,
                env=environment(**settings),
            )
        )
        stack.callback(launcher.kill)
        yield Job(folder, launcher)
