"""The networks that plait lab builds, judged by the traffic that they carry."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import itertools
import socket
import struct
import tempfile
import threading
import time
import unittest
from pathlib import Path

from labs import Lab, eventually, fabric_file, needs_namespaces, running

from program import PATIENCE_S

SIZE = 200_000
SIOCGIFFLAGS = 0x8913
IFF_UP, IFF_RUNNING = 0x1, 0x40

CABLE = ({"a": {"x": "10.0.0.1"}, "b": {"x": "10.0.0.2"}}, "a/x b/x")
TRIANGLE = (
    {
        "a": {"b": "10.0.0.1", "c": "10.0.2.2"},
        "b": {"c": "10.0.1.1", "a": "10.0.0.2"},
        "c": {"a": "10.0.2.1", "b": "10.0.1.2"},
    },
    *("a/b b/a", "b/c c/b", "c/a a/c"),
)


def two_spines(first: str, second: str) -> tuple:
    trunks = (f"{leaf} {spine}" for leaf in ("l0", "l1") for spine in ("s0", "s1"))
    return ({"a": {"x": first}, "b": {"x": second}}, "a/x l0", "b/x l1", *trunks)


def nic_state(lab: Lab, host: int, nic: str) -> int:
    with lab.open(host, socket.AF_INET, socket.SOCK_DGRAM) as probe:
        answer = fcntl.ioctl(probe, SIOCGIFFLAGS, struct.pack("40s", nic.encode()))
    return int(struct.unpack_from("H", answer, 16)[0]) & (IFF_UP | IFF_RUNNING)


@needs_namespaces
class LinkTest(unittest.TestCase):
    def file(self, *fabric) -> str:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return fabric_file(Path(folder.name), *fabric)

    def assert_carried(self, lab: Lab, source: str, target: str) -> None:
        self.assertGreater(lab.sent(source, target), SIZE)
        self.assertLess(0, lab.sent(target, source))
        self.assertLess(lab.sent(target, source), SIZE / 10)

    def assert_idle(self, lab: Lab, one: str, other: str) -> None:
        self.assertEqual((lab.sent(one, other), lab.sent(other, one)), (0, 0))


class Wiring(LinkTest):
    def test_bytes_are_counted_on_their_links_alone(self) -> None:
        hosts = {name: {"x": f"10.0.0.{i + 1}"} for i, name in enumerate("abc")}
        with running(3, self.file(hosts, "a/x s", "t b/x", "c/x s", "s t")) as lab:
            lab.transfer(0, 1, "10.0.0.2", SIZE)
        for source, target in (("a/x", "s"), ("s", "t"), ("t", "b/x")):
            self.assert_carried(lab, source, target)
        self.assert_idle(lab, "c/x", "s")
        self.assert_idle(lab, "a/mgmt", "mgmt")
        self.assertEqual([link["fabric_bps"] for link in lab.report["links"]], [10**9] * 4)

    def test_management_is_limited_both_ways(self) -> None:
        with running(2, "rails:2@1Gbit") as lab:
            for source in (0, 1):
                start = time.monotonic()
                lab.transfer(source, 1 - source, f"198.19.128.{2 - source}", SIZE)
                self.assertGreater(time.monotonic() - start, (SIZE - 32768) * 8 / 10e6)
        self.assertGreater(lab.sent("h1/mgmt", "mgmt"), SIZE)

    def test_a_full_queue_drops(self) -> None:
        with running(2, "--at", "0s:slow:a/x:1Mbit", self.file(*CABLE)) as lab:
            lab.await_event("slowed a/x - b/x to 1Mbit")
            with lab.open(0, socket.AF_INET, socket.SOCK_DGRAM) as sender:
                for _ in range(200):
                    sender.sendto(bytes(8000), ("10.0.0.2", 9))
        forwards, backwards = lab.report["links"][0]["drops"]
        self.assertGreater(forwards, 0)
        self.assertEqual(backwards, 0)

    def test_networks_whose_addresses_interleave(self) -> None:
        hosts = {"a": {"x": "10.0.0.1", "y": "10.0.0.3"}, "b": {"x": "10.0.0.7", "y": "10.0.0.2"}}
        for nic, other in ("xy", "yx"):
            with running(2, self.file(hosts, "a/x b/x", "a/y b/y")) as lab:
                self.assertEqual(lab.transfer(0, 1, hosts["b"][nic], SIZE), hosts["a"][nic])
            self.assert_carried(lab, f"a/{nic}", f"b/{nic}")
            self.assert_idle(lab, f"a/{other}", f"b/{other}")

    def test_two_nics_in_one_subnet(self) -> None:
        hosts = {"a": {"x": "10.0.0.1", "y": "10.0.0.2"}, "b": {"x": "10.0.0.3", "y": "10.0.0.4"}}
        fabric = self.file(hosts, "a/x s", "a/y s", "b/x s", "b/y s")
        for binding in ({"bind": "10.0.0.2"}, {"nic": "y"}):
            with running(2, fabric) as lab:
                lab.transfer(0, 1, "10.0.0.4", SIZE, **binding)
            self.assert_carried(lab, "a/y", "s")
            self.assert_carried(lab, "s", "b/y")
            self.assert_idle(lab, "a/x", "s")
            self.assert_idle(lab, "b/x", "s")

    def test_missing_addresses_are_made_up(self) -> None:
        hosts = {"a": {"x": "", "y": ""}, "b": {"x": "10.0.1.1", "y": ""}}
        with running(2, self.file(hosts, "a/x b/x", "a/y b/y")) as lab:
            self.assertEqual(lab.transfer(0, 1, "10.0.1.1"), "10.0.1.2")
            self.assertEqual(lab.transfer(0, 1, "10.0.2.2"), "10.0.2.1")

    def test_flows_spread_over_spines(self) -> None:
        for first, second in (("10.0.0.1", "10.0.0.2"), ("fd00::1", "fd00::2")):
            with running(2, self.file(*two_spines(first, second))) as lab:
                for _ in range(40):
                    self.assertEqual(lab.transfer(0, 1, second, 5000), first)
            for spine in ("s0", "s1"):
                self.assertGreater(lab.sent(spine, "l1"), 5000)


class Routes(LinkTest):
    def test_hosts_do_not_forward_unasked(self) -> None:
        with running(3, self.file(*TRIANGLE)) as lab, self.assertRaises(OSError) as caught:
            lab.transfer(0, 1, "10.0.1.1")
        self.assertEqual(caught.exception.errno, errno.ENETUNREACH)

    def test_every_address_is_reached_over_the_fabric(self) -> None:
        for form in ("10.0.{}.{}", "fd00:{}::{}"):
            hosts = {
                f"h{i}": {"next": form.format(i, 1), "last": form.format((i - 1) % 5, 2)}
                for i in range(5)
            }
            ring = (f"h{i}/next h{(i + 1) % 5}/last" for i in range(5))
            with running(5, "--routes", self.file(hosts, *ring)) as lab:
                for source, target in itertools.permutations(range(5), 2):
                    for address in hosts[f"h{target}"].values():
                        lab.transfer(source, target, address)
                lab.transfer(0, 2, hosts["h2"]["next"], SIZE)
            self.assertGreater(lab.sent("h1/next", "h2/last"), SIZE)
            self.assertLess(lab.sent("h0/last", "h4/next"), SIZE)
            self.assertEqual([link["bytes"] for link in lab.report["management"]], [[0, 0]] * 5)

    def test_a_failed_link_is_gone_round(self) -> None:
        with running(3, "--routes", "--fail", "a-b", self.file(*TRIANGLE)) as lab:
            self.assertEqual(nic_state(lab, 0, "b"), IFF_UP)
            lab.transfer(0, 1, "10.0.0.2", SIZE)
        self.assertEqual(len(lab.report["links"]), 2)
        self.assert_carried(lab, "c/b", "b/c")


class Events(LinkTest):
    def test_cut_takes_carrier_from_both_ends(self) -> None:
        start = time.monotonic()
        with running(2, "--at", "1h:restore:a/x", "--at=0.3s:cut:a/x", self.file(*CABLE)) as lab:
            lab.await_event("plait lab: at 0.3s, cut a/x - b/x (clock ")
            self.assertGreater(time.monotonic() - start, 0.3)
            eventually(
                lambda: nic_state(lab, 0, "x") == nic_state(lab, 1, "x") == IFF_UP,
                "carrier is lost",
            )
            self.assertNotIn("restored", lab.stderr())

    def test_silence_gives_no_sign(self) -> None:
        with running(2, "--at", "0s:silence:a/x", self.file(*CABLE)) as lab:
            lab.await_event("silenced")
            for host in (0, 1):
                self.assertEqual(nic_state(lab, host, "x"), IFF_UP | IFF_RUNNING)
                # Nothing listens there, so a live link would bring a refusal.
                with lab.open(host, socket.AF_INET) as caller, self.assertRaises(socket.timeout):
                    caller.settimeout(0.2)
                    caller.connect((f"10.0.0.{2 - host}", 9))
        self.assertGreater(lab.sent("a/x", "b/x"), 0)

    def test_slow_limits_both_ways(self) -> None:
        with running(2, "--at", "0s:slow:a/x:8Mbit", self.file(*CABLE)) as lab:
            lab.await_event("slowed")
            for source in (0, 1):
                start = time.monotonic()
                lab.transfer(source, 1 - source, f"10.0.0.{2 - source}", SIZE)
                self.assertGreater(time.monotonic() - start, (SIZE - 32768) * 8 / 8e6)

    def test_a_busy_link_survives_being_slowed(self) -> None:
        # At the first rate the queue is full of bundles that the second one's bucket cannot hold.
        flags = ("--at=0s:slow:a/x:400Mbit", "--at=./go:slow:a/x:100Mbit")
        with contextlib.ExitStack() as stack:
            lab = stack.enter_context(running(2, *flags, self.file(*CABLE)))
            listener, sender = (stack.enter_context(lab.open(i, socket.AF_INET)) for i in (1, 0))
            listener.bind(("10.0.0.2", 7))
            listener.listen()
            sender.connect(("10.0.0.2", 7))
            receiver = stack.enter_context(listener.accept()[0])
            receiver.settimeout(PATIENCE_S)
            stream = stack.enter_context(receiver.makefile("rb"))
            writer = threading.Thread(target=sender.sendall, args=(bytes(40 * SIZE),))
            writer.start()
            stream.read(10 * SIZE)
            lab.set_off("go", "slowed")
            self.assertEqual(len(stream.read(30 * SIZE)), 30 * SIZE)
            writer.join()

    def test_restore_undoes_everything(self) -> None:
        # At that rate, the transfer would take longer than the test waits.
        actions = ("slow:a/b:10Kbit", "silence:a/b", "cut:a/b", "restore:a/b")
        flags = (f"--at=0s:{action}" for action in actions)
        with running(3, "--routes", *flags, self.file(*TRIANGLE)) as lab:
            lab.await_event("restored")
            lab.transfer(0, 1, "10.0.1.1", SIZE)
        self.assert_carried(lab, "a/b", "b/a")

    def test_switches_route_round_a_cut(self) -> None:
        fabric = self.file(*two_spines("10.0.0.1", "10.0.0.2"))
        flags = ("--at=0s:cut:l0-s1", "--at=0s:restore:l0-s1", "--at=0s:cut:l1-s0")
        with running(2, *flags, fabric) as lab:
            lab.await_event("cut l1 - s0")
            for _ in range(20):
                lab.transfer(0, 1, "10.0.0.2")
        self.assert_idle(lab, "l0", "s0")


if __name__ == "__main__":
    unittest.main()
