"""An MPI program that knows nothing of plait, with the preload and without."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import launch
from labs import needs_namespaces
from launch import BUILD, MPIS, PRELOAD, Outcome

SANITIZED = bool(os.environ.get("TEST_SANITIZE"))
# The MPIs have no sanitizers. They leak, and order their threads in ways that TSan cannot see.
SANITIZER_SETTINGS = {
    "ASAN_OPTIONS": "detect_leaks=0",
    "TSAN_OPTIONS": "ignore_noninstrumented_modules=1 detect_deadlocks=0",
    "UCX_MEM_EVENTS": "no",
}
# These reach little code that the others do not, and sanitizers make each start slow.
unsanitized = unittest.skipIf(SANITIZED, "it runs in the build without sanitizers")
TAKEN = "threads moves oddities reductions communicators pending"


def run(mpi: str, ranks: int, parts: str, **options: Any) -> Outcome:
    program = [str(BUILD / f"bin/program_{mpi}")]
    return launch.run(mpi, ranks, program, parts.split(), **SANITIZER_SETTINGS, **options)


def call_counts(outcome: Outcome) -> list[int]:
    """As the ranks counted them."""
    return [int(text.split()[-2]) for _, text in sorted(outcome.files.items())]


class PreloadTest(unittest.TestCase):
    def succeed(self, mpi: str, ranks: int, parts: str, **options: Any) -> Outcome:
        outcome = run(mpi, ranks, parts, **options)
        self.assertEqual(outcome.status, 0, outcome.errors)
        return outcome

    def assert_same(self, got: Outcome, expected: Outcome) -> None:
        self.assertEqual(got.files.keys(), expected.files.keys())
        for rank, notes in expected.files.items():
            for line, wanted in zip(got.files[rank].splitlines(), notes.splitlines()):
                self.assertEqual(line, wanted, f"on rank {rank}")

    def assert_all_taken(self, outcome: Outcome) -> None:
        self.assertEqual(outcome.counters, [(calls, 0) for calls in call_counts(outcome)])

    def assert_fails(self, outcome: Outcome, text: str) -> None:
        self.assertNotEqual(outcome.status, 0)
        self.assertIn(text, outcome.errors)

    def test_results_are_those_of_each_mpi(self) -> None:
        for mpi in MPIS:
            with self.subTest(mpi):
                taken = self.succeed(mpi, 2, TAKEN)
                self.assert_same(taken, self.succeed(mpi, 2, TAKEN, preload=None))
                self.assert_all_taken(taken)

    @unsanitized
    def test_more_ranks_than_cores(self) -> None:
        # MPICH's own calls spin, and then take a time slice each. So Open MPI is the reference.
        for mpi, ranks, parts, transports in (
            ("openmpi", 4, TAKEN, "tcp"),
            ("mpich", 3, "moves oddities reductions", "shm"),
        ):
            with self.subTest(mpi):
                taken = self.succeed(mpi, ranks, parts, PLAIT_TRANSPORTS=transports)
                self.assert_same(taken, self.succeed("openmpi", ranks, parts, preload=None))
                self.assert_all_taken(taken)

    @needs_namespaces
    def test_hosts_discover_their_fabric_through_mpi(self) -> None:
        taken = self.succeed(
            "openmpi", 4, "oddities", fabric="ring:4@200Mbit", PLAIT_IFACES="^mgmt"
        )
        self.assertIn("4 hosts, 0 switches, 4 links", taken.errors)
        self.assert_all_taken(taken)

    @unsanitized
    def test_the_summary_comes_at_finalize(self) -> None:
        errors = self.succeed("openmpi", 2, "reductions", PLAIT_STATISTICS="1").errors
        self.assertEqual(errors.count("plait statistics: rank"), 2)
        self.assertRegex(errors, r"  allreduce +\d")

    @unsanitized
    def test_a_relative_path_outlasts_a_change_of_folder(self) -> None:
        relative = Path(".", os.path.relpath(PRELOAD))
        self.assert_all_taken(self.succeed("mpich", 2, "oddities", preload=relative))

    @unsanitized
    def test_elastic_mode_changes_no_result(self) -> None:
        taken = self.succeed("openmpi", 3, TAKEN, PLAIT_ELASTIC="1")
        self.assert_same(taken, self.succeed("openmpi", 3, TAKEN, preload=None))
        self.assert_all_taken(taken)

    @unsanitized
    def test_one_rank(self) -> None:
        # MPICH 4.0 ignores the displacement of an all-gather over one rank.
        taken = self.succeed("openmpi", 1, "moves oddities")
        self.assert_same(taken, self.succeed("openmpi", 1, "moves oddities", preload=None))
        self.assert_all_taken(taken)

    def test_what_plait_lacks_and_what_is_invalid_is_left_to_mpi(self) -> None:
        # Open MPI 4 has no sessions, and MPICH 4.0 cannot spawn over UCX.
        for mpi, parts in (("openmpi", "spawn"), ("mpich", "session")):
            with self.subTest(mpi):
                left = self.succeed(mpi, 2, f"foreign invalid {parts}")
                self.assert_same(
                    left, self.succeed(mpi, 2, f"foreign invalid {parts}", preload=None)
                )
                # The spawned child has no preload, and its file comes last.
                self.assertEqual(left.counters, [(0, calls) for calls in call_counts(left)[:2]])

    def test_what_an_mpi_alone_gets_wrong_or_hangs_on(self) -> None:
        for mpi in MPIS:
            with self.subTest(mpi):
                self.assert_all_taken(self.succeed(mpi, 2, "wide_reductions aliases disorder busy"))

    @unsanitized
    def test_a_failure_reaches_the_error_handler(self) -> None:
        cause = "called allreduce (sum) of 2 int32 elements"
        for mpi in MPIS:
            with self.subTest(mpi):
                self.assert_fails(run(mpi, 2, "mismatch"), cause)
                for notes in self.succeed(mpi, 2, "caught_mismatch").files.values():
                    self.assertIn(cause, notes)

    @unsanitized
    def test_a_time_limit_can_be_set(self) -> None:
        # It limits the start too, which a busy machine may hold up.
        self.assert_fails(
            run("mpich", 2, "late", PLAIT_TIMEOUT="4s"), "after 4s waiting for rank 1"
        )

    @unsanitized
    def test_a_bad_setting_ends_the_job(self) -> None:
        self.assert_fails(run("mpich", 2, "oddities", PLAIT_PORTS="many"), "PLAIT_PORTS")

    def test_without_its_build_mpi_does_everything(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            outcome = self.succeed(
                "mpich", 2, "oddities", preload=Path(shutil.copy(PRELOAD, folder))
            )
        self.assertEqual(outcome.counters, [])
        self.assertEqual(outcome.errors.count("all calls are left to MPI"), 2)
        self.assertIn("libplait-mpi-mpich.so", outcome.errors)

    def test_an_unknown_mpi_does_everything(self) -> None:
        done = subprocess.run(
            [BUILD / "bin/program_stub"],
            env={"LD_PRELOAD": str(PRELOAD)},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"\Aplait warn: .*libstub_mpi.so is neither .*\n\Z")

    @unittest.skipIf(SANITIZED, "the launchers have no sanitizers")
    def test_launchers_may_inherit_the_preload(self) -> None:
        for mpi in MPIS:
            with self.subTest(mpi):
                outcome = self.succeed(mpi, 2, "oddities", preload=None, LD_PRELOAD=str(PRELOAD))
                self.assert_all_taken(outcome)
                self.assertNotIn("plait warn", outcome.errors)


if __name__ == "__main__":
    unittest.main()
