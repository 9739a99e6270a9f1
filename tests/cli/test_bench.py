"""plait bench on real ranks."""

from __future__ import annotations

import json
import unittest
from typing import Any

from program import PLAIT, plait

BUS_FACTORS_OF_3_RANKS = {
    "allreduce": 4 / 3,
    **dict.fromkeys(("reduce", "broadcast", "sendrecv", "bisection"), 1.0),
    **dict.fromkeys(("allgather", "reduce_scatter", "gather", "scatter", "alltoall"), 2 / 3),
}


class Bench(unittest.TestCase):
    def output(self, ranks: int, words: str) -> str:
        done = plait("run", "-n", str(ranks), "--no-prefix", PLAIT, "bench", *words.split())
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def rows(self, ranks: int, words: str) -> list[dict[str, Any]]:
        report = json.loads(self.output(ranks, f"--json -n 1 -w 0 {words}"))
        self.assertEqual((report["ranks"], report["wrong"]), (ranks, 0))
        return list(report["results"])

    def test_moe_runs_three_kinds_of_traffic_and_checks_them(self) -> None:
        short = "moe --json -n 10 -w 1 --period 1ms --gradient 300K"
        report = json.loads(self.output(3, f"{short} --checkpoint 100K --tokens 50 --top-k 6"))
        self.assertEqual((report["wrong"], report["experts"]["calls"]), (0, 11))
        self.assertEqual(list(report["time_us"].values()), sorted(report["time_us"].values()))
        # Every token goes to all six experts, of which four are elsewhere, and comes back.
        for kind, bytes_a_call in (
            ("experts", 2 * 50 * 4),
            ("gradients", 400),
            ("checkpoints", 100),
        ):
            sent = report[kind]["rate_bps"] * report["seconds"] / 8 / 1024
            self.assertAlmostEqual(sent / report[kind]["calls"] / bytes_a_call, 1, places=2)

        report = json.loads(self.output(2, f"{short} --checkpoint 0 --even 4K --class bulk"))
        self.assertEqual((report["wrong"], report["checkpoints"]["calls"]), (0, 0))
        self.assertIn("99% within", self.output(1, "moe -n 1 -w 0 --period 0s --gradient 4"))

    def test_moe_refuses_what_it_cannot_do(self) -> None:
        for words, cause in (
            ("--top-k 3", "there are 2 experts"),
            ("--skew nan", "from 0 to 8"),
            ("--token-bytes 6", "multiple of 4"),
            ("--class fast", "not one of latency, bulk"),
            ("--period 50", "unit"),
            ("allreduce", "unexpected"),
        ):
            done = plait("bench", "moe", *words.split())
            self.assertEqual(done.returncode, 2)
            self.assertIn(cause, done.stderr)

    def test_every_collective_with_its_sizes_and_bandwidths(self) -> None:
        for name, factor in BUS_FACTORS_OF_3_RANKS.items():
            with self.subTest(name):
                rows = self.rows(3, f"{name} --sizes 0,16,120000 -r 2")
                blocks = 3 if factor < 1 else 1
                self.assertEqual([r["count"] for r in rows], [0, 4 // blocks, 30000 // blocks])
                self.assertEqual([r["size"] for r in rows], [0, 12 if factor < 1 else 16, 120000])
                self.assertEqual(rows[2]["in_place"] is None, name in ("sendrecv", "bisection"))
                result = rows[2]["out_of_place"]
                self.assertAlmostEqual(result["algbw"] * result["time_us"] / 120, 1, places=3)
                self.assertAlmostEqual(result["busbw"] / result["algbw"], factor, places=3)
                self.assertGreater(result["cpu_us"], 0)

    def test_every_type_and_operation(self) -> None:
        rows = self.rows(3, "all_reduce --sizes 200 -d all -o all")
        self.assertEqual(len({(r["type"], r["redop"]) for r in rows}), 8 * 11 + 4 * 5)

    def test_every_root(self) -> None:
        self.assertEqual([r["root"] for r in self.rows(3, "gather --sizes 96 -r all")], [0, 1, 2])

    def test_ranges(self) -> None:
        for flags, sizes in (
            ("-b 8 -e 1K -f 8", [8, 64, 512]),
            ("--minbytes 1K --maxbytes 4K", [1024, 2048, 4096]),
            ("-b 0 -e 24 -i 12", [0, 12, 24]),
            ("-b 0 -e 2 --stepfactor 2", [0, 1, 2]),
        ):
            rows = self.rows(1, f"allreduce -d int8 {flags}")
            self.assertEqual([r["size"] for r in rows], sizes)

    def test_long_names_and_one_placement(self) -> None:
        flags = "--datatype half --op max --iters 7 --warmup_iters 1 --check 2 --placement in"
        (row,) = self.rows(2, f"ReduceScatter --sizes 64 {flags}")
        self.assertEqual((row["type"], row["redop"], row["out_of_place"]), ("float16", "max", None))
        self.assertEqual(row["in_place"]["iters"], 7)

    def test_ranks_agree_on_a_budget_of_time(self) -> None:
        (row,) = json.loads(self.output(3, "barrier --json --time 10ms"))["results"]
        self.assertGreaterEqual(row["out_of_place"]["iters"], 5)

    def test_table(self) -> None:
        for checks, wrong in (("1", "0"), ("0", "N/A")):
            text = self.output(2, f"reduce -b 1K -e 1K -n 2 -c {checks}")
            self.assertRegex(
                text, r"# +size +count +type +redop +root( +time +algbw +busbw +#wrong){2}"
            )
            (row,) = (line.split() for line in text.splitlines() if not line.startswith("#"))
            self.assertEqual(row[:5], ["1024", "256", "float32", "sum", "0"])
            self.assertEqual((len(row), row[8], row[12]), (13, wrong, wrong))

    def test_help_needs_no_job(self) -> None:
        done = plait("bench", "--help")
        self.assertEqual(done.returncode, 0)
        self.assertIn("--minbytes", done.stdout)

    def test_wrong_calls(self) -> None:
        for words, message in (
            ("", "name a collective"),
            ("allredux", "choose from allreduce, reduce"),
            ("reduce gather", 'unexpected "gather"'),
            ("reduce -b", "-b needs a value"),
            ("reduce -b lots", "not a size"),
            ("reduce -b 2K -e 1K", "more than -e"),
            ("reduce -b 1 -e 1G -i 1", "more than 4096 sizes"),
            ("reduce -i 0", "1 byte or more"),
            ("reduce --sizes 8 -b 8", "--sizes replaces"),
            ("reduce -f 0", "--stepfactor"),
            ("reduce -n 0", "--iters"),
            ("reduce --time off", "at most 1h"),
            ("reduce -d complex", "is not one of int8"),
            ("reduce -o band", "take integers"),
            ("sendrecv --placement in", "no in-place form"),
        ):
            with self.subTest(words):
                done = plait("bench", *words.split())
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(message, done.stderr)

    def test_refusals_that_need_the_job(self) -> None:
        for words, status, message in (
            ("reduce -r 1", 2, "the last rank is 0"),
            ("reduce -b 100T", 1, "no room"),
        ):
            done = plait("run", "-n", "1", PLAIT, "bench", *words.split())
            self.assertEqual(done.returncode, status)
            self.assertIn(message, done.stderr)


if __name__ == "__main__":
    unittest.main()
