"""plait probe and PLAIT_FABRIC, on the fabrics of plait lab."""

from __future__ import annotations

import json
import re
import tempfile
import unittest
from pathlib import Path

from labs import needs_namespaces

from program import PLAIT, environment, plait

RAILS = "rails:3@200Mbit,200Mbit"
JOB = f"'{PLAIT}' bench barrier"


def networks(text: str) -> list[str]:
    """Each as its NICs in one line."""
    found: dict[str, list[str]] = {}
    for one, other in re.findall(r"between: \[(\S+), (\S+)\]", text):
        found.setdefault(other, [other] if "/" in other else []).append(one)
    return sorted(" ".join(sorted(nics)) for nics in found.values())


def rails(hosts: int = 3) -> dict:
    """What the generator makes."""
    names = [f"h{i}" for i in range(hosts)]
    return {
        "version": 1,
        "hosts": {
            name: {f"eth{j}": f"198.18.{j + 1}.{i + 1}" for j in range(2)}
            for i, name in enumerate(names)
        },
        "switches": ["s0", "s1"],
        "links": [
            {"between": [f"{name}/eth{j}", f"s{j}"], "rate": "200Mbit"}
            for name in names
            for j in range(2)
        ],
    }


def silence(rank: int, nic: str) -> str:
    """A command for the ranks. Unlike the lab's --at 0s, it is sure to come before the probes."""
    chain = f"type filter hook input priority 0; iifname {nic} drop;"
    wall = f"nft 'table inet wall {{ chain in {{ {chain} }}; }}'"
    return f"[ $RANK != {rank} ] || PATH=$PATH:/usr/sbin:/sbin {wall}"


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.output = self.folder / "found.yaml"

    def file(self, fabric: dict, name: str = "fabric.json") -> str:
        (self.folder / name).write_text(json.dumps(fabric))
        return str(self.folder / name)


class Command(InFolder):
    def test_help_and_wrong_calls(self) -> None:
        self.assertIn("PLAIT_FABRIC", plait("probe", "--help").stdout)
        self.assertEqual(plait("probe", "out.yaml").returncode, 2)
        self.assertEqual(plait("probe", "-o").returncode, 2)

    def test_one_host_is_a_fabric_too(self) -> None:
        done = plait("run", "-n", "2", "--", PLAIT, "probe", "-o", str(self.output))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(plait("probe").stdout, self.output.read_text())
        given = environment(PLAIT_FABRIC=str(self.output))
        self.assertEqual(plait("bench", "barrier", env=given).returncode, 0)

    def test_a_failure_leaves_the_file_alone(self) -> None:
        self.output.write_text("old")
        done = plait("probe", "-o", str(self.output), env=environment(PLAIT_TIMEOUT="soon"))
        self.assertEqual((done.returncode, self.output.read_text()), (1, "old"))
        self.assertIn("cannot write", plait("probe", "-o", f"{self.output}/x").stderr)
        self.assertEqual(list(self.folder.iterdir()), [self.output])


@needs_namespaces
class Probe(InFolder):
    def probe(self, *lab: str, script: str = ":") -> list[str]:
        command = ("sh", "-c", f"{script}; '{PLAIT}' probe -o '{self.output}'")
        done = plait("lab", "-q", *lab, "--", *command, env=environment(PLAIT_IFACES="^mgmt"))
        self.assertEqual(done.returncode, 0, done.stderr)
        return networks(self.output.read_text())

    def test_a_bcube_is_found_and_its_file_works(self) -> None:
        rows = [[3 * i + j for j in range(3)] for i in range(3)]
        expected = [
            " ".join(f"h{host}/eth{level}" for host in line)
            for level, lines in enumerate((rows, zip(*rows)))
            for line in lines
        ]
        self.assertEqual(self.probe("--routes", "bcube:3x3@400Mbit"), sorted(expected))
        self.assertEqual(plait("plan", str(self.output), "--bytes", "1M").returncode, 0)
        given = environment(PLAIT_FABRIC=str(self.output), PLAIT_LOG="info")
        done = plait("lab", "-q", "bcube:3x3@400Mbit", "--", "sh", "-c", JOB, env=given)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"found\.yaml in \S+: 9 hosts, 6 switches, 18 links")

    def test_cables_and_a_dead_one(self) -> None:
        found = self.probe("ring:3@200Mbit", script=silence(0, "eth0"))
        self.assertEqual(found, ["h0/eth1 h2/eth0", "h1/eth0 h2/eth1"])
        self.assertIn("# left out: h0/eth0, which is on no network", self.output.read_text())

    def test_nics_in_one_subnet_are_told_apart_by_their_wires(self) -> None:
        fabric = rails()
        for i, nics in enumerate(fabric["hosts"].values()):
            nics.update(eth0=f"198.18.1.{2 * i + 1}", eth1=f"198.18.1.{2 * i + 2}")
        apart = [f"h0/eth{j} h1/eth{j} h2/eth{j}" for j in range(2)]
        self.assertEqual(self.probe(self.file(fabric)), apart)
        fabric["links"].append({"between": ["s0", "s1"], "rate": "1Gbit"})
        self.assertEqual(self.probe(self.file(fabric)), [" ".join(sorted(" ".join(apart).split()))])

    def test_a_job_avoids_a_slow_network_beside_its_only_other(self) -> None:
        # So far apart that no load on the machine brings them within a factor of 8.
        uneven = "rails:3@400Mbit,1Mbit"
        self.assertEqual(self.probe(uneven), ["h0/eth0 h1/eth0 h2/eth0"])
        self.assertIn("# left out: h1/eth1, at about", self.output.read_text())
        given = environment(PLAIT_LOG="info", PLAIT_IFACES="^mgmt")
        done = plait("lab", "-q", uneven, "--", "sh", "-c", JOB, env=given)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"discovery in \S+: 3 hosts, 1 switches, 3 links")


