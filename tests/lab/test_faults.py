"""Links that fail under checked all-reduces, judged by outcomes and warnings, and never by time."""

from __future__ import annotations

import json
import time
import unittest

from labs import needs_namespaces

from driven import ENDURE, Job, driven

RAILS = "rails:3@200Mbit,200Mbit"
BCUBE = "bcube:3x3@200Mbit"
# Enough for every plan to load every link.
LARGE = (*ENDURE, "--bytes", "1M")


def await_warning(job: Job, nic: str, words: str) -> None:
    def is_there() -> bool:
        return any(f"link {nic} - " in line and words in line for line in job.err().splitlines())

    job.until(is_there)


def await_new_calls(job: Job, ranks: int) -> None:
    now = time.monotonic()
    job.until(lambda: len({c["rank"] for c in job.lines("call") if c["start"] > now}) == ranks)


@needs_namespaces
class Faults(unittest.TestCase):
    def finish(self, job: Job, ranks: int) -> None:
        await_new_calls(job, ranks)
        self.assertEqual(job.finish(), list(range(ranks)))
        self.assertEqual(job.lines("error"), [])

    def test_silence_in_either_direction_is_found_and_so_is_its_end(self) -> None:
        events = "--at ./go:silence:h0/eth1:in --at ./end:restore:h0/eth1 "
        events += "--at ./go:silence:h4/eth0:out --at ./end:restore:h4/eth0"
        with driven(f"lab {BCUBE} --no-prefix {events}", *LARGE, PLAIT_LOG="warn") as job:
            await_new_calls(job, 9)
            job.set_off("go")
            for nic in ("h0/eth1", "h4/eth0"):
                await_warning(job, nic, "is down: nothing answers")
            await_new_calls(job, 9)
            job.set_off("end")
            for nic in ("h0/eth1", "h4/eth0"):
                await_warning(job, nic, "is up again")
            self.finish(job, 9)

    def test_a_whole_switch_may_fall_silent_for_good(self) -> None:
        options = f"lab {RAILS} --no-prefix --at ./go:silence:rail0"
        with driven(options, *LARGE, PLAIT_LOG="warn") as job:
            await_new_calls(job, 3)
            job.set_off("go")
            for host in range(3):
                await_warning(job, f"h{host}/eth0", "is down")
            self.finish(job, 3)

    def test_the_last_nic_on_a_switch_is_probed_although_its_paths_are_gone(self) -> None:
        # Lost carriers are known before any path has been quiet for long enough to raise a doubt.
        options = f"lab {RAILS} --no-prefix --at ./go:cut:h1/eth0 --at ./go:cut:h2/eth0"
        with driven(options, *LARGE, PLAIT_LOG="warn") as job:
            await_new_calls(job, 3)
            job.set_off("go")
            await_warning(job, "h0/eth0", "is down: nothing answers")
            self.finish(job, 3)

    def test_relays_finalize_although_a_link_stays_cut(self) -> None:
        options = f"lab {BCUBE} --no-prefix --at ./go:cut:h0/eth1"
        settings = {"PLAIT_LOG": "warn", "PLAIT_TIMEOUT": "off", "PLAIT_PEER_TIMEOUT": "off"}
        with driven(options, *ENDURE, **settings) as job:
            await_new_calls(job, 9)
            job.set_off("go")
            await_warning(job, "h0/eth1", "is down: it has lost its carrier")
            self.finish(job, 9)

    def test_relays_do_not_wait_for_a_frozen_rank_that_is_out_of_the_job(self) -> None:
        options = "lab ring:5@200Mbit --no-prefix --keep-going --at ./go:freeze:1"
        with driven(options, *ENDURE, PLAIT_TIMEOUT="off", PLAIT_PEER_TIMEOUT="2s") as job:
            await_new_calls(job, 5)
            job.set_off("go")
            job.await_calls(0, 2, 3, 4)
            self.assertEqual(job.finish(), [0, 2, 3, 4])

    def test_a_link_that_has_become_slow_gets_less(self) -> None:
        fabric = "rails:3@40Mbit,40Mbit --report report"
        options = f"lab {fabric} --no-prefix --at ./go:slow:h0/eth1:4Mbit"
        with driven(options, *LARGE, PLAIT_LOG="warn") as job:
            job.until(lambda: len(job.lines("call")) >= 3 * 4)
            job.set_off("go")
            await_warning(job, "h0/eth1", "is slow")
            calls = len(job.lines("call"))
            job.until(lambda: len(job.lines("call")) >= calls + 3 * 8)
            self.finish(job, 3)
            links = json.loads((job.folder / "report").read_text())["links"]
        sent = {link["ends"][0]: link["bytes"][0] for link in links}
        self.assertLess(sent["h0/eth1"], 0.75 * sent["h0/eth0"])


if __name__ == "__main__":
    unittest.main()
