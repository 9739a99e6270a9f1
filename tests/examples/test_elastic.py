"""The C trainer, while ranks die and join. TEST_WHOLE_DATA=1 trains on all of Fashion-MNIST."""

from __future__ import annotations

import os
import tempfile
import unittest
from pathlib import Path

import paced
from paced import IDENTICAL, Job

TRAINER = os.environ["TEST_TRAINER"]
WHOLE_DATA = bool(os.environ.get("TEST_WHOLE_DATA"))
# Enough for all three events, however far the job is past each line that the test waits for.
EPOCHS = 10


@unittest.skipUnless(paced.DATA.is_dir(), "it needs dataset-fashion-mnist")
class ElasticTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        paced.write_sample(self.folder, train=300, test=400)

    def start(self, size: int, epochs: int, whole_data: bool = False, elastic: str = "1") -> Job:
        data = [] if whole_data else ["--data", self.folder, "--batch", 150]
        return Job([TRAINER, "--epochs", epochs, *data], size, self.folder, PLAIT_ELASTIC=elastic)

    def assert_ends_well(self, job: Job, ranks: list[int]) -> None:
        self.assertEqual(job.finish(), dict.fromkeys(ranks, 0), job)
        self.assertIn(IDENTICAL, job.said)

    def test_of_eight_ranks_two_are_killed_and_one_joins(self) -> None:
        with self.start(8, EPOCHS, WHOLE_DATA, elastic="0") as calm:
            self.assert_ends_well(calm, list(range(8)))
        with self.start(8, EPOCHS, WHOLE_DATA) as job:
            job.read_until("epoch 1/")
            job.kill(3)
            job.read_until("going on with ranks 0 1 2 4 5 6 7\n")
            job.read_until("epoch")
            job.kill(0)
            job.read_until("going on with ranks 1 2 4 5 6 7\n")
            job.read_until("epoch")  # after which another rank listens for new ones
            job.join()
            job.read_until("going on with ranks 1 2 4 5 6 7 8\n")
            self.assert_ends_well(job, [1, 2, 4, 5, 6, 7, 8])
        print(f"undisturbed:\n{calm.said}disturbed:\n{job.said}")

        (epoch, loss, accuracy), (_, calm_loss, calm_accuracy) = job.last_epoch(), calm.last_epoch()
        self.assertEqual(epoch, EPOCHS)
        self.assertGreater(calm_accuracy, 50)
        self.assertAlmostEqual(accuracy, calm_accuracy, delta=1)
        # Only rounding differs. A step that was lost or made twice would show here.
        self.assertAlmostEqual(loss, calm_loss, delta=0.002)

    def hold_in_hand_over(self, job: Job) -> None:
        """Rank 0 waits to announce the new rank, which has joined and has no state yet."""
        joiner = job.join()
        job.read_until("training on")
        job.await_log("joined as rank", joiner)

    def test_rank_0_dies_while_it_hands_over_the_state(self) -> None:
        with self.start(2, 2) as job:
            self.hold_in_hand_over(job)
            job.kill(0)
            job.read_until("going on with ranks 1 2\n")
            self.assert_ends_well(job, [1, 2])

    def test_a_rank_without_the_state_does_not_go_on_alone(self) -> None:
        with self.start(2, 2) as job:
            self.hold_in_hand_over(job)
            job.kill(1)
            job.kill(0)
            self.assertEqual(job.finish(), {2: 1}, job)
            self.assertIn("all ranks that had the state of the training have died", job.log(2))

    def test_a_rank_with_another_batch_leaves_again(self) -> None:
        with self.start(2, 2) as job:
            job.join("--batch", 7)
            self.assertEqual(job.finish(), {0: 0, 1: 0, 2: 1}, job)
            self.assertIn("--batch 150; give the same", job.log(2))

    def test_without_elastic_mode_a_death_ends_the_run(self) -> None:
        with self.start(2, 4, elastic="0") as job:
            job.read_until("training on")
            job.kill(1)
            self.assertEqual(job.finish(), {0: 1}, job)
            self.assertRegex(job.log(0), "train: .*rank 1")


if __name__ == "__main__":
    unittest.main()
