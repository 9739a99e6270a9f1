"""Extra paths, judged by the links' counters and plait's statistics, and never by time."""

from __future__ import annotations

import json
import tempfile
import unittest
from pathlib import Path

from labs import needs_namespaces

from program import PLAIT, environment, plait

# No flow gets more than a quarter of a host's link, as in a bond or a cloud.
CAPPED = "leafspine:2x8x1@200Mbit,50Mbit"
MIB = 1 << 20


@needs_namespaces
class Spraying(unittest.TestCase):
    def lab(self, options: str, bench: str, **settings: str):
        """Returns the benchmark's report, the log, and each link's bytes from its first end."""
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report")
            words = ["lab", "--quiet", "--no-prefix", "--report", str(report), *options.split()]
            words += ["--", PLAIT, "bench", *bench.split(), "--json"]
            done = plait(*words, env=environment(**settings))
            self.assertEqual(done.returncode, 0, done.stderr)
            links = json.loads(report.read_text())["links"]
        found = json.loads(done.stdout)
        self.assertEqual(found["wrong"], 0)
        return found, done.stderr, {" ".join(link["ends"]): link["bytes"][0] for link in links}

    def busy_spines(self, sent) -> int:
        return sum(count > MIB / 4 for ends, count in sent.items() if ends.startswith("leaf0 "))

    def test_several_flows_share_the_traffic_where_each_is_capped(self) -> None:
        _, _, sent = self.lab(CAPPED, "bisection --sizes 6M -n 2 -w 0", PLAIT_PATHS="16")
        self.assertGreaterEqual(self.busy_spines(sent), 3)

    def test_one_path_stays_one(self) -> None:
        _, _, sent = self.lab(CAPPED, "bisection --sizes 1M -n 1 -w 0", PLAIT_PATHS="1")
        self.assertEqual(self.busy_spines(sent), 1)

    def test_both_classes_arrive_whole_and_bulk_keeps_within_its_window(self) -> None:
        bench = "moe -n 20 -w 0 --period 30ms --tokens 16 --gradient 1M --checkpoint 1M"
        for window in (0, 200_000, 64 * MIB):
            with self.subTest(window):
                found, _, _ = self.lab(CAPPED, bench, PLAIT_REORDER_WINDOW=str(window))
                self.assertLessEqual(found["reorder_high_water_bytes"], window)
        self.assertGreater(found["reorder_high_water_bytes"], 0)

    def test_messages_and_all_to_all_use_every_nic(self) -> None:
        for name in ("sendrecv", "alltoall"):
            with self.subTest(name):
                bench = f"{name} --sizes 16M -n 1 -w 0 -c 1 --placement out"
                _, _, sent = self.lab("rails:2@400Mbit,400Mbit", bench)
                shares = [count for ends, count in sent.items() if ends.startswith("h0/")]
                self.assertGreater(min(shares), sum(shares) / 4)


if __name__ == "__main__":
    unittest.main()
