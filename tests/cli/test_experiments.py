"""From made-up jobs to verdicts and pages, for the simulators' and Wildfire's experiments."""

import contextlib
import io
import json
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import jobs
import packets
import page_packets
import page_sharing
import page_wildfire
import pool_exact
import pool_simulated
import records
import torch_wildfire
import wildfire_runs
import wildfire_trainer

MIB = 1 << 20


def option(words, name, default=None):
    """The last one counts."""
    return dict(zip(words, words[1:])).get(name, default)


def packet_job(words):
    """DFS has half of hashing's tail, but with a buffer of 64K it overflows."""
    is_dfs = option(words, "--policy") == "dfs"
    counts = {"packets": 10, "retransmissions": 0, "pauses": 0, "overflows": 0}
    latency = {**counts, "p99_seconds": 1e-4 if is_dfs else 2e-4}
    bulk = {**counts, "throughput_bps": 128e9 * (40 if is_dfs else 32)}
    bulk["overflows"] = 3 * (is_dfs and option(words, "--reorder-buffer") == "64K")
    return json.dumps({"runs": [{"latency": latency, "bulk": bulk}]})


def trainer_job(words):
    """All reach the target in 100 steps, but `grid`. Only `ready` ignores the slow learner."""
    method = option(words, "--sync")
    Path(option(words, "--report")).write_text('{"links": [{"bytes": [1000000, 200000000]}]}')
    time_s = 5 * (1 if method == "ready" else int(option(words, "--slowdown")))
    percent = 84.99 if method == "grid" else 85
    return (
        f"snapshot at step 100, {time_s} s: test accuracy {percent}%\n"
        f"after 100 steps: test accuracy {percent}%, {time_s} s (0.5 s of CPU on all ranks)\n"
    )


def torch_job(_):
    """The periodic average never gets there."""
    return "\n".join(
        json.dumps(dict(method=method, seconds=s, seed=seed, rate=1, steps=9, step_ms=9, cores=0.1))
        for method, s in {"ready": 5, "ddp": 15, "periodic": None}.items()
        for seed in (0, 0, 0, 0, 0, 1, 2, 3, 4, 5)
    )


def pool_job(words):
    """Sharded servers beat the pool, whose allocation takes too long on the dragonfly."""
    if "--survey" in words:
        return "\n".join(
            json.dumps({"seed": seed, "before": 0, "after": after, "seconds": 0.001})
            for seed, after in ((7, 0.02), (8, 0.03))
        )
    allocation_s = 1.5 if "dragonfly" in words[2] else 0.5
    times_s = {"none": 0.3, "server": 2, "sharded": 0.1, "static": 0.3, "first-come": 0.2}
    runs = [
        {
            "sharing": sharing,
            "memory_bytes": 8 * MIB if sharing in pool_simulated.RULES else None,
            "allocation_seconds": allocation_s,
            "jobs": [{"seconds": seconds}],
        }
        for sharing, seconds in {**times_s, "pool": 0.2}.items()
    ]
    return json.dumps({"runs": runs})


class Experiments(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.build = Path(folder.name) / "bench"
        (self.build / "bin").mkdir(parents=True)
        for program in ("plait", "train", "test_pool_allocate"):
            (self.build / "bin" / program).touch()

    def run_script(self, script, job, *options):
        """Returns the exit status and the records."""
        execute = mock.patch.object(jobs, "execute", lambda words, _: jobs.Output(job(words), ""))
        arguments = mock.patch("sys.argv", ["script", "--build", str(self.build), *options])
        with execute, arguments, contextlib.redirect_stdout(io.StringIO()):
            status = script.main()
        return status, records.load(self.build)

    def test_an_overflow_by_bulk_is_a_miss(self):
        status, found = self.run_script(packets, packet_job, "--only", "sweep")
        self.assertEqual(status, 1)
        self.assertRegex(page_packets.aims(found), r"\| 64K \| 3 \(\*\*missed.* 0.500 \| 1.25 \|")
        self.assertIn("| 128K | 0 | 0.500 | 1.25 |", page_packets.aims(found))
        self.assertIn("| 200, 32.0 | 100, 40.0 |", page_packets.sweep(found))

    def test_the_race_is_judged_with_the_slow_learner(self):
        with mock.patch.object(wildfire_trainer, "DATA", self.build):
            status, found = self.run_script(wildfire_trainer, trainer_job, "--only", "race")
        self.assertEqual(status, 0)
        self.assertEqual([row.ratio for row in found.rows("wildfire_race")[:2]], [4, 4])
        methods = page_wildfire.methods(found)
        self.assertIn("| all-reduce | 5.0 | 20.0 (20.0 to 20.0) | 100 / 100 | 50 / 200 |", methods)
        self.assertIn("| `grid` | never | never |", methods)
        # Runs with other steps must not be shown under today's.
        with mock.patch.object(wildfire_runs, "STEP_MS", 1), self.assertRaises(records.Missing):
            page_wildfire.methods(found)

    def test_a_baseline_that_never_arrives_is_no_win(self):
        status, found = self.run_script(torch_wildfire, torch_job)
        self.assertEqual(status, 1)
        self.assertEqual([row.met for row in found.rows("wildfire_torch")], [True, False, True])
        self.assertIn("**3.00 times** |", page_wildfire.torch_race(found))

    def test_the_pool_shows_its_misses_and_where_it_loses(self):
        status, found = self.run_script(pool_simulated, pool_job, "--memory", "8M")
        self.assertEqual((status, found.by_name), (1, {}))
        self.run_script(pool_simulated, pool_job)
        status, found = self.run_script(pool_exact, pool_job)
        self.assertEqual(status, 1)
        self.assertIn("| as granted | 1 | 3.0% (**missed**", page_sharing.exactness(found))
        self.assertIn("fat-tree below | 0.50 s |", page_sharing.allocations(found))
        self.assertIn("dragonfly below | 1.50 s (**missed**", page_sharing.allocations(found))
        self.assertIn("| `sharded` | 8 of 8 | 50.0% |", page_sharing.leads(found))
        self.assertIn("| `first-come` | 0 of 8 | | |", page_sharing.leads(found))


if __name__ == "__main__":
    unittest.main()
