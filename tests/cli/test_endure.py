"""plait bench endure on real ranks, and how the benchmarks read its timeline."""

from __future__ import annotations

import json
import math
import unittest

from driven import ENDURE, driven
from jobs import JobError, Output
from lab_timeline import Timeline, named_ranks
from program import PLAIT, plait


class Endure(unittest.TestCase):
    def test_all_ranks_make_the_same_calls_for_as_long_as_asked(self) -> None:
        words = [*ENDURE, "--time", "100ms", "--placement", "out"]
        done = plait("run", "-n", "3", "--no-prefix", *words)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        lines = Timeline(Output(done.stdout, "")).lines
        (count,) = {end["calls"] for end in lines["end"]}
        for rank in range(3):
            calls = [each["call"] for each in lines["call"] if each["rank"] == rank]
            self.assertEqual(calls, list(range(count)))
        self.assertGreater(lines["end"][0]["clock"] - min(g["clock"] for g in lines["group"]), 0.1)

    def test_the_first_rank_sums_up(self) -> None:
        done = plait("run", "-n", "2", PLAIT, "bench", "endure", "-b", "16", "--time", "1ms")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertRegex(done.stdout, r"(?s)\[0\] \d+ calls, ending with 2 ranks.*values +0\n$")
        self.assertNotIn("[1]", done.stdout)

    def test_survivors_go_on_without_rank_0(self) -> None:
        with driven("run -n 3 --no-prefix --keep-going --at ./a:kill:0", *ENDURE) as job:
            job.await_calls(0, 1, 2)
            job.set_off("a")
            job.await_calls(1, 2)
            self.assertEqual(job.finish(), [1, 2])
            for rank in (1, 2):
                error = next(each for each in job.lines("error") if each["rank"] == rank)
                self.assertEqual(error["status"], "PLAIT_ERROR_PEER")
                self.assertIn(0, named_ranks(error["text"]))

    def test_an_elastic_job_loses_a_rank_and_gains_one(self) -> None:
        flags = "run -n 3 --no-prefix --keep-going --at ./a:kill:0 --at ./b:join"
        with driven(flags, *ENDURE, PLAIT_ELASTIC="1") as job:
            job.await_calls(0, 1, 2)
            job.set_off("a")
            job.await_calls(1, 2)
            job.set_off("b")
            job.await_calls(1, 2, 3)
            self.assertEqual(job.finish(), [1, 2, 3])

    def test_wrong_calls(self) -> None:
        for words, complaint in {
            "-b 12": "multiple of 4 bytes from 16",
            "-b 18": "multiple of 4 bytes from 16",
            "-b much": "--bytes",
            "--time 5": "--time",
            "--placement both": "not one of out, in",
            "--iters 3": "unknown option",
            "allreduce": "unexpected",
        }.items():
            with self.subTest(words):
                done = plait("bench", "endure", *words.split())
                self.assertEqual(done.returncode, 2)
                self.assertIn(complaint, done.stderr)


class Reading(unittest.TestCase):
    @staticmethod
    def timeline(*ends: tuple[float, ...]) -> Timeline:
        """Takes when each rank's calls end. A call starts as its rank's last one ends."""
        lines = [
            {"event": "call", "rank": rank, "call": i, "ranks": 2, "start": start, "clock": end}
            for rank, times in enumerate(ends)
            for i, (start, end) in enumerate(zip((0, *times), times))
        ]
        said = "plait lab: at 2s, cut h0/eth0 - rail0 (clock 2.500000)\n"
        return Timeline(Output("\n".join(map(json.dumps, lines)), said))

    def test_a_stall_is_the_slowest_ranks_even_if_a_call_ends_after_the_fault(self) -> None:
        run = self.timeline((1, 2, 3, 6, 8, 9, 10), (1, 2, 3, 7, 8, 9, 10))
        self.assertEqual((run.events, run.stall_s(2.5), run.stall_s(7.5)), ([2.5], 4, 2))

    def test_a_rate_counts_only_whole_calls_and_all_time_between_them(self) -> None:
        run = self.timeline((1, 2, 3, 6, 8, 9, 10), (1, 2, 3, 7, 8, 9, 10))
        self.assertEqual((run.mean_s(2.5), run.mean_s(2.5, 8), run.mean_s(5)), (1.75, 2.5, 1))
        self.assertEqual(run.mean_s(4, 7), math.inf)
        self.assertEqual((run.settled_s(1, 10, 1), run.settled_s(1, 7, 1)), (5, math.inf))

    def test_errors_and_wrong_values_are_not_measured_over(self) -> None:
        self.assertRaises(JobError, Timeline, Output('{"event": "wrong"}', ""))
        self.assertRaises(JobError, Timeline(Output('{"event": "error"}', "")).require_no_errors)

    def test_ranks_in_a_message(self) -> None:
        text = "allreduce #7: rank 2 (h5) died; ranks 0, 1 and 13 passed 1000"
        self.assertEqual(named_ranks(text), {0, 1, 2, 13})


if __name__ == "__main__":
    unittest.main()
