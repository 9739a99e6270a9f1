"""plait sim --packets, as users call it."""

import json
import re
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from program import plait

SIM = ("sim", "leafspine:2x2x4@100Gbit", "--packets")
MOE = ("--workload", "moe", "-b", "128K", "--layers", "2", "--bulk-load", "80")
PAGE = Path(__file__).parents[2] / "docs/packets.md"


def answer(*words):
    done = plait(*SIM, *words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Packets(unittest.TestCase):
    def test_all_policies_are_compared_and_the_manual_names_every_key_and_option(self):
        found = answer("-b", "64K", "-a", "ring")
        self.assertEqual((found["algorithm"], found["origin"]), ("ring", "simulated"))
        runs = found["runs"]
        self.assertEqual([run["policy"] for run in runs], ["hash", "flowlet", "spray", "dfs"])
        self.assertIsNone(runs[0]["latency"])
        self.assertGreater(runs[0]["bulk"]["bytes"], 2 * 7 * 65536)
        section = plait("sim", "--help").stdout.split("\nPackets")[1].split("\n\n")[0]
        options = re.findall(r"^  (--[a-z-]+)", section, re.MULTILINE)
        self.assertIn("--reorder-buffer", options)
        for name in (*found, *runs[0], *runs[0]["bulk"], *options):
            self.assertRegex(PAGE.read_text(), f"`{name}[` ]")

    def test_one_message_takes_its_closed_form(self):
        words = ("sim", "rails:2@1Gbit", "--packets", "--workload", "incast", "-b", "40K")
        done = plait(*words, "--link-latency", "3us", "--class", "latency", "--json")
        run = json.loads(done.stdout)["runs"][0]
        self.assertAlmostEqual(run["latency"]["p99_seconds"], 11 * 4178 * 8e-9 + 6e-6, places=9)
        self.assertIsNone(run["bulk"])

    def test_each_option_changes_the_answer_and_nothing_else_does(self):
        incast = ("--workload", "incast", "-b", "2M", "--senders", "3", "--policy", "hash")
        for base, changes in {
            (*MOE, "--policy", "flowlet,dfs"): (
                "--seed 2",
                "--reorder-buffer none",
                "--reorder-buffer 0",
                "--latency-reserve 0",
                "--flowlet-gap 9us",
                "--expert-ranks 4",
                "--top-k 1",
                "--hot-ratio 9",
                "--expert-load 50",
            ),
            incast: ("--no-pfc", "--no-dcqcn", "--switch-buffer 64K"),
            ("--ranks-per-host", "2", "-b", "64K", "--policy", "dfs"): ("--inner-rate 1Gbit",),
        }.items():
            plain = answer(*base)["runs"]
            self.assertEqual(answer(*base)["runs"], plain)
            for change in changes:
                self.assertNotEqual(answer(*base, *change.split())["runs"], plain, change)

    def test_a_policy_for_each_class(self):
        (run,) = answer(*MOE, "--policy", "spray+hash")["runs"]
        self.assertGreater(run["latency"]["reordered"], 0)
        self.assertGreater(run["bulk"]["packets"], 0)
        self.assertEqual(run["bulk"]["reordered"], 0)

    def test_the_table_and_the_plot(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "times.svg")
            done = plait(*SIM, *MOE, "--policy", "hash,dfs", "--plot", str(path))
            self.assertRegex(done.stdout, r"hash +dfs\nsimulated")
            self.assertEqual(len(re.findall(r"99th percentile( +[\d.]+ .s){2}\n", done.stdout)), 2)
            self.assertEqual(len(ElementTree.parse(path).findall(".//{*}polyline")), 4)
            done = plait(*SIM, "-b", "4", "--plot", str(path / "below"))
            self.assertEqual(done.returncode, 1)
            self.assertIn("--plot: ", done.stderr)

    def test_wrong_calls_name_their_cause(self):
        for words, cause in {
            "--workload mix": "not one of collective, moe, permutation, incast",
            "--policy dfs,": '"" is not one of hash',
            "--policy spray+hash+dfs": '"hash+dfs" is not one of',
            "--policy " + ",".join(9 * ["dfs"]): "at most 8",
            "--reorder-buffer 2G": "from 0K to 1G",
            "--switch-buffer 1K": "from 16K to 1G",
            "--flowlet-gap 5": "--flowlet-gap: ",
            "--link-latency off": "the most is 60s",
            "--no-pfc=1": "takes no value",
            "--shaped": "do not go with --packets",
            "--top-k 2": "--top-k does not apply to --workload collective",
            "--workload moe --class bulk": "--class does not apply",
            "--workload moe -a ring": "do not apply to --workload moe",
            "--workload moe --expert-ranks 3": "must divide the 8 ranks",
            "--workload moe --ranks-per-host 8": "two or more hosts",
            "--workload moe --expert-ranks 2 --top-k 3": "only 2 experts",
            "--workload moe -b 1K": "takes 16K",
            "--workload incast --senders 8": "only 7 ranks",
            "--workload incast -b 0": "the least is 1",
            "--workload permutation -b 256G": "raise --max-packets",
            "--max-packets 10": "raise --max-packets",
        }.items():
            done = plait(*SIM, *words.split())
            self.assertEqual((done.returncode, done.stdout), (2, ""), words)
            self.assertIn(cause, done.stderr)
        self.assertIn("--seed needs --packets", plait(*SIM[:2], "--seed", "1").stderr)
        self.assertIn("unknown option --packets", plait("plan", *SIM[1:]).stderr)

    def test_a_run_that_would_not_end_fails(self):
        done = plait("sim", "rails:2@1bit", "--packets", "--workload", "incast")
        self.assertEqual(done.returncode, 1)
        self.assertIn("is a rate wrong?", done.stderr)


if __name__ == "__main__":
    unittest.main()
