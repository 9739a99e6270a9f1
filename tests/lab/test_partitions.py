"""Who goes on when ranks are cut off, judged by outcomes and never by time."""

from __future__ import annotations

import unittest
from contextlib import AbstractContextManager

from labs import needs_namespaces

from driven import ENDURE, Job, driven

# A healthy rank must never seem silent, even under a sanitizer on a crowded machine.
PEER_TIMEOUT = "2s"


def enduring(hosts: int, *events: str, **settings: str) -> AbstractContextManager[Job]:
    flags = f"lab -q --no-prefix --keep-going rails:{hosts}@100Mbit --at " + " --at ".join(events)
    return driven(flags, *ENDURE, PLAIT_PEER_TIMEOUT=PEER_TIMEOUT, **settings)


@needs_namespaces
class Partitions(unittest.TestCase):
    def assert_only_they_go_on(self, job: Job, winners: list[int], losers: list[int]) -> None:
        job.await_calls(*sorted(winners + losers))
        job.set_off("part")
        job.await_calls(*winners)
        for rank in losers:
            self.assertEqual(job.await_exit(rank)["status"], "PLAIT_ERROR_NO_QUORUM")
        self.assertEqual(job.finish(), winners)

    def test_the_majority_goes_on_without_rank_0(self) -> None:
        with enduring(5, "./part:partition:h0,h3", PLAIT_ELASTIC="1") as job:
            self.assert_only_they_go_on(job, [1, 2, 4], [0, 3])

    def test_in_a_tie_the_side_with_the_lowest_rank_goes_on(self) -> None:
        with enduring(4, "./part:partition:h1,h2") as job:
            self.assert_only_they_go_on(job, [0, 3], [1, 2])

    def test_a_frozen_rank_that_wakes_is_told_that_it_is_out(self) -> None:
        with enduring(3, "./freeze:freeze:0", "./thaw:thaw:0") as job:
            job.await_calls(0, 1, 2)
            job.set_off("freeze")
            job.await_calls(1, 2)
            job.set_off("thaw")
            self.assertEqual(job.await_exit(0)["status"], "PLAIT_ERROR_EVICTED")
            self.assertEqual(job.finish(), [1, 2])


if __name__ == "__main__":
    unittest.main()
