"""The lab's events on whole hosts and switches, judged by the packets that still arrive."""

from __future__ import annotations

import contextlib
import itertools
import socket
import unittest

from labs import Lab, eventually, needs_namespaces, running
from test_links import CABLE, IFF_RUNNING, IFF_UP, LinkTest, nic_state, two_spines

from driven import driven

AWAIT_END = "until [ -e end ]; do sleep 0.01; done"
STAR = (
    {name: {"x": f"10.0.0.{i + 1}"} for i, name in enumerate("abcd")},
    *(f"{name}/x s" for name in "abcd"),
)
MANAGEMENT = "198.19.128."


def pairs(*sides: tuple[int, ...]) -> set[tuple[int, int]]:
    return {pair for side in sides for pair in itertools.permutations(side, 2)}


@needs_namespaces
class Packets(LinkTest):
    def assert_passing(self, lab: Lab, network: str, expected: set[tuple[int, int]]) -> None:
        """Every host sends datagrams to every other, until the expected ones have come twice."""
        family = socket.AF_INET6 if ":" in network else socket.AF_INET
        hosts = range(len(lab.agents))
        heard: list[tuple[int, int]] = []

        def exchange() -> bool:
            for source, target in itertools.permutations(hosts, 2):
                with contextlib.suppress(OSError):
                    ends[source].sendto(b"%d" % source, ends[target].getsockname())
            for target in hosts:
                with contextlib.suppress(BlockingIOError):
                    while True:
                        heard.append((int(ends[target].recv(8)), target))
            rounds.append(None)
            return len(rounds) > 2 and all(heard.count(pair) > 1 for pair in expected)

        with contextlib.ExitStack() as stack:
            ends = [stack.enter_context(lab.open(i, family, socket.SOCK_DGRAM)) for i in hosts]
            rounds: list[None] = []
            for host, end in enumerate(ends):
                end.bind((f"{network}{host + 1}", 0))
                end.setblocking(False)
            eventually(exchange, "the datagrams arrive")
        self.assertEqual(set(heard), expected)

    def test_silence_in_one_direction(self) -> None:
        steps = {
            "silence:b/x:out": {(0, 1)},
            "silence:b/x:in": {(1, 0)},
            "silence:a-b:out": {(1, 0)},
            "silence:b-a:out": {(0, 1)},
        }
        flags = [
            f"--at=./{i}:{event}" for i, step in enumerate(steps) for event in ("restore:a/x", step)
        ]
        with running(2, *flags, self.file(*CABLE)) as lab:
            for i, expected in enumerate(steps.values()):
                lab.set_off(str(i), "silenced")
                self.assert_passing(lab, "10.0.0.", expected)

    def test_a_switch_or_a_host_stands_for_its_links(self) -> None:
        flags = ("./1:cut:s", "./2:restore:s", "./3:silence:d", "./4:restore:d")
        everyone = pairs((0, 1, 2, 3))
        with running(4, *(f"--at={each}" for each in flags), self.file(*STAR)) as lab:
            lab.set_off("1", "cut s")
            eventually(lambda: all(nic_state(lab, i, "x") == IFF_UP for i in range(4)), "it is cut")
            self.assert_passing(lab, "10.0.0.", set())
            self.assert_passing(lab, MANAGEMENT, everyone)
            lab.set_off("2", "restored s")
            self.assert_passing(lab, "10.0.0.", everyone)
            lab.set_off("3", "silenced d")
            self.assertEqual(nic_state(lab, 3, "x"), IFF_UP | IFF_RUNNING)
            for network in ("10.0.0.", MANAGEMENT):
                self.assert_passing(lab, network, pairs((0, 1, 2)))
            lab.set_off("4", "restored d")
            self.assert_passing(lab, MANAGEMENT, everyone)

    def test_partitions_divide_every_network_until_they_heal(self) -> None:
        flags = ("--at=./1:partition:b,d", "--at=./2:partition:a", "--at=./3:heal")
        with running(4, *flags, self.file(*STAR)) as lab:
            for name, words, expected in (
                ("1", "parted b,d from the rest", pairs((0, 2), (1, 3))),
                ("2", "parted a", pairs((1, 3))),
                ("3", "healed", pairs((0, 1, 2, 3))),
            ):
                lab.set_off(name, words)
                for network in ("10.0.0.", MANAGEMENT):
                    self.assert_passing(lab, network, expected)

    def test_routed_networks_come_back_from_a_partition_and_a_cut(self) -> None:
        events = ("./1:partition:a", "./2:cut:a/x", "./2:cut:l1", "./2:heal")
        events += ("./3:restore:l1", "./3:restore:a/x")
        for network in ("10.0.0.", "fd00::"):
            fabric = self.file(*two_spines(f"{network}1", f"{network}2"))
            with running(2, *(f"--at={each}" for each in events), fabric) as lab:
                for name, words in (("1", "parted"), ("2", "healed")):
                    lab.set_off(name, words)
                    self.assert_passing(lab, network, set())
                lab.set_off("3", "restored a/x")
                self.assert_passing(lab, network, pairs((0, 1)))

    def test_a_reset_ends_the_connections_of_one_nic(self) -> None:
        with contextlib.ExitStack() as stack:
            lab = stack.enter_context(running(4, "--at=./go:reset:a/x", self.file(*STAR)))
            listener = stack.enter_context(lab.open(0, socket.AF_INET6))
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            listener.bind(("::", 7))
            listener.listen()

            def connect(address: str) -> tuple[socket.socket, socket.socket]:
                caller = stack.enter_context(lab.open(1, socket.AF_INET))
                caller.connect((address, 7))
                return caller, stack.enter_context(listener.accept()[0])

            doomed, spared = connect("10.0.0.1"), connect(f"{MANAGEMENT}1")
            (lab.folder / "go").touch()
            eventually(lambda: "reset" in lab.stderr(), "the lab has tried")
            if "INET_DIAG_DESTROY" in lab.stderr():
                self.skipTest("this kernel cannot reset connections")
            self.assertIn("reset a/x - s: 1 connection ", lab.stderr())
            self.assertRaises(ConnectionResetError, doomed[0].recv, 1)
            self.assertRaises(ConnectionAbortedError, doomed[1].recv, 1)
            for caller, callee in (spared, connect("10.0.0.1")):
                caller.send(b"x")
                self.assertEqual(callee.recv(1), b"x")


