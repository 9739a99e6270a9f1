"""Starts a trainer's ranks on loopback, and keeps them from running ahead of the test.

They print into a pipe that holds one line. So rank 0, and with it the job, is never more than two
lines past the last one that was read, however slow the test is.
"""

from __future__ import annotations

import contextlib
import fcntl
import gzip
import math
import os
import re
import secrets
import select
import socket
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

DATA = Path("/usr/share/datasets/fashion-mnist")
# No test waits this long unless it is failing.
PATIENCE_S = 120
F_SETPIPE_SZ = 1031
EPOCH = r"epoch (\d+)/\d+: loss ([\d.]+), test accuracy ([\d.]+)%"
IDENTICAL = "the weights are identical on all ranks"


def write_sample(folder: Path, train: int, test: int) -> None:
    """The first images of Fashion-MNIST."""
    for part, count in (("train", train), ("t10k", test)):
        for kind, sides in (("images-idx3", (28, 28)), ("labels-idx1", ())):
            with gzip.open(DATA / f"{part}-{kind}-ubyte.gz") as whole:
                header = bytearray(whole.read(8 + 4 * len(sides)))
                struct.pack_into(">I", header, 4, count)
                body = whole.read(count * math.prod(sides))
            (folder / f"{part}-{kind}-ubyte").write_bytes(header + body)


@contextlib.contextmanager
def free_port_pair() -> Iterator[int]:
    """Bound but not listening, they are given to nobody else, and rank 0 can still take them."""
    while True:
        with socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", 0))
            port = first.getsockname()[1]
            try:
                second.bind(("127.0.0.1", port + 1))
            except (OSError, OverflowError):
                continue
            for each in (first, second):
                each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            yield port
            return


class Job(contextlib.ExitStack):
    def __init__(self, command: Sequence[object], size: int, folder: Path, **variables: str):
        super().__init__()
        self.command, self.folder = [str(word) for word in command], folder
        self.ranks: list[subprocess.Popen[bytes]] = []
        self.killed: set[int] = set()
        self.said = ""
        self.port = self.enter_context(free_port_pair())
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("PLAIT_")} | {
            "PLAIT_IFACES": "lo",
            "PLAIT_KEY": secrets.token_hex(),
            "PLAIT_LOG": "info",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(self.port),
            "WORLD_SIZE": str(size),
            "OPENBLAS_NUM_THREADS": "1",
            **variables,
        }
        # With O_DIRECT each write takes a page of the pipe.
        self.lines, writing = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
        self.callback(os.close, self.lines)
        fcntl.fcntl(writing, F_SETPIPE_SZ, 1)
        for rank in range(size):
            self._start(self.command, writing, RANK=str(rank))
        os.close(writing)

    def _start(self, command: list[str], output: int | None, **variables: str) -> int:
        number = len(self.ranks)
        with open(self.folder / f"log.{number}", "w") as log:
            rank = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log if output is None else output,
                stderr=log,
                env=self.variables | variables,
            )
        self.ranks.append(rank)
        self.callback(rank.wait)
        self.callback(rank.kill)
        return number

    def log(self, rank: int) -> str:
        return (self.folder / f"log.{rank}").read_text()

    def __str__(self) -> str:
        logs = (f"-- rank {rank}\n{self.log(rank)}" for rank in range(len(self.ranks)))
        return "\n" + self.said + "".join(logs)

    def read_line(self) -> str:
        """Empty once the first ranks have all ended."""
        assert select.select([self.lines], [], [], PATIENCE_S)[0], f"the job is stuck{self}"
        line = os.read(self.lines, select.PIPE_BUF).decode()
        self.said += line
        return line

    def read_until(self, pattern: str) -> str:
        while not re.search(pattern, line := self.read_line()):
            assert line, f"the job has ended without saying {pattern!r}{self}"
        return line

    def await_log(self, text: str, rank: int) -> None:
        """Waits until any rank has logged the text, for as long as the given one runs."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            running = self.ranks[rank].poll() is None and time.monotonic() < deadline
            if any(text in self.log(each) for each in range(len(self.ranks))):
                return
            assert running, f"no rank has said {text!r}{self}"
            time.sleep(0.005)

    def kill(self, rank: int) -> None:
        self.killed.add(rank)
        self.ranks[rank].kill()
        self.ranks[rank].wait()

    def join(self, *options: object) -> int:
        """Returns the new rank once it waits for the job's next admission."""
        command = [*self.command, *map(str, options)]
        rank = self._start(command, None, PLAIT_JOIN=f"127.0.0.1:{self.port}")
        self.await_log("waits to join", rank)
        return rank

    def finish(self) -> dict[int, int]:
        """Returns the exit status of each rank that was not killed."""
        while self.read_line():
            pass
        codes = [each.wait(PATIENCE_S) for each in self.ranks]
        return {rank: code for rank, code in enumerate(codes) if rank not in self.killed}

    def last_epoch(self) -> tuple[int, float, float]:
        """Its number, loss and accuracy."""
        epoch, loss, accuracy = re.findall(EPOCH, self.said)[-1]
        return int(epoch), float(loss), float(accuracy)
