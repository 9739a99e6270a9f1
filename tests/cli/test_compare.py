"""The judgement in bench/compare.py, on times that the tests make up."""

from __future__ import annotations

import contextlib
import io
import os
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import compare
import jobs
from targets import KIB, MIB, Case, Figure, all_cases, ratio_text

SHM = Case("allreduce", "shm", "allreduce", (MIB,))
MACHINE = jobs.Machine(Path("bin"), (0, 1), 1)


def figure(plait: list[float], openmpi: list[float], mpich: list[float]) -> Figure:
    return Figure(SHM, MIB, "out_of_place", {"plait": plait, "openmpi": openmpi, "mpich": mpich})


def passes(*figures: Figure) -> bool:
    return compare.Outcome("", [], list(figures)).passed


class Verdicts(unittest.TestCase):
    def test_the_ratio_is_of_medians_against_the_faster_peer(self) -> None:
        self.assertEqual(figure([1, 50, 900], [400, 2, 500], [100, 100, 3]).ratio, 0.5)
        self.assertEqual(figure([50], [100], [400]).ratio, 0.5)

    def test_a_near_miss_is_a_miss_and_looks_like_one(self) -> None:
        met, missed = figure([67], [100], [200]), figure([67.01], [100], [200])
        self.assertEqual((met.verdict, missed.verdict), ("met", "missed"))
        self.assertEqual((ratio_text(0.67), ratio_text(0.6701)), ("0.67", "0.68"))
        self.assertEqual((passes(met), passes(met, missed)), (True, False))

    def test_a_missing_peer_is_no_win(self) -> None:
        self.assertEqual(figure([1], [100], []).verdict, "failed")
        self.assertFalse(passes(figure([1], [100], [])))

    def test_what_has_a_target(self) -> None:
        self.assertEqual(sum(c.target(s) is not None for c in all_cases() for s in c.sizes), 60)
        self.assertIsNone(Figure(SHM, MIB, "in_place").verdict)
        self.assertIsNone(Case("others", "tcp", "gather", ()).target(KIB))

    def test_filters(self) -> None:
        words = "--build . --only others --transport tcp --collective gather --sizes 8,2MiB"
        cases = compare.select_cases(compare.make_parser().parse_args(words.split()))
        self.assertEqual(cases, [Case("others", "tcp", "gather", (8, 2 * MIB))])


class Jobs(unittest.TestCase):
    def test_libraries_take_turns_and_a_late_failure_voids_earlier_times(self) -> None:
        order = []

        def run(_machine: jobs.Machine, library: str, *_: object) -> dict[str, Any]:
            order.append(library)
            if len(order) == 6:
                raise jobs.JobError("wrong values")
            return {"results": [{where: {"time_us": 1.0} for where in SHM.placements}]}

        errors: list[str] = []
        with mock.patch.object(jobs, "run", run), contextlib.redirect_stderr(io.StringIO()):
            figures = compare.measure(MACHINE, SHM, 2, [], errors)
        self.assertEqual(order, ["plait", "openmpi", "mpich", "openmpi", "mpich", "plait"])
        self.assertEqual((figures[0].verdict, len(errors)), ("failed", 1))

    def test_unusable_reports(self) -> None:
        self.assertEqual(jobs.parse_report('warning\n{"ranks": 2, "wrong": 0}', 2)["ranks"], 2)
        for text in ('{"ranks": 2, "wrong": 1}', '{"ranks": 1, "wrong": 0}', '{"ranks', ""):
            with self.subTest(text), self.assertRaises(jobs.JobError):
                jobs.parse_report(text, 2)

    def test_a_transport_that_loopback_contradicts(self) -> None:
        for transport, step in (("tcp", 1), ("shm", 1 << 30)):
            with (
                mock.patch.object(jobs, "run"),
                mock.patch.object(jobs, "loopback_bytes", side_effect=range(0, 9 * step, step)),
                self.assertRaisesRegex(jobs.JobError, "loopback carried"),
            ):
                jobs.verify_transport(MACHINE, "plait", transport)

    def test_a_job_that_hangs_is_stopped(self) -> None:
        with self.assertRaisesRegex(jobs.JobError, "took more than"):
            jobs.execute(["sleep", "100"], 0.01)
        with self.assertRaises(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)


if __name__ == "__main__":
    unittest.main()
