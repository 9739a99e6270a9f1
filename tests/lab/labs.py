"""Starts labs, and lets a test send traffic between their hosts."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from program import PATIENCE_S, PLAIT, environment

AGENT = Path(__file__).resolve().with_name("agent.py")
# The options of subprocess that make root an ordinary user.
UNPRIVILEGED: dict[str, Any] = (
    {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
)


def namespaces_work(**options: Any) -> bool:
    """Asks without plait, so that a broken lab cannot excuse its tests."""
    words = ["unshare", "-Urnm", "mount", "-t", "sysfs", "sysfs", "/sys"]
    try:
        return subprocess.run(words, capture_output=True, cwd="/", **options).returncode == 0
    except OSError:
        return False


needs_namespaces = unittest.skipUnless(
    namespaces_work(), "this system does not allow user and network namespaces"
)


def eventually(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.01)


def fabric_file(folder: Path, hosts: dict[str, dict[str, str]], *links: str) -> str:
    """A link is "END END". Every end without a NIC is a switch."""
    ends = [link.split() for link in links]
    fabric = {
        "version": 1,
        "hosts": hosts,
        "switches": sorted({end for pair in ends for end in pair if "/" not in end}),
        "links": [{"between": pair, "rate": "1Gbit"} for pair in ends],
    }
    path = folder / "fabric.json"
    path.write_text(json.dumps(fabric))
    return str(path)


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


class Lab:
    """Its hosts are known by number. Once it has ended, it has a report."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.agents: dict[int, socket.socket] = {}
        self.report: dict[str, Any] = {}

    def stderr(self) -> str:
        return (self.folder / "stderr").read_text()

    def await_event(self, words: str) -> None:
        eventually(lambda: words in self.stderr(), f"the lab says {words!r}")

    def set_off(self, name: str, words: str) -> None:
        """Brings about the events that wait for ./NAME, up to the one with those words."""
        (self.folder / name).touch()
        self.await_event(f"at ./{name}, {words}")

    def open(self, host: int, family: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
        self.agents[host].send(b"%d %d" % (family, kind))
        made = socket.socket(fileno=socket.recv_fds(self.agents[host], 1, 1)[1][0])
        made.settimeout(PATIENCE_S)
        return made

    def transfer(
        self, source: int, target: int, address: str, size: int = 1, bind: str = "", nic: str = ""
    ) -> str:
        """Sends so many bytes over TCP, and returns the address that they came from."""
        family = family_of(address)
        with self.open(target, family) as listener, self.open(source, family) as sender:
            listener.bind((address, 0))
            listener.listen()
            if bind:
                sender.bind((bind, 0))
            if nic:
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, nic.encode())
            sender.connect(listener.getsockname())
            receiver, origin = listener.accept()
            with receiver, receiver.makefile("rb") as stream:
                receiver.settimeout(PATIENCE_S)
                writer = threading.Thread(target=sender.sendall, args=(bytes(size),))
                writer.start()
                assert len(stream.read(size)) == size
                writer.join()
        return str(origin[0])

    def sent(self, source: str, target: str) -> int:
        """Bytes from one end of a link to the other."""
        for link in self.report["links"] + self.report["management"]:
            if sorted(link["ends"]) == sorted([source, target]):
                return int(link["bytes"][link["ends"].index(source)])
        raise AssertionError(f"the report has no link {source} - {target}")


def meet_agents(lab: Lab, job: subprocess.Popen[bytes], door: socket.socket, hosts: int) -> None:
    def all_have_come() -> bool:
        assert job.poll() is None, lab.stderr()
        with contextlib.suppress(BlockingIOError):
            while True:
                agent = door.accept()[0]
                agent.settimeout(PATIENCE_S)
                lab.agents[int(agent.recv(16))] = agent
        return len(lab.agents) == hosts

    door.setblocking(False)
    eventually(all_have_come, "all hosts are up")


@contextlib.contextmanager
def running(hosts: int, *arguments: str) -> Iterator[Lab]:
    with contextlib.ExitStack() as stack:
        lab = Lab(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        door = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        door.bind(str(lab.folder / "door"))
        door.listen(hosts)
        report = lab.folder / "report"
        agent = [sys.executable, "-IS", AGENT, door.getsockname()]
        job = stack.enter_context(
            subprocess.Popen(
                [PLAIT, "lab", "--report", report, *arguments, "--", *agent],
                stdin=subprocess.DEVNULL,
                stderr=stack.enter_context((lab.folder / "stderr").open("w")),
                cwd=lab.folder,
                env=environment(),
            )
        )
        stack.callback(job.kill)
        try:
            meet_agents(lab, job, door, hosts)
            yield lab
        finally:
            for each in lab.agents.values():
                each.close()
        assert job.wait(PATIENCE_S) == 0, lab.stderr()
        lab.report = json.loads(report.read_text())
