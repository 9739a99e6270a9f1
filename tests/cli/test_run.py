"""The plait program and its run subcommand, on real processes."""

from __future__ import annotations

import contextlib
import fcntl
import os
import pty
import resource
import select
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import time
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from program import PATIENCE_S, PLAIT, environment, plait

# Each rank prints the ids of itself, a child, and a grandchild that is orphaned in a new session.
FAMILY = "sleep 100 & echo $$ $! $(setsid sleep 100 >/dev/null 2>&1 & echo $!)"


def run(ranks: int, script: str, *flags: str, **options: Any) -> subprocess.CompletedProcess[str]:
    return plait("run", "-n", str(ranks), *flags, "--", "sh", "-c", script, **options)


def lines(text: str) -> list[str]:
    return sorted(text.splitlines())


@contextlib.contextmanager
def started(
    ranks: int, script: str, *flags: str, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    def reset_signals() -> None:
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = {**pipes, "preexec_fn": reset_signals, "env": environment(), **options}
    words = [PLAIT, "run", "-n", str(ranks), *flags, "--", "sh", "-c", script]
    with subprocess.Popen(words, start_new_session=True, **options) as job:
        try:
            yield job
        finally:
            job.kill()


def read_until(fd: int, ending: bytes) -> str:
    text = b""
    while not text.endswith(ending):
        byte = os.read(fd, 1) if select.select([fd], [], [], PATIENCE_S)[0] else b""
        if not byte:
            raise AssertionError(f"{ending!r} did not follow {text!r}")
        text += byte
    return text.decode()


def read_output(job: subprocess.Popen[bytes], ending: bytes = b"\n") -> str:
    assert job.stdout
    return read_until(job.stdout.fileno(), ending)


def read_numbers(job: subprocess.Popen[bytes], line_count: int) -> list[int]:
    return [int(word) for _ in range(line_count) for word in read_output(job).split()[1:]]


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def survivors(pids: list[int], wait_s: float = 0) -> list[int]:
    deadline = time.monotonic() + wait_s
    while (left := list(filter(is_running, pids))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return left


class Calls(unittest.TestCase):
    def test_help_and_version(self) -> None:
        self.assertRegex(plait("--version").stdout, r"^plait \d+\.\d+\.\d+\n$")
        for words in (["--help"], ["run", "--help"], ["help", "run"]):
            done = plait(*words)
            self.assertEqual(done.returncode, 0)
            self.assertIn("plait run -n", done.stdout)

    def test_wrong_calls(self) -> None:
        for words, message in (
            ("", "usage: plait"),
            ("rnu", '"rnu"; the commands are run'),
            ("run true", "how many ranks"),
            ("run -n 2", "name the command"),
            ("run -n", "-n needs a value"),
            ("run -n 0 true", "from 1 to 1024"),
            ("run -n 1025 true", "from 1 to 1024"),
            ("run -n 2 -x true", "unknown option -x"),
            ("run -n 2 --quick true", "unknown option --quick"),
            ("run -n 2 --no-prefix=1 true", "--no-prefix takes no value"),
            ("run -n 2 --bind socket true", "not one of none, core"),
            ("run -n 2 --grace 5 true", "not a duration"),
        ):
            with self.subTest(words):
                done = plait(*words.split())
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(message, done.stderr)

    def test_options_after_the_command_are_its_own(self) -> None:
        self.assertEqual(plait("run", "-n", "1", "echo", "x", "-n", "5").stdout, "[0] x -n 5\n")

    def test_a_command_that_cannot_run_is_named_once(self) -> None:
        for command, status in (("/no/such/program", 127), ("/dev/null", 126)):
            done = plait("run", "-n", "3", command)
            self.assertEqual(done.returncode, status)
            self.assertEqual(done.stderr.count(f'cannot run "{command}"'), 1)


class Surroundings(unittest.TestCase):
    def test_variables(self) -> None:
        done = run(2, "echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $MASTER_ADDR")
        self.assertEqual(lines(done.stdout), ["[0] 0 2 0 2 127.0.0.1", "[1] 1 2 1 2 127.0.0.1"])

    def test_each_job_has_one_fresh_key_unless_the_user_has_one(self) -> None:
        keys = [run(2, "echo $PLAIT_KEY", "--no-prefix").stdout.split() for _ in range(2)]
        self.assertRegex(keys[0][0], "^[0-9a-f]{64}$")
        self.assertEqual(keys[0][0], keys[0][1])
        self.assertNotEqual(keys[0][0], keys[1][0])
        done = run(1, "echo $PLAIT_KEY", env=environment(PLAIT_KEY="mine"))
        self.assertEqual(done.stdout, "[0] mine\n")

    def test_both_ports_are_reserved_yet_open_to_a_server(self) -> None:
        with started(1, "echo $MASTER_PORT; read _") as job:
            (first,) = read_numbers(job, 1)
            for port in (first, first + 1):
                with socket.socket() as rival, self.assertRaises(OSError):
                    rival.bind(("127.0.0.1", port))
                socket.create_server(("127.0.0.1", port)).close()

    def test_stdin_goes_to_rank_0(self) -> None:
        done = run(3, "[ $RANK != 0 ] || sleep 0.05; cat", input=b"a\nb\n")
        self.assertEqual(done.stdout, "[0] a\n[0] b\n")

    def test_binding(self) -> None:
        cpus = sorted(os.sched_getaffinity(0))
        done = run(3, "grep Cpus_allowed_list /proc/self/status | cut -f2", "--bind", "core")
        self.assertEqual(lines(done.stdout), [f"[{r}] {cpus[r % len(cpus)]}" for r in range(3)])

    def test_64_ranks_with_few_descriptors(self) -> None:
        def limited(hard: int) -> subprocess.CompletedProcess[str]:
            limit = resource.RLIMIT_NOFILE
            return run(64, "echo $RANK", preexec_fn=lambda: resource.setrlimit(limit, (40, hard)))

        self.assertEqual(lines(limited(512).stdout), [f"[{r:2}] {r}" for r in range(64)])
        done = limited(100)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn("the hard limit is 100", done.stderr)


class Output(unittest.TestCase):
    def test_streams_stay_apart_and_last_lines_are_ended(self) -> None:
        done = run(2, r"printf 'a\n\nb'; printf c >&2")
        self.assertEqual(lines(done.stdout), ["[0] ", "[0] a", "[0] b", "[1] ", "[1] a", "[1] b"])
        self.assertEqual(lines(done.stderr), ["[0] c", "[1] c"])

    def test_no_prefix_changes_no_byte(self) -> None:
        self.assertEqual(run(1, r"printf 'a\0\r\nb'", "--no-prefix").stdout, "a\0\r\nb")

    def test_floods_and_long_lines_keep_their_ranks(self) -> None:
        script = "yes $RANK$RANK | head -n 20000; head -c 3000000 /dev/zero | tr '\\0' $RANK"
        totals = dict.fromkeys("012", 0)
        for line in run(3, script).stdout.splitlines():
            rank, text = line[1], line[4:]
            self.assertEqual(text.strip(rank), "")
            totals[rank] += len(text)
        self.assertEqual(totals, dict.fromkeys("012", 3040000))

    def test_progress_is_redrawn_under_its_prefix(self) -> None:
        self.assertEqual(run(1, r"printf '1\r2\r\n3\r'").stdout, "[0] 1\r[0] 2\r\n[0] 3\r\n")

    def test_an_unfinished_line_appears_and_is_continued(self) -> None:
        with started(1, "printf 'name? '; read name; echo $name") as job:
            self.assertEqual(read_output(job, b"? "), "[0] name? ")
            self.assertEqual(job.communicate(b"x\n", PATIENCE_S)[0], b"x\n")

    def test_an_unfinished_line_is_not_joined_by_another(self) -> None:
        script = "printf 'name? '; read _; echo warning >&2; read _; echo x"
        with started(1, script, stderr=subprocess.STDOUT, bufsize=0) as job:
            assert job.stdin
            read_output(job, b"? ")
            job.stdin.write(b"\n")
            self.assertEqual(read_output(job, b"warning\n"), "\n[0] warning\n")
            self.assertEqual(job.communicate(b"\n", PATIENCE_S)[0], b"[0] x\n")

    def test_a_closed_pipe_ends_the_job_quietly(self) -> None:
        with started(2, "exec yes") as job:
            assert job.stdout and job.stderr
            read_output(job)
            job.stdout.close()
            self.assertEqual(job.wait(PATIENCE_S), 128 + signal.SIGPIPE)
            self.assertEqual(job.stderr.read(), b"")

    def test_a_full_disk_is_a_failure(self) -> None:
        with open("/dev/full", "wb") as full, started(1, "echo x", stdout=full) as job:
            self.assertIn(b"No space left", job.communicate(timeout=PATIENCE_S)[1])
            self.assertEqual(job.returncode, 1)

    def test_on_a_terminal(self) -> None:
        def take_terminal() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        user, terminal = pty.openpty()
        self.addCleanup(os.close, user)
        self.addCleanup(os.close, terminal)
        script = "read name; [ -t 1 ] && echo hello $name; exec sleep 100"
        with started(1, script, stdin=terminal, stdout=terminal, preexec_fn=take_terminal) as job:
            os.write(user, b"x\n")
            read_until(user, b"[0] hello x\r\n")
            os.write(user, b"\x03")
            self.assertEqual(job.wait(PATIENCE_S), 128 + signal.SIGINT)


class Endings(unittest.TestCase):
    def test_the_first_failure_gives_the_status(self) -> None:
        for failure, status, message in (
            ("exit 7", 7, "rank 1 exited with status 7"),
            ("kill -KILL $$", 137, "rank 1 was killed by signal 9"),
        ):
            done = run(3, f"[ $RANK != 1 ] || {failure}; exec sleep 100", "--grace", "20ms")
            self.assertEqual(done.returncode, status)
            self.assertIn(message, done.stderr)
            self.assertIn("SIGTERM to 2 ranks", done.stderr)

    def test_the_others_may_report_within_the_grace(self) -> None:
        with started(
            2, "[ $RANK = 0 ] || exit 7; read _; echo why; exit 8", "--grace", "1h"
        ) as job:
            assert job.stderr
            read_until(job.stderr.fileno(), b"status 7\n")
            self.assertEqual(job.communicate(b"\n", PATIENCE_S)[0], b"[0] why\n")
            self.assertEqual(job.returncode, 7)

    def test_a_rank_that_ignores_sigterm_is_killed(self) -> None:
        with started(1, f"trap '' TERM; {FAMILY}; wait", "--grace", "20ms") as job:
            pids = read_numbers(job, 1)
            job.terminate()
            self.assertIn(b"SIGKILL to 1 rank", job.communicate(timeout=PATIENCE_S)[1])
            self.assertEqual((job.returncode, survivors(pids)), (128 + signal.SIGKILL, []))

    def test_signals_are_passed_on(self) -> None:
        code = (
            "import signal as s; wanted = {s.SIGUSR1, s.SIGHUP, s.SIGINT, s.SIGTERM}\n"
            "s.pthread_sigmask(s.SIG_BLOCK, wanted); print(0)\n"
            "for _ in wanted: print(int(s.sigwait(wanted)))"
        )
        with started(1, f"exec '{sys.executable}' -c '{code}'", "--grace", "1h") as job:
            read_output(job)
            for number in (signal.SIGUSR1, signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                job.send_signal(number)
                self.assertEqual(read_numbers(job, 1), [number])
            self.assertEqual(job.wait(PATIENCE_S), 0)

    def test_a_stalled_reader_does_not_hold_up_a_stop(self) -> None:
        with started(1, "echo $$; exec yes") as job:
            (pid,) = read_numbers(job, 1)
            read_output(job)
            job.terminate()
            self.assertEqual((job.wait(PATIENCE_S), survivors([pid])), (128 + signal.SIGTERM, []))

    def test_nothing_is_left_after_success(self) -> None:
        done = run(2, FAMILY, "--no-prefix")
        pids = [int(word) for word in done.stdout.split()]
        self.assertEqual((done.returncode, len(pids), survivors(pids)), (0, 6, []))

    def test_nothing_is_left_after_sigkill(self) -> None:
        for victim in ("launcher", "keeper", "group"):
            with self.subTest(victim), started(2, f"echo $PPID; {FAMILY}; wait") as job:
                pids = read_numbers(job, 4)
                keeper = pids[0]
                while os.getpgid(keeper) != keeper:
                    time.sleep(0.01)
                target = {"launcher": job.pid, "keeper": keeper, "group": -job.pid}[victim]
                os.kill(target, signal.SIGKILL)
                self.assertEqual(survivors(pids, PATIENCE_S), [])

    def test_children_from_before_the_job_are_spared(self) -> None:
        with tempfile.TemporaryFile() as out:
            script = "sleep 100 & echo $!; exec \"$0\" run -n 1 sh -c 'kill -KILL $PPID'"
            subprocess.run(["sh", "-c", script, PLAIT], stdout=out, stderr=out, timeout=PATIENCE_S)
            out.seek(0)
            pid = int(out.readline())
        self.assertTrue(is_running(pid))
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    unittest.main()
