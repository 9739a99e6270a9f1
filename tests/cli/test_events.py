"""--keep-going and the events of plait run, on shell scripts."""

from __future__ import annotations

import re
import time
import unittest
from pathlib import Path

from driven import Job, driven
from program import plait

AWAIT_END = "until [ -e end ]; do sleep 0.01; done"


def run(flags: str, script: str) -> tuple[int, str]:
    done = plait("run", *flags.split(), "--", "sh", "-c", script)
    return done.returncode, done.stderr


def state(pid: str) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "gone"


def end(job: Job) -> int:
    (job.folder / "end").touch()
    return job.status()


class KeepGoing(unittest.TestCase):
    def test_survivors_outlive_the_grace_and_every_failure_is_named(self) -> None:
        script = f"[ $RANK = 0 ] && exit 3; [ $RANK = 1 ] && kill -9 $$; {AWAIT_END}; echo done"
        with driven("run -n 3 --keep-going --grace 0s", "sh", "-c", script) as job:
            job.until(lambda: "rank 0 exited with status 3" in job.err())
            job.until(lambda: "rank 1 was killed by signal 9" in job.err())
            self.assertEqual((end(job), job.out()), (3, "[2] done\n"))

    def test_only_an_end_from_outside_is_forgiven(self) -> None:
        for ending, status in {
            "kill -KILL $$": 0,
            "kill -TERM $$": 0,
            "ulimit -c 0; kill -ABRT $$": 134,
            "exit 5": 5,
        }.items():
            with self.subTest(ending):
                script = f"if [ $RANK = 1 ]; then {ending}; fi"
                self.assertEqual(run("-n 2 --keep-going", script)[0], status)

    def test_some_rank_must_finish(self) -> None:
        self.assertEqual(run("-n 2 --keep-going --at 0s:kill:0,1", "sleep 100")[0], 137)

    def test_a_job_that_is_stopped_has_not_succeeded(self) -> None:
        script = "echo up; [ $RANK = 0 ] || exec sleep 100"
        with driven("run -n 2 --keep-going", "sh", "-c", script) as job:
            job.until(lambda: job.out().count("up") == 2)
            job.launcher.terminate()
            self.assertEqual(job.status(), 143)


class Events(unittest.TestCase):
    def test_a_kill_comes_on_time_and_is_a_failure_as_any_other(self) -> None:
        before = time.monotonic()
        status, said = run("-n 2 --grace 0s --at 1h:kill:0 --at 200ms:kill:1", "sleep 100")
        found = re.match(r"plait run: at 0.2s, killed rank 1 \(clock ([\d.]+)\)\n", said)
        assert found, said
        self.assertTrue(before + 0.2 < float(found[1]) < time.monotonic())
        self.assertEqual(status, 137)

    def test_a_rank_goes_with_its_children(self) -> None:
        flags = "run -n 2 --keep-going --at ./a:freeze:1 --at ./b:thaw:1 --at ./c:kill:1"
        with driven(
            flags, "sh", "-c", f"sleep 100 & echo $!; [ $RANK = 1 ] && wait; {AWAIT_END}"
        ) as job:
            job.until(lambda: job.out().count("\n") == 2)
            children = dict(line.split() for line in job.out().splitlines())
            for name, expected in (("a", "T"), ("b", "S"), ("c", "gone")):
                job.set_off(name)
                job.until(lambda expected=expected: state(children["[1]"]) == expected)
                self.assertIn(state(children["[0]"]), "RSD")
            self.assertEqual(end(job), 0)

    def test_a_rank_that_stays_frozen_does_not_hold_the_job_up(self) -> None:
        script = "[ $RANK = 0 ] || sleep 100"
        self.assertEqual(run("-n 2 --keep-going --at 0s:freeze:1", script)[0], 0)
        self.assertEqual(run("-n 2 --at 0s:freeze:1", script)[0], 137)

    def test_a_thaw_is_waited_for_and_that_rank_may_then_fail(self) -> None:
        flags = "run -n 2 --keep-going --at 0s:freeze:1 --at ./wake:thaw:1"
        with driven(flags, "sh", "-c", f"{AWAIT_END}; echo over; exit $RANK") as job:
            job.until(lambda: "froze rank 1" in job.err())
            (job.folder / "end").touch()
            job.until(job.out)
            job.set_off("wake")
            self.assertEqual((job.status(), job.out()), (0, "[0] over\n[1] over\n"))

    def test_ranks_that_join_get_the_next_numbers_and_the_same_job(self) -> None:
        flags = "run -n 1 --keep-going --at 0s:join --at 0s:kill:2 --at 0s:join --at ./a:kill:2"
        script = f"echo $RANK ${{PLAIT_JOIN-no}} $MASTER_PORT$PLAIT_KEY; {AWAIT_END}"
        with driven(flags, "sh", "-c", script) as job:
            job.until(lambda: job.out().count("\n") == 3)
            job.set_off("a")
            self.assertEqual(end(job), 0)
            first, *late = (line.split() for line in sorted(job.out().splitlines()))
            self.assertEqual(first[:3], ["[0]", "0", "no"])
            self.assertEqual(late, [[f"[{i}]", str(i), "127.0.0.1", first[3]] for i in (1, 2)])
            self.assertIn("at 0s, killed rank 2, but rank 2 is not running", job.err())
            self.assertIn("rank 2 was killed by signal 9", job.err())

    def test_wrong_events(self) -> None:
        for text, words in {
            "2s": "write TIME:ACTION:WHAT",
            "soon:kill:0": "not a duration",
            "off:kill:0": "give a time",
            "2s:stop:0": 'the actions are kill, freeze, thaw and join, not "stop"',
            "2s:cut:h0/eth0": "cut needs the hosts and links of plait lab",
            "2s:kill": "write TIME:kill:RANKS",
            "2s:kill:": "write TIME:kill:RANKS",
            "2s:kill:0:1": "write TIME:kill:RANKS",
            "2s:kill:2": "the job has ranks 0 to 1",
            "2s:freeze:0,": '"" is not a rank',
            "2s:thaw:h0": '"h0" is not a rank',
            "2s:join:h0": "write TIME:join, such as",
            "2s:kill:" + "0," * 600: "at most 1023 characters",
        }.items():
            with self.subTest(text[:20]):
                status, said = run(f"-n 2 --at {text}", "true")
                self.assertEqual(status, 2)
                self.assertIn(words, said)
        self.assertIn("1025 ranks", run("-n 1024 --at 1s:join", "true")[1])


if __name__ == "__main__":
    unittest.main()
