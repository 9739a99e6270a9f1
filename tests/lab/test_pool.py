"""The pool in the lab, judged by checked sums and the links' counters, and never by time."""

from __future__ import annotations

import json
import re
import signal
import subprocess
import time
import unittest

from labs import needs_namespaces
from test_command import LabTest, lab

from driven import ENDURE, Job, driven
from program import PATIENCE_S, PLAIT, plait

MIB = 1 << 20
LARGE = (*ENDURE, "--bytes", "1M")
STAR = "rails:4@200Mbit"


def await_pooled_call(job: Job) -> None:
    """Until aggregators have summed part of a call that starts from now on."""
    now = time.monotonic()

    def has_grown() -> bool:
        calls = [each for each in job.lines("call") if each["rank"] == 0 and each["clock"] > now]
        return len({each["pool_bytes"] for each in calls}) > 1

    job.until(has_grown)


class PoolTest(LabTest):
    def file(self, aggregators: dict, **addresses: str) -> str:
        """Hosts a to e on the switch s. The last has a link for four."""
        rates = dict.fromkeys("abcd", "200Mbit") | {"e": "1Gbit"}
        fabric = {
            "version": 1,
            "hosts": {name: {"x": addresses.get(name, "")} for name in rates},
            "switches": ["s"],
            "links": [{"between": [f"{name}/x", "s"], "rate": rates[name]} for name in rates],
            "aggregators": aggregators,
        }
        path = self.folder / "fabric.json"
        path.write_text(json.dumps(fabric))
        return str(path)


class Calls(PoolTest):
    def assert_refused(self, words: str, *arguments: str) -> None:
        with self.subTest(arguments):
            done = plait("lab", *arguments, "--", "true")
            self.assertEqual(done.returncode, 2)
            self.assertIn(words, done.stderr)

    def test_wrong_options(self) -> None:
        for options, words in {
            "--aggregators rail7": 'no switch or host "rail7"',
            "--aggregators h0,h1,h2,h3": "none is left",
            "--aggregator-memory 1M": "needs a fabric with aggregators",
            "--aggregators all --aggregator-memory rail=1M": 'no aggregator "rail"',
            "--aggregators all --aggregator-memory 4": "from 1024 bytes to 1T",
            "--aggregators all --aggregator-memory 2T": "from 1024 bytes to 1T",
            "--aggregators all --sharing fairly": "first-come",
            "--aggregators all --at 1s:kill:rail1": "the daemons are controller, rail0",
            "--aggregators all --no-pool --at 1s:kill:rail0": "not a rank",
            "--aggregators h3 --at 1s:join:h3": "gets no rank",
            "--aggregators h3 --job a:h2,h3": "gets no rank",
            "--job a": "write NAME:HOSTS",
            "--job 1:h0": "a letter",
            "--job a:h0:0": "its weight",
            "--job a:h0 --job a:h1": "is named a",
            "--job a:h0 --job b:h0": "h0 has a job already",
            "--job a:h0,h1 --at 1s:kill:0": "ranks a/0 to a/1",
            "--job a:h0 --mpi": "one job",
        }.items():
            self.assert_refused(words, *options.split(), STAR)

    def test_addresses_that_are_in_the_wrong_place(self) -> None:
        for place in ("s", "b"):
            wrong = {"sum": {"at": place, "address": "10.0.0.1:7400"}}
            self.assert_refused("elsewhere, at a/x", self.file(wrong, a="10.0.0.1"))
        wrong = {"sum": {"at": "a", "address": "10.0.0.9:7400"}}
        self.assert_refused("no linked NIC with the address", self.file(wrong, a="10.0.0.1"))


