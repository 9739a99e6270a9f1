"""plait plan and plait sim, as users call them."""

import json
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from program import plait

BCUBE = "bcube:3x3@200Mbit"
BITS = 16 * 8 << 20


def answer(*words):
    done = plait(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Plan(unittest.TestCase):
    def test_the_choice_comes_with_its_bound_and_runners_up(self):
        plan = answer("plan", BCUBE, "--bytes", "16M")
        self.assertEqual(plan["algorithm"], "bml")
        self.assertAlmostEqual(plan["bound_seconds"], 2 * 8 / 9 * BITS / 400e6)
        self.assertAlmostEqual(plan["seconds"] / plan["bound_seconds"], 1.005, delta=0.005)
        self.assertEqual(len(plan["bottlenecks"]), 18)
        self.assertEqual((plan["version"], plan["bottlenecks"][0]["fabric_bps"]), (1, 200e6))
        times = [other["seconds"] for other in plan["runners_up"]]
        self.assertEqual(times, sorted(times))
        self.assertGreaterEqual(times[0], plan["seconds"])
        text = plait("plan", BCUBE).stdout
        for part in ("bml", "596.5 ms", "h0/eth0 to", "runners-up", "ring"):
            self.assertIn(part, text)

    def test_a_central_server_is_its_own_bottleneck(self):
        plan = answer("plan", "rails:5@1Gbit", "--algorithm", "server")
        self.assertAlmostEqual(plan["seconds"] / (4 * BITS / 1e9), 1, delta=0.01)
        (link,) = plan["bottlenecks"]
        self.assertIn("h0/eth0", (link["from"], link["to"]))

    def test_failed_links_hosts_and_switches_are_left_out(self):
        plan = answer("plan", BCUBE, "--fail", "h0/eth0")
        self.assertEqual(plan["algorithm"], "packing")
        self.assertAlmostEqual(plan["bound_seconds"], BITS / 200e6)
        self.assertEqual(answer("plan", BCUBE, "--fail", "h4", "--fail", "h5")["hosts"], 7)
        one_rail = answer("plan", "rails:4@1Gbit,1Gbit", "--fail", "rail1")
        self.assertAlmostEqual(one_rail["bound_seconds"], 2 * 3 / 4 * BITS / 1e9)

    def test_a_size_is_that_of_the_larger_buffer(self):
        plan = answer("plan", "ring:4@1Gbit", "-c", "All_Gather", "--ranks-per-host", "2")
        self.assertEqual(plan["ranks"], 8)
        self.assertAlmostEqual(plan["bound_seconds"], 3 / 4 * BITS / 2e9)
        self.assertIsNone(answer("plan", BCUBE, "-c", "alltoall")["bound_seconds"])

    def test_thousands_of_hosts(self):
        self.assertEqual(answer("plan", "bcube:16x16x16@25Gbit", "-b", "1G")["algorithm"], "bml")
        plan = answer("plan", "torus:20x20@1Gbit", "-b", "4G", "--fail", "h0-h1")
        self.assertLess(plan["seconds"], 1.1 * plan["bound_seconds"])

    def test_wrong_calls_name_their_cause(self):
        for words, cause in (
            ([], "name one fabric"),
            ([BCUBE, "--bytes", "lots"], "--bytes"),
            ([BCUBE, "--bytes", "1T"], "256G"),
            ([BCUBE, "-c", "allredeuce"], "use one of allreduce"),
            ([BCUBE, "-a", "rails"], "needs switches that each join all hosts"),
            ([BCUBE, "-a", "halving", "-c", "gather"], "no plan for gather"),
            ([BCUBE, "--fail", "h12"], "h12"),
            ([BCUBE, "--fail", "h0/eth0", "--fail", "h0/eth1"], "split"),
            ([BCUBE, "--ranks-per-host", "9999"], "at most 32768"),
            (["rails:2@1Gbit", "--fail", "h0"], "two hosts"),
        ):
            for command in ("plan", "sim"):
                with self.subTest(command=command, words=words):
                    done = plait(command, *words)
                    self.assertEqual((done.returncode, done.stdout), (2, ""))
                    self.assertIn(cause, done.stderr)

    def test_the_drawing_shows_each_link_and_its_load(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "fabric.svg")
            done = plait("plan", "rails:3@1Gbit", "-a", "server", "--svg", path)
            self.assertEqual(done.returncode, 0, done.stderr)
            texts = [node.text for node in ElementTree.parse(path).iterfind(".//{*}text")]
            self.assertLessEqual({"h0", "h1", "h2", "rail0"}, set(texts))
            self.assertEqual(sorted(t for t in texts if t.endswith("%")), ["100%", "50%", "50%"])

            before = path.read_text()
            done = plait("plan", BCUBE, "--svg", path, env={"PATH": folder})
            self.assertEqual(done.returncode, 1)
            self.assertIn("install graphviz", done.stderr)
            self.assertEqual(path.read_text(), before)


class Sim(unittest.TestCase):
    def assert_near_the_plan(self, *words, most=1.08):
        plan, sim = answer("plan", *words), answer("sim", *words)
        self.assertEqual(sim["algorithm"], plan["algorithm"])
        self.assertGreater(sim["seconds"], plan["bound_seconds"] or 0)
        self.assertTrue(0.98 < sim["seconds"] / plan["seconds"] < most, (words, sim, plan))

    def test_large_collectives_take_what_their_links_allow(self):
        for fabric in (BCUBE, "torus:3x3@200Mbit,100Mbit", "rails:4@400Mbit,100Mbit"):
            for collective in ("allreduce", "allgather", "reduce_scatter"):
                self.assert_near_the_plan(fabric, "-c", collective)
        self.assert_near_the_plan(BCUBE, "--fail", "h0/eth0")
        self.assert_near_the_plan(BCUBE, "--ranks-per-host", "2")
        self.assert_near_the_plan(BCUBE, "-c", "broadcast")
        self.assert_near_the_plan("ring:6@1Gbit", "-a", "server")
        self.assert_near_the_plan("ring:6@1Gbit", "-c", "gather")

    def test_the_sequential_hierarchy_leaves_links_idle(self):
        torus = "torus:3x3@200Mbit,100Mbit"
        times = {a: answer("sim", torus, "-a", a)["seconds"] for a in ("split", "sequential")}
        self.assertAlmostEqual(times["sequential"] / times["split"], 1.875, delta=0.08)

    def test_a_barrier_takes_the_latency_of_its_links(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "far.yaml")
            path.write_text(
                "version: 1\nhosts: {a: [e], b: [e]}\n"
                "links: [{between: [a/e, b/e], rate: 10Gbit, latency: 7ms}]\n"
            )
            self.assertAlmostEqual(
                answer("sim", path, "-c", "barrier")["seconds"], 7e-3, delta=1e-4
            )

    def test_a_token_bucket_lets_the_first_call_burst(self):
        words = ("sim", "rails:2@200Mbit", "-b", "40K")
        plain = answer(*words)["seconds"]
        self.assertLess(answer(*words, "--shaped")["seconds"], plain / 10)
        steady = answer(*words, "--shaped", "--calls", "100")["seconds"]
        self.assertAlmostEqual(steady / plain, 1, delta=0.05)
        self.assertEqual(plait("plan", BCUBE, "--shaped").returncode, 2)

    def test_the_same_question_gets_the_same_answer(self):
        words = ("sim", "leafspine:3x2x3@10Gbit", "-c", "alltoall", "-b", "1M")
        self.assertEqual(answer(*words), answer(*words))

    def test_what_would_take_hours_is_refused(self):
        done = plait("sim", "rails:8192@25Gbit", "-a", "ring")
        self.assertEqual(done.returncode, 2)
        self.assertIn("too many to simulate", done.stderr)


if __name__ == "__main__":
    unittest.main()
