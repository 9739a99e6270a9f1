"""The judgement in the scripts of bench/, on times that the tests make up."""

from __future__ import annotations

import collections
import contextlib
import io
import itertools
import os
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import compare
import host
import jobs
import lab_torch
import tables
import timing
from lab import Lab, Trial
from layouts import Layout, Wiring
from targets import ALL_SIZES, KIB, MIB, Case, Figure, all_cases, ratio_text

SHM = Case("allreduce", "shm", "allreduce", (MIB,), with_preload=False)
PRELOADED = Case("allreduce", "shm", "allreduce", (MIB,))
TORCH = Case("torch", "shm", "allreduce", (MIB,))
MACHINE = host.Machine(Path("build"), (0, 1), 1)


def figure(plait: list[float], openmpi: list[float], mpich: list[float]) -> Figure:
    return Figure(SHM, MIB, "out_of_place", {"plait": plait, "openmpi": openmpi, "mpich": mpich})


def passes(*figures: Figure) -> bool:
    return all(tables.row(each, name).met for each in figures for name in each.subjects)


class Verdicts(unittest.TestCase):
    def test_the_ratio_is_of_medians_against_the_faster_peer(self) -> None:
        self.assertEqual(figure([1, 50, 900], [400, 2, 500], [100, 100, 3]).ratio("plait"), 0.5)
        self.assertEqual(figure([50], [100], [400]).ratio("plait"), 0.5)

    def test_a_near_miss_is_a_miss_and_looks_like_one(self) -> None:
        met, missed = figure([67], [100], [200]), figure([67.01], [100], [200])
        self.assertEqual((met.verdict("plait"), missed.verdict("plait")), ("met", "missed"))
        self.assertEqual((ratio_text(0.67), ratio_text(0.6701)), ("0.67", "0.68"))
        self.assertEqual((passes(met), passes(met, missed)), (True, False))

    def test_a_missing_peer_is_no_win(self) -> None:
        self.assertEqual(figure([1], [100], []).verdict("plait"), "failed")
        self.assertFalse(passes(figure([1], [100], [])))

    def test_what_has_a_target(self) -> None:
        figures = [Figure(c, s, p) for c in all_cases() for s in c.sizes for p in c.placements]
        judged = collections.Counter(n for f in figures for n in f.subjects if f.target(n))
        expected = {"plait": 60, "openmpi+plait": 51, "mpich+plait": 48, "torch+plait": 6}
        self.assertEqual(judged, expected)
        self.assertEqual([TORCH.target(size) for size in ALL_SIZES], [0.1] * 3 + [0.33] * 3)
        self.assertIsNone(Figure(SHM, MIB, "in_place").verdict("plait"))
        self.assertIsNone(Case("others", "tcp", "gather", ()).target(KIB))

    def test_each_preload_is_held_to_the_faster_plain_mpi(self) -> None:
        times = {"plait": 1, "openmpi": 400, "mpich": 100, "openmpi+plait": 70, "mpich+plait": 60}
        each = Figure(PRELOADED, MIB, "out_of_place", {k: [v] for k, v in times.items()})
        self.assertEqual([each.verdict(name) for name in each.subjects], ["met", "missed", "met"])
        self.assertFalse(passes(each))
        self.assertRegex(tables.preload_table([each]), r"0\.70 +0\.67 +missed.* 0\.60 +0\.67 +met")

    def test_gloo_is_the_peer_of_the_backend_alone(self) -> None:
        beside = figure([50], [100], [400])
        beside.times_us["gloo"] = [7]
        self.assertEqual(beside.ratio("plait"), 0.5)
        self.assertRegex(tables.lines([beside]), r"met +\| +7\.00$")
        backend = Figure(TORCH, MIB, "in_place", {"torch+plait": [34], "gloo": [100]})
        self.assertEqual(backend.verdict("torch+plait"), "missed")

    def test_backends_must_train_alike(self) -> None:
        lab_torch.check_alike([1, 0.5], [1, 0.50001])
        for own, other in (([1, 0.5], [1, 0.51]), ([0], [0]), ([float("nan")], [1]), ([], [1])):
            with self.subTest(own), self.assertRaises(jobs.JobError):
                lab_torch.check_alike(own, other)

    def test_filters(self) -> None:
        words = "--build . --only others --transport tcp --collective gather --sizes 8,2MiB"
        cases = compare.select_cases(compare.make_parser().parse_args(words.split()))
        self.assertEqual(cases, [Case("others", "tcp", "gather", (8, 2 * MIB))])