@needs_namespaces
class GivenFile(InFolder):
    def start(self, fabric: dict, script: str) -> str:
        """The ranks' own errors do not end the lab, so that all get to speak."""
        given = environment(PLAIT_FABRIC=self.file(fabric), PLAIT_LOG="info")
        command = f"{script or ':'}; {JOB} || :"
        return plait("lab", "-q", RAILS, "--", "sh", "-c", command, env=given).stderr

    def refused(self, fabric: dict, words: str, script: str = "") -> None:
        errors = self.start(fabric, script)
        for rank in range(3):
            self.assertRegex(errors, rf"\[{rank}\] .*PLAIT_FABRIC.*{words}")

    def test_hosts_without_ranks_and_excluded_nics_are_left_out(self) -> None:
        self.assertIn("3 hosts, 2 switches, 6 links", self.start(rails(5), ""))
        self.assertIn("2 switches, 3 links", self.start(rails(), "export PLAIT_IFACES=eth1"))
        self.assertIn("2 switches, 6 links", self.start({}, f"export PLAIT_FABRIC={RAILS}"))

    def test_a_host_without_a_rank_cannot_relay(self) -> None:
        fabric = rails(4)
        del fabric["links"][1:5:2], fabric["links"][2]
        self.refused(fabric, "split.* h2; hosts that have no rank cannot relay")

    def test_a_host_that_is_not_listed(self) -> None:
        self.refused(rails(2), r"fabric.json: no host has an address of rank 2 \(h2\)")

    def test_a_wrong_address(self) -> None:
        fabric = rails()
        fabric["hosts"]["h1"]["eth1"] = "198.18.2.9"
        self.refused(fabric, "h1/eth1 has 198.18.2.9, but rank 1 .* that NIC has 198.18.2.2")

    def test_an_address_on_another_nic(self) -> None:
        fabric = rails()
        fabric["hosts"]["h2"] = {"eth0": "198.18.2.3", "eth1": "198.18.1.3"}
        self.refused(fabric, "h2/eth0 has 198.18.2.3, but rank 2 .* that address on eth1")

    def test_a_nic_that_is_down(self) -> None:
        down = "[ $RANK != 1 ] || PATH=$PATH:/usr/sbin:/sbin ip link set eth0 down"
        self.refused(rails(), r"h1/eth0 is down on rank 1 \(h1\)", down)

    def test_two_hosts_for_one_entry(self) -> None:
        fabric = rails(2)
        fabric["hosts"]["h1"]["eth1"] = "198.18.2.3"
        self.refused(fabric, r"rank 1 \(h1\) and rank 2 \(h2\) are on different hosts, .* h1")

    def test_a_link_that_does_not_answer(self) -> None:
        self.refused(
            rails(), r": h2/eth1 \(198.18.2.3.* do not answer each other", silence(2, "eth1")
        )

    def test_ranks_with_different_fabrics(self) -> None:
        on_one = "[ $RANK != 1 ] || export PLAIT_FABRIC="
        self.refused(rails(), r"is unset on rank 1 \(h1\), but set on rank 0", on_one)
        self.refused(rails(), r"on rank 1 \(h1\): .*absent", f"{on_one}{self.folder}/absent")
        other = self.file(rails(4), "other.json")
        self.refused(rails(), r"one fabric on rank 1 \(h1\), but another on rank 0", on_one + other)


if __name__ == "__main__":
    unittest.main()
