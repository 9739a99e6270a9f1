"""The traces and summaries of whole jobs. Nothing here depends on how fast they run."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from labs import eventually, needs_namespaces

from program import PATIENCE_S, PLAIT, environment, plait

BENCH = (PLAIT, "bench", "allreduce", "--sizes", "1M", "-n", "2", "-w", "0", "--placement", "in")
ENDURE = (PLAIT, "bench", "endure", "-b", "256K", "--time", "off")


def read(path):
    """The whole lines, also of a file that is being written."""
    lines = path.read_text().split("\n")[:-1]
    return [json.loads(line.rstrip(",")) for line in lines if line not in "[]"]


def find(events, category, name):
    return [each["args"] for each in events if (each["cat"], each["name"]) == (category, name)]


def totals(events):
    return {each["name"]: each["value"] for each in find(events, "job", "total")}


class TraceTest(unittest.TestCase):
    def setUp(self):
        made = tempfile.TemporaryDirectory()
        self.addCleanup(made.cleanup)
        self.top = Path(made.name)
        self.folder = self.top / "not" / "there"

    def succeed(self, *words, **settings):
        done = plait(*words, env=environment(PLAIT_TRACE=str(self.folder), **settings))
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def events(self, rank):
        return [each for path in self.folder.glob(f"plait-*-{rank}.json") for each in read(path)]

    def start(self, *words, **settings):
        job = subprocess.Popen(
            [PLAIT, *words],
            env=environment(PLAIT_TRACE=str(self.folder), **settings),
            cwd=self.top,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(job.wait, PATIENCE_S)
        self.addCleanup(job.send_signal, signal.SIGTERM)

    def await_event(self, rank, category, name):
        eventually(lambda: find(self.events(rank), category, name), f"rank {rank} traces {name}")
        return find(self.events(rank), category, name)[0]

    def test_two_jobs_share_a_folder(self):
        quiet = self.succeed("run", "-n", "2", "--", *BENCH)
        told = self.succeed("run", "-n", "2", "--", *BENCH, PLAIT_STATISTICS="1")
        self.assertNotIn("statistics", quiet.stderr)
        self.assertRegex(told.stderr, r"plait statistics: rank 1 \(.+\), after")
        self.assertRegex(told.stderr, r"allreduce +1M +\d+( +[\d.]+[num]?s){4} +0\n")

        files = sorted(self.folder.iterdir())
        self.assertEqual(len(files), 4)
        for path in files:
            events = json.loads(path.read_text())
            first = events[0]["args"]
            self.assertEqual(path.name, f"plait-{first['job']}-{first['rank']}.json")
            self.assertEqual((first["version"], first["size"], events[-1]["name"]), (1, 2, "end"))
            self.assertEqual(find(events, "job", "group")[0]["ranks"], "0-1")
            calls = find(events, "call", "allreduce")
            self.assertEqual(len(calls), totals(events)["call/allreduce/calls"])
            self.assertTrue(all(each["planned_us"] > 0 for each in calls))
            self.assertIn(1 << 20, [each["bytes"] for each in calls])
            self.assertEqual([each for each in events if each["cat"] == "fault"], [])

    def test_bad_settings_name_their_cause(self):
        (self.top / "file").touch()
        for settings, words in (
            ({"PLAIT_TRACE": str(self.top / "file" / "in")}, "cannot be made: Not a directory"),
            ({"PLAIT_TRACE_LIMIT": "1K"}, 'PLAIT_TRACE_LIMIT: "1K" is less than 64K'),
            ({"PLAIT_STATISTICS": "quite"}, "did you mean quiet?"),
        ):
            done = plait("run", "-n", "1", "--", *BENCH, env=environment(**settings))
            self.assertNotEqual(done.returncode, 0)
            self.assertIn(words, done.stderr)

    def test_a_killed_rank_leaves_its_trace_and_the_others_tell_of_it(self):
        words = ("run", "-n", "3", "--keep-going", "--at", "./kill:kill:2", "--", *ENDURE)
        self.start(*words, PLAIT_TRANSPORTS="tcp", PLAIT_ELASTIC="1")
        clock = self.await_event(2, "job", "clock")
        self.await_event(2, "call", "allreduce")
        (self.top / "kill").touch()
        shrink = self.await_event(0, "fault", "shrink")
        self.assertEqual((shrink["from"], shrink["size"]), (3, 2))
        self.assertEqual([each["peer"] for each in find(self.events(0), "fault", "lost")], [2])
        self.assertEqual(find(self.events(2), "job", "end"), [])

        # On one machine the true offset is known.
        own, other = (self.events(rank)[0]["args"]["monotonic_us"] for rank in (2, clock["peer"]))
        self.assertLessEqual(abs(own - other - clock["offset_us"]), clock["error_us"] + 0.01)

    @needs_namespaces
    def test_a_job_with_no_fabric_has_its_nics(self):
        script = '[ $RANK != 1 ] || ip link set eth0 mtu 1500; exec "$@"'
        self.succeed(
            *("lab", "-q", "rails:2@1Gbit", "--", "sh", "-c", script, "sh", *BENCH),
            PLAIT_IFACES="eth0",
            PATH=os.environ["PATH"] + ":/usr/sbin:/sbin",
        )
        for rank, mtu in enumerate((9000, 1500)):
            events = self.events(rank)
            (nic,) = find(events, "job", "nic")
            self.assertEqual((nic["subnet"], nic["mtu"], nic["link"]), ("198.18.1.0/24", mtu, -1))
            self.assertEqual(find(events, "job", "fabric"), [])
            loads = find(events, "link", "load")
            sent = sum(each["sent_bytes"] for each in loads)
            self.assertEqual(sent, totals(events)["link/eth0/sent_bytes"])
            flowed = sum(flow[2] for each in loads for flow in each["flows"])
            self.assertGreater(flowed, max(sent / 2, 1 << 20))

    @needs_namespaces
    def test_a_link_that_goes_down_is_in_every_trace(self):
        fabric = "rails:3@200Mbit,200Mbit"
        words = ("lab", "-q", "--at", "./cut:cut:h1/eth1", fabric, "--", *ENDURE)
        self.start(*words, PLAIT_FABRIC=fabric)
        self.await_event(1, "call", "allreduce")
        (self.top / "cut").touch()
        links = {each["nic"]: each["link"] for each in find(self.events(1), "job", "nic")}
        down = {"link": links["eth1"], "ends": "h1/eth1 - rail1", "share": 0}
        for rank in range(3):
            eventually(lambda r=rank: down in find(self.events(r), "fault", "link"), "news comes")
        self.assertIn("h1/eth1, rail1", self.await_event(0, "job", "fabric")["text"])

    @needs_namespaces
    def test_what_goes_to_the_pool_is_counted_on_its_link(self):
        self.start(
            "lab", "-q", "--aggregators", "all", "rails:3@200Mbit", "--", *ENDURE, "-b", "2M"
        )

        def has_pooled():
            loads = find(self.events(0), "link", "load")
            return sum(each["pool_sent_bytes"] for each in loads if each["nic"] == "eth0") > 1 << 20

        eventually(has_pooled, "the pool's bytes are traced")


if __name__ == "__main__":
    unittest.main()