@needs_namespaces
class Daemons(PoolTest):
    def test_all_have_enrolled_when_the_ranks_start(self) -> None:
        listed = {
            "given": {"at": "s", "address": "[fd00::99]:7000"},
            "twin": {"at": "s", "address": "[fd00::99]:7001"},
            "spare": {"at": "a"},
        }
        options = ["--aggregator-memory=twin=64K", "--aggregator-memory=1M", "--no-prefix"]
        options.append("--routes")
        script = f"[ $RANK != 0 ] || '{PLAIT}' pool status --json >status; echo $RANK $(uname -n)"
        done = lab(script, *options, self.file(listed), cwd=self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(sorted(done.stdout.splitlines()), ["0 b", "1 c", "2 d", "3 e"])
        status = json.loads((self.folder / "status").read_text())
        self.assertEqual(
            {each["name"]: each["memory_bytes"] for each in status["aggregators"]},
            {"given": MIB, "twin": 64 * 1024, "spare": MIB},
        )

    def test_sigkill_leaves_no_daemon(self) -> None:
        words = [PLAIT, "lab", "--no-prefix", "--aggregators=all", STAR, "--", "sh", "-c"]
        words.append("echo started >&2; exec sleep 100")
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as job:
            assert job.stderr
            try:
                self.assertIn("started\n", job.stderr)
            finally:
                job.kill()
            # The daemons hold that pipe too.
            job.communicate(timeout=PATIENCE_S)


@needs_namespaces
class Sums(PoolTest):
    def assert_hosts_send_once(self, options: str, fabric: str, ranks: int) -> dict[str, float]:
        """Returns each link's bytes from its first end, over those of all the buffers."""
        flags = f"lab -q --no-prefix --report report {options} {fabric}"

        def is_mostly_pooled() -> bool:
            """A call that is mended may send its data both ways."""
            last = [{}, *job.lines("call")][-1]
            gain = last.get("pool_bytes", 0) / MIB - 3 * last.get("pool_mends", 0)
            return gain > max(4, 0.7 * (last.get("call", 0) + 3))

        # With a file, no bytes go into measuring the links.
        with driven(flags, *LARGE, PLAIT_FABRIC=fabric) as job:
            job.until(is_mostly_pooled)
            self.assertEqual(job.finish(), list(range(ranks)))
            total = job.lines("end")[0]["calls"] * MIB
            links = json.loads((job.folder / "report").read_text())["links"]
        shares = {" ".join(link["ends"]): link["bytes"][0] / total for link in links}
        # On host trees they send 2(N-1)/N on average, which is 1.5 or more.
        own = [share for ends, share in shares.items() if "/" in ends][:ranks]
        self.assertGreater(min(own), 0.99)
        self.assertLess(sum(own) / ranks, 1.35)
        return shares

    def test_an_aggregator_on_a_spare_host(self) -> None:
        addresses = {name: f"10.0.0.{i + 1}" for i, name in enumerate("abcde")}
        fabric = self.file({"sum": {"at": "e"}}, **addresses)
        shares = self.assert_hosts_send_once("", fabric, 4)
        self.assertGreater(shares["e/x s"], 2)

    def test_a_stack_across_routers(self) -> None:
        shares = self.assert_hosts_send_once("--aggregators all", "leafspine:2x2x3@200Mbit", 6)
        # With no aggregator at the leaf, each of its three hosts would send all of it upwards.
        for leaf in ("leaf0", "leaf1"):
            upwards = sum(share for ends, share in shares.items() if ends.startswith(leaf))
            self.assertTrue(0.99 < upwards < 2, shares)

    def test_daemons_die_and_start_again(self) -> None:
        flags = f"lab -q --no-prefix --aggregators all {STAR} --at ./a:kill:rail0"
        flags += " --at ./b:kill:controller --at ./b:start:controller,rail0"
        with driven(flags, *LARGE) as job:
            await_pooled_call(job)
            job.set_off("a")
            now = time.monotonic()
            job.until(lambda: any(each["start"] > now for each in job.lines("call")))
            job.set_off("b")
            await_pooled_call(job)
            self.assertEqual(job.finish(), [0, 1, 2, 3])
            self.assertEqual(job.lines("error"), [])
            self.assertGreater(job.lines("call")[-1]["pool_leases"], 1)

    def test_two_jobs_are_two_tenants(self) -> None:
        flags = "lab -q --aggregators all rails:7@200Mbit --job a:h0,h1,h2 --job b:h6,h5,h4:3"
        script = f"""echo $LAB_JOB $(uname -n) $WORLD_SIZE $MASTER_ADDR $PLAIT_KEY $PLAIT_POOL_KEY
            [ $RANK != 0 ] || '{PLAIT}' pool status --json >$LAB_JOB
            exec "$@" """

        def is_pooled(name: str) -> bool:
            return bool(re.search(rf'^\[{name}/0\] .*"pool_bytes": [1-9]', job.out(), re.M))

        with driven(f"{flags} --at ./go:start:b", "sh", "-c", script, "sh", *LARGE) as job:
            job.until(lambda: is_pooled("a"))
            self.assertNotIn("[b/", job.out())
            job.set_off("go")
            job.until(lambda: is_pooled("b"))
            job.launcher.send_signal(signal.SIGUSR1)
            self.assertEqual(job.status(), 0, job.err())
            seen = [re.search(rf"^\[{n}/2\] {n} (.*)", job.out(), re.M)[1].split() for n in "ab"]
            tenants = json.loads((job.folder / "b").read_text())["tenants"]
        self.assertEqual(seen[0][:3], ["h2", "3", "198.19.128.1"])
        self.assertEqual(seen[1][:3], ["h4", "3", "198.19.128.7"])
        self.assertEqual(len({*seen[0][3:], *seen[1][3:]}), 4)
        self.assertEqual([(each["name"], each["weight"]) for each in tenants], [("b", 3)])


if __name__ == "__main__":
    unittest.main()
