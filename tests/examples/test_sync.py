"""The C trainer's ways of synchronising, and its options for measuring them."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import paced
from paced import IDENTICAL, Job

TRAINER = os.environ["TEST_TRAINER"]
RANKS = 3


def accuracy(said: str) -> float:
    return float(re.findall(r"after \d+ steps: test accuracy ([\d.]+)%", said)[0])


def snapshots(said: str) -> list[tuple[int, float, float]]:
    """The step, time and accuracy of each."""
    found = re.findall(r"snapshot at step (\d+), ([\d.]+) s: test accuracy ([\d.]+)%", said)
    return [(int(step), float(time_s), float(percent)) for step, time_s, percent in found]


@unittest.skipUnless(paced.DATA.is_dir(), "it needs dataset-fashion-mnist")
class SyncTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        paced.write_sample(self.folder, train=360, test=200)

    def start(self, options: str, **variables: str) -> Job:
        usual = ["--data", self.folder, "--batch", 90, "--steps", 9, "--rate", 0.05]
        return Job([TRAINER, *usual, *options.split()], RANKS, self.folder, **variables)

    def train(self, options: str) -> str:
        with self.start(options) as job:
            self.assertEqual(job.finish(), dict.fromkeys(range(RANKS), 0), job)
        self.assertIn(IDENTICAL, job.said)
        return job.said

    def test_exact_ways_follow_all_reduce(self) -> None:
        """The update is linear, so to average the weights at each step is to average gradients."""
        expected = snapshots(self.train("--record 3"))
        self.assertEqual([step for step, _, _ in expected], [3, 6, 9])
        self.assertGreater(expected[-1][2], 40)
        for way in ("server", "periodic --period 1", "grid --period 1 --subset 3"):
            with self.subTest(way):
                found = snapshots(self.train(f"--record 3 --sync {way}"))
                self.assertEqual(len(found), len(expected))
                for (_, _, percent), (_, _, wanted) in zip(found, expected):
                    self.assertAlmostEqual(percent, wanted, delta=0.6)
        other = snapshots(self.train("--record 3 --seed 1"))
        self.assertNotEqual([each[2] for each in other], [each[2] for each in expected])

    def test_learners_that_drift_end_with_one_model(self) -> None:
        for way in ("periodic", "random --subset 2 --overlap"):
            with self.subTest(way):
                self.assertGreater(accuracy(self.train(f"--period 2 --sync {way}")), 40)

    def test_a_slow_learner_holds_all_reduce_back(self) -> None:
        said = self.train("--steps 2 --record 2 --step-ms 1 --slowdown 100")
        self.assertGreater(snapshots(said)[0][1], 0.15)

    def test_learners_that_are_ready_stop_by_the_clock(self) -> None:
        said = self.train("--sync ready --period 2 --steps 999 --step-ms 20 --seconds 0.2")
        steps = [int(count) for count in re.findall(r"learner \d: (\d+) steps", said)]
        self.assertEqual(len(steps), RANKS)
        self.assertLessEqual(max(steps), 10)

    def test_wildfire_goes_on_after_a_death(self) -> None:
        with self.start("--sync grid --period 2 --steps 20", PLAIT_ELASTIC="1") as job:
            job.read_until("training on")
            job.kill(1)
            self.assertEqual(job.finish(), {0: 0, 2: 0}, job)
        self.assertIn(IDENTICAL, job.said)
        self.assertGreater(accuracy(job.said), 40)

    def test_wrong_options_are_named(self) -> None:
        for options in ("--sync gossip", "--overlap", "--seconds 1", "--slowdown 2", "--rate nan"):
            words = options.split()
            ended = subprocess.run([TRAINER, *words], capture_output=True, text=True, check=False)
            self.assertEqual(ended.returncode, 2, options)
            self.assertIn(words[0], ended.stderr)


if __name__ == "__main__":
    unittest.main()