@needs_namespaces
class Ranks(unittest.TestCase):
    def test_a_crash_takes_a_hosts_ranks_and_one_may_start_there_again(self) -> None:
        flags = "lab -q rails:2@1Gbit --ranks-per-host 2 --keep-going --at ./a:crash:h1"
        flags += " --at ./b:restore:h1 --at ./b:join:h1"
        script = f"echo $(uname -n) $LOCAL_RANK $PLAIT_JOIN; {AWAIT_END}"
        with driven(flags, "sh", "-c", script) as job:
            job.set_off("a")
            job.until(lambda: all(f"rank {i} was killed" in job.err() for i in (2, 3)))
            job.set_off("b")
            job.until(lambda: "started rank 4 on h1" in job.err())
            (job.folder / "end").touch()
            self.assertEqual(job.status(), 0)
            self.assertIn(f"[4] h1 2 {MANAGEMENT}1,{MANAGEMENT}2\n", job.out())
            self.assertEqual(job.err().count("was killed"), 2)

    def test_ranks_that_are_cut_off_may_fail(self) -> None:
        for event, status in {
            "partition:h1": 0,
            "silence:h1": 0,
            "partition:h0": 1,
            "cut:h1/eth0": 1,
        }.items():
            flags = f"lab -q rails:2@1Gbit --keep-going --at ./a:{event}"
            with self.subTest(event), driven(flags, "sh", "-c", f"{AWAIT_END}; exit $RANK") as job:
                job.set_off("a")
                (job.folder / "end").touch()
                self.assertEqual(job.status(), status)


if __name__ == "__main__":
    unittest.main()
