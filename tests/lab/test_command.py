"""plait lab as a command: its options, what its ranks see, and how it ends."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from labs import UNPRIVILEGED, fabric_file, namespaces_work, needs_namespaces

from program import PATIENCE_S, PLAIT, environment, plait

PAIR = "rails:2@1Gbit"


def lab(script: str, *arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
    return plait("lab", *arguments, "--", "sh", "-c", script, **options)


class LabTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def output(self, script: str, *arguments: str, **options: Any) -> list[str]:
        done = lab(script, "--quiet", *arguments, **options)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return sorted(done.stdout.splitlines())


class Calls(LabTest):
    def assert_refused(self, words: str, *arguments: str) -> None:
        with self.subTest(arguments):
            done = plait("lab", *arguments)
            self.assertEqual(done.returncode, 2)
            self.assertIn(words, done.stderr)

    def test_help_lists_the_generators(self) -> None:
        done = plait("lab", "--help")
        self.assertEqual(done.returncode, 0)
        self.assertIn("leafspine:", done.stdout)

    def test_incomplete_calls(self) -> None:
        self.assert_refused("name a fabric")
        self.assert_refused("name the command", PAIR)
        self.assert_refused("put -- between", PAIR, "true")
        self.assert_refused("missing.yaml", "missing.yaml", "--", "true")
        self.assert_refused("at most 128", "rails:129@1Gbit", "--", "true")

    def test_wrong_options(self) -> None:
        for option, words in {
            "--ranks-per-host=0": "--ranks-per-host",
            "--ranks-per-host=600": "1200 ranks",
            "--fail=h7/eth0": "h7",
            "--fail=h0/eth0": "--fail",
            "--at=1s:cut": "write TIME:cut:LINK",
            "--at=1:cut:h0/eth0": "not a duration",
            "--at=off:cut:h0/eth0": "give a time",
            "--at=1s:melt:h0/eth0": "the actions are",
            "--at=1s:cut:h0/eth9": "eth9",
            "--at=1s:cut:h0/eth0:1Mbit": "write TIME:cut:LINK",
            "--at=1s:silence:h0/eth0:up": "the directions are in and out",
            "--at=1s:partition:h2": 'no host "h2"',
            "--at=1s:partition:h0,h1": "no host on the other side",
            "--at=1s:heal:h0": "write TIME:heal,",
            "--at=1s:crash:h0/eth0": "no host",
            "--at=1s:join": "write TIME:join:HOST",
            "--at=1s:join:h0,h1": "on one host",
            "--at=1s:kill:2": "ranks 0 to 1",
            "--at=1s:slow:h0/eth0": "needs a rate",
            "--at=1s:slow:h0/eth0:25": "unit",
            f"--report={self.folder}/missing/report": "cannot write",
        }.items():
            self.assert_refused(words, option, PAIR, "--", "true")
        self.assert_refused("mpirun's own", "--mpi", "--at=1s:kill:0", PAIR, "--", "true")
        trunk = "--at=1s:reset:leaf0-spine0"
        self.assert_refused("reset at a NIC", trunk, "leafspine:2x2x1@1Gbit", "--", "true")

    def test_fabrics_that_cannot_be_built(self) -> None:
        for nic, address, words in (
            ("mgmt", "10.0.0.1", "rename"),
            ("x", "127.0.0.2", "no link can carry"),
            ("x", "fd00::1", "IPv"),
        ):
            hosts = {"a": {nic: address}, "b": {"x": "10.0.0.2"}}
            fabric = fabric_file(self.folder, hosts, f"a/{nic} b/x")
            self.assert_refused(words, fabric, "--", "true")

        hosts = {"a": {"x": "10.0.0.1", "y": "fd00::1"}, "b": {"x": "10.0.0.2", "y": "fd00::2"}}
        fabric = fabric_file(self.folder, hosts, "a/x b/x", "a/y b/y")
        self.assert_refused("one family", "--routes", fabric, "--", "true")


@needs_namespaces
class Hosts(LabTest):
    def test_ranks_of_a_host_are_side_by_side(self) -> None:
        script = "echo $(uname -n) $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $MASTER_ADDR"
        self.assertEqual(
            self.output(script, PAIR, "--ranks-per-host", "2"),
            [f"[{rank}] h{rank // 2} {rank}/4 {rank % 2}/2 198.19.128.1" for rank in range(4)],
        )

    def test_settings(self) -> None:
        script = "echo $(env | grep ^PLAIT_ | sed 's/KEY=.*/KEY/' | sort)"
        slow = "rails:2@1Gbit,99Mbit"
        self.assertEqual(self.output(script, "rails:2@100Mbit")[0], "[0] PLAIT_KEY")
        self.assertEqual(self.output(script, slow)[0], "[0] PLAIT_IFACES=^mgmt PLAIT_KEY")
        self.assertEqual(
            self.output(script, slow, env=environment(PLAIT_IFACES="eth0"))[0],
            "[0] PLAIT_IFACES=eth0 PLAIT_KEY",
        )

    def test_a_host_sees_its_own_world(self) -> None:
        hosts = {"a": {"left": "198.19.128.1"}, "b": {"up": "198.19.128.2"}}
        script = (
            "echo $(ls /sys/class/net) $(cat /proc/sys/net/ipv4/ip_forward) $MASTER_ADDR"
            " $(grep -w b /etc/hosts) $(pwd -P)"
        )
        rest = f"0 10.0.1.1 10.0.1.2 b {self.folder}"
        self.assertEqual(
            self.output(script, fabric_file(self.folder, hosts, "a/left b/up"), cwd=self.folder),
            [f"[0] left lo mgmt {rest}", f"[1] lo mgmt up {rest}"],
        )

    def test_only_ranks_of_one_host_share_memory(self) -> None:
        script = (
            "touch /dev/shm/$RANK $RANK;"
            "until [ $(ls | wc -l) = 4 ]; do sleep 0.01; done; echo $(ls /dev/shm)"
        )
        self.assertEqual(
            self.output(script, "--ranks-per-host=2", PAIR, cwd=self.folder),
            ["[0] 0 1", "[1] 0 1", "[2] 2 3", "[3] 2 3"],
        )

    def test_an_allreduce_runs(self) -> None:
        script = f"'{PLAIT}' bench allreduce --sizes 4K -n 1 -w 0 --json"
        result = json.loads(lab(script, "--no-prefix", "rails:3@1Gbit").stdout)
        self.assertEqual((result["ranks"], result["wrong"]), (3, 0))

    @unittest.skipUnless(shutil.which("mpirun.openmpi"), "Open MPI is not installed")
    def test_mpirun_reaches_every_host(self) -> None:
        script = "mpirun.openmpi sh -c 'echo $OMPI_COMM_WORLD_RANK $(uname -n) $RANK$MASTER_ADDR'"
        done = lab(script, "--mpi", "--ranks-per-host=2", "ring:3@1Gbit", env=environment(RANK="7"))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(
            sorted(done.stdout.splitlines()), [f"{i} h{i // 2} 198.19.128.1" for i in range(6)]
        )

    @unittest.skipUnless(namespaces_work(**UNPRIVILEGED), "users may not make namespaces")
    def test_it_needs_neither_root_nor_sbin_in_the_path(self) -> None:
        self.folder.chmod(0o755)
        options = {"executable": shutil.copy(PLAIT, self.folder), "cwd": "/", **UNPRIVILEGED}
        options["env"] = environment(PATH="/usr/bin:/bin")
        self.assertEqual(
            self.output("echo $(uname -n) $(ls /sys/class/net)", PAIR, **options),
            ["[0] h0 eth0 lo mgmt", "[1] h1 eth0 lo mgmt"],
        )


@needs_namespaces
class Endings(LabTest):
    def test_a_failure_gives_its_status_and_the_table(self) -> None:
        done = lab("exit $((RANK * 7))", PAIR)
        self.assertEqual(done.returncode, 7)
        self.assertIn("plait lab: rank 1 exited with status 7\n", done.stderr)
        self.assertRegex(done.stderr, r"\nh1/eth0 +\S+ +1Gbit +0 +0 +0\n")
        self.assertRegex(done.stderr, r"\nh1/mgmt +mgmt +10Mbit +0 +0 +0\n")

    def test_a_report_that_is_lost_is_a_failure(self) -> None:
        done = lab("true", "--report=/dev/full", PAIR)
        self.assertEqual(done.returncode, 1)
        self.assertIn("cannot write /dev/full", done.stderr)

    def test_a_failing_tool_is_quoted(self) -> None:
        tool = self.folder / "tc"
        tool.write_text("#!/bin/sh\necho 'Unknown qdisc.'; echo 'Command failed -:2'; exit 1\n")
        tool.chmod(0o755)
        done = lab("echo ran", PAIR, env=environment(PATH=f"{self.folder}:{os.environ['PATH']}"))
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertRegex(done.stderr, r'tc qdisc replace dev mgmt .*" failed: Unknown qdisc\.\n')

    def test_refused_namespaces_come_with_advice(self) -> None:
        # The limit belongs to the user namespace that unshare makes.
        script = f"echo 0 >/proc/sys/user/max_net_namespaces; exec '{PLAIT}' lab {PAIR} -- true"
        done = subprocess.run(
            ["unshare", "-Ur", "sh", "-c", script], capture_output=True, timeout=PATIENCE_S
        )
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"allow user namespaces", done.stderr)

    def test_sigkill_leaves_nothing(self) -> None:
        def machine() -> list[Any]:
            mounts = Path("/proc/self/mountinfo").read_text()
            return [os.listdir("/sys/class/net"), mounts, os.uname().nodename]

        before = machine()
        script = "setsid sleep 100 & echo started; wait"
        words = [PLAIT, "lab", "--no-prefix", PAIR, "--", "sh", "-c", script]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as job:
            assert job.stdout
            try:
                job.stdout.readline()
                job.stdout.readline()
                self.assertEqual(machine(), before)
            finally:
                job.kill()
            # Every process of the lab holds that pipe.
            job.communicate(timeout=PATIENCE_S)
        self.assertEqual(machine(), before)


if __name__ == "__main__":
    unittest.main()