class Jobs(unittest.TestCase):
    def test_libraries_take_turns_and_a_late_failure_voids_earlier_times(self) -> None:
        order = []

        def run(_machine: host.Machine, library: str, *_: object) -> dict[str, Any]:
            order.append(library)
            if len(order) == 6:
                raise jobs.JobError("wrong values")
            return {"results": [{where: {"time_us": 1.0} for where in SHM.placements}]}

        errors: list[str] = []
        with mock.patch.object(host, "run", run), contextlib.redirect_stderr(io.StringIO()):
            figures = compare.measure(MACHINE, SHM, 2, [], errors)
        self.assertEqual(order, ["plait", "openmpi", "mpich", "openmpi", "mpich", "plait"])
        self.assertEqual((figures[0].verdict("plait"), len(errors)), ("failed", 1))

    def test_unusable_reports(self) -> None:
        good = '{"ranks": 2, "results": [\n  {"size": 8}\n], "wrong": 0}\n'
        self.assertEqual(len(jobs.parse_reports("warning\n" + 2 * good, 2, 2)), 2)
        bad = ('{"ranks": 2, "wrong": 1}', '{"ranks": 1, "wrong": 0}', '{"ranks', "", 2 * good)
        for text in bad:
            with self.subTest(text), self.assertRaises(jobs.JobError):
                jobs.parse_reports(text, 2, 1)

    def test_plait_must_have_run_the_calls_of_a_preload(self) -> None:
        report = {"ranks": 2, "results": [{"out_of_place": {"iters": 9}, "in_place": None}]}
        line = "plait info: rank 0: ran {} collectives, and left {} to MPI\n".format
        host.check_preload(2 * line(20, 0), report)
        for log in ("", line(20, 0), line(20, 0) + line(8, 0), 2 * line(20, 9)):
            with self.subTest(log), self.assertRaises(jobs.JobError):
                host.check_preload(log, report)

    def test_a_backend_gets_its_better_binding(self) -> None:
        reports = [
            {"collective": "allreduce", "results": [{"in_place": {"time_us": time_us}}]}
            for time_us in (3, 5)
        ]
        with mock.patch.object(host, "run_torch", return_value=reports):
            self.assertEqual(host.time(MACHINE, "gloo", TORCH, [])["allreduce", MIB, "in_place"], 3)

    def test_open_mpi_may_hang_on_all_nics_but_not_be_wrong(self) -> None:
        def time_s(*outcomes: object) -> float:
            with (
                mock.patch.object(Lab, "ask", return_value={"ranks": 2}),
                mock.patch.object(Lab, "connects", return_value=True),
                mock.patch.object(Lab, "time", side_effect=outcomes),
            ):
                return Lab(Path("bin"), 1).openmpi_s(Trial("rails:2@1Gbit,1Gbit"))

        self.assertEqual((time_s(2, 1), time_s(2, jobs.JobTimeoutError())), (1, 2))
        self.assertRaises(jobs.JobError, time_s, 2, jobs.JobError())

    def test_a_transport_that_loopback_contradicts(self) -> None:
        for transport, step in (("tcp", 1), ("shm", 1 << 30)):
            with (
                mock.patch.object(host, "run"),
                mock.patch.object(host, "loopback_bytes", side_effect=range(0, 9 * step, step)),
                self.assertRaisesRegex(jobs.JobError, "loopback carried"),
            ):
                host.verify_transport(MACHINE, "plait", transport)

    def test_a_job_that_hangs_is_stopped(self) -> None:
        with self.assertRaisesRegex(jobs.JobError, "took more than"):
            jobs.execute(["sleep", "100"], 0.01)
        with self.assertRaises(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)


def wiring(*links: tuple[str, str, int]) -> Wiring:
    return Wiring({"ends": [one, other], "fabric_bps": rate} for one, other, rate in links)


class Layouts(unittest.TestCase):
    def test_the_fast_rail(self) -> None:
        rates = enumerate((100, 400))
        rails = wiring(*((f"h{h}/eth{i}", f"rail{i}", r) for i, r in rates for h in range(3)))
        self.assertEqual((str(rails.tuned()), rails.ring_bps), ("0:eth1 1:eth1 2:eth1", 400))
        self.assertEqual(rails.untuned(), Layout.parse("0:eth0,eth1 1:eth0,eth1 2:eth0,eth1"))

    def test_neighbours_in_rank_share_a_switch_of_a_bcube(self) -> None:
        rows = ((f"h{h}/eth0", f"row{h // 3}", 200) for h in range(9))
        columns = ((f"h{h}/eth1", f"column{h % 3}", 200) for h in range(9))
        ranks = wiring(*rows, *columns).tuned().ranks
        for rank in range(9):
            one, other = ranks.index(rank), ranks.index((rank + 1) % 9)
            self.assertTrue(one // 3 == other // 3 or one % 3 == other % 3, ranks)

    def test_hosts_in_a_line_close_the_ring_through_relays(self) -> None:
        line = wiring(*((f"h{h}/eth0", f"h{h + 1}/eth1", 100) for h in range(4)))
        self.assertEqual(line.tuned().nics[-1], "eth1")
        self.assertCountEqual(line.tuned().ranks, range(5))


class Timing(unittest.TestCase):
    def test_a_count_of_calls_is_split_into_batches(self) -> None:
        call, slowest_ns = mock.Mock(), mock.Mock(side_effect=(10, 10, 900, 40, 60))
        self.assertEqual(timing.Stopwatch(call, mock.Mock(), slowest_ns).time_calls(7)[:2], (20, 7))
        self.assertEqual(call.call_count, 7)

    def test_a_budget_is_spent_by_the_agreed_times_after_warming_up(self) -> None:
        slowest_ns = mock.Mock(side_effect=itertools.chain([1000], itertools.repeat(100)))
        watch = timing.Stopwatch(mock.Mock(), mock.Mock(), slowest_ns)
        self.assertEqual(watch.time_budget(2000)[:2], (100, 20))


if __name__ == "__main__":
    unittest.main()
