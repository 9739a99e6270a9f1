"""plait sim --jobs, as users call it."""

import json
import re
import unittest
from pathlib import Path

from program import plait

BITS = 16 * 8 << 20
PAGE = Path(__file__).parents[2] / "docs/pool-sharing.md"


def runs_of(*words):
    done = plait("sim", *words, "--json")
    assert done.returncode == 0, done.stderr
    runs = json.loads(done.stdout)["runs"]
    return {(run["sharing"], run["memory_bytes"]): run["jobs"] for run in runs}


class Pooling(unittest.TestCase):
    def test_the_manual_names_every_option(self):
        section = plait("sim", "--help").stdout.split("\nJobs")[1].split("\n\n")[0]
        options = re.findall(r"^  (--[a-z-]+)", section, re.MULTILINE)
        self.assertIn("--job-hosts", options)
        for name in options:
            self.assertIn(f"{name} ", PAGE.read_text())

    def test_one_switch_gives_the_closed_forms(self):
        runs = runs_of(
            "rails:8@200Mbit", "--jobs", "1", "--aggregator-memory", "0,4M", "--compute", "1s"
        )
        sent = {"none": 1.75, "server": 7, "sharded": 1.75}
        for (sharing, memory), (job,) in runs.items():
            buffers = sent.get(sharing, 1 if memory else 1.75)
            self.assertAlmostEqual(job["seconds"], 1 + buffers * BITS / 200e6, places=5)
            self.assertEqual(job["strands"], 1 if memory else 0)
        self.assertEqual(len(runs), 9)

    def test_the_pool_uses_switches_that_the_baselines_leave_idle(self):
        words = (
            "--jobs",
            "2",
            "--job-hosts",
            "4",
            "--weights",
            "2,1",
            "--aggregator-memory",
            "32K",
        )
        runs = runs_of("leafspine:2x2x8@100Mbit,10Gbit", *words)
        pool, static, first = (
            [job["aggregated_bps"] for job in runs[sharing, 32768]]
            for sharing in ("pool", "static", "first-come")
        )
        self.assertAlmostEqual(pool[0] / pool[1], 2, delta=0.05)
        self.assertAlmostEqual(sum(pool) / sum(static), 4, delta=0.1)
        self.assertEqual(static[0], static[1])
        self.assertEqual(first[1], 0)

    def test_a_seed_scatters_the_jobs(self):
        words = ("leafspine:4x1x4@1Gbit", "--jobs", "4")
        scattered = (*words, "--job-placement", "scattered", "--seed")
        self.assertEqual(runs_of(*scattered, "2"), runs_of(*scattered, "2"))
        self.assertNotEqual(runs_of(*scattered, "2"), runs_of(*scattered, "3"))
        self.assertIn("first-come", plait("sim", *words).stdout)

    def test_wrong_calls_are_explained(self):
        for words, message in (
            ("--jobs 5", "the jobs need 10 hosts, and 8 can train"),
            ("--jobs 2 --job-hosts 4,1", "--job-hosts: "),
            ("--jobs 2 --aggregator-memory 4M,", "--aggregator-memory: "),
            ("--jobs 2 --job-placement near", "not one of packed, scattered"),
            ("--jobs 2 --packets", "only --bytes, --fail and --json"),
            ("--aggregator-memory 4M", "--aggregator-memory needs --jobs"),
        ):
            done = plait("sim", "rails:8@1Gbit", *words.split())
            self.assertEqual(done.returncode, 2, words)
            self.assertIn(message, done.stderr)


if __name__ == "__main__":
    unittest.main()
