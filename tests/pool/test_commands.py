"""plait pool and plait pool status, as an operator runs them on loopback."""

import contextlib
import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from program import PATIENCE_S, PLAIT, environment, plait

FILES = Path(__file__).parent / "files"
FABRIC = str(FILES / "fabric.yaml")
TENANTS = str(FILES / "tenants-1.yaml")
KEY = "the-key-of-the-operator"
VISION_KEY = (FILES / "vision.key").read_text().strip()
POOL = ("pool", "--fabric", FABRIC, "--listen", "127.0.0.1:0")


def status(address, key, *words):
    """A busy machine may leave a daemon silent for long enough that a call gives up."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        done = plait(
            "pool", "status", *words, env=environment(PLAIT_POOL=address, PLAIT_POOL_KEY=key)
        )
        if not re.search("silent|not answer|hung up", done.stderr) or time.monotonic() > deadline:
            return done


class Pool(unittest.TestCase):
    @contextlib.contextmanager
    def daemon(self, *words, key=KEY, ending=signal.SIGTERM):
        with subprocess.Popen(
            [PLAIT, *words],
            env=environment(PLAIT_POOL_KEY=key),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                process.address = self.announced(process, "listening")
                yield process
                process.send_signal(ending)
                process.log = process.communicate(timeout=PATIENCE_S)[1]
                self.assertEqual(process.returncode, 0, process.log)
            finally:
                process.kill()

    def announced(self, process, what):
        line = process.stdout.readline()
        self.assertRegex(line, rf"^{what} on 127\.0\.0\.1:[1-9]\d*\n$")
        return line.split()[-1]

    def await_status(self, address, is_wanted):
        deadline = time.monotonic() + PATIENCE_S
        while not is_wanted(shown := json.loads(status(address, KEY, "--json").stdout)):
            self.assertLess(time.monotonic(), deadline, shown)
            time.sleep(0.02)
        return shown

    def scrape(self, address):
        """Checks Prometheus's text format, and gives the samples."""
        with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE_S)) as link:
            link.request("GET", "/metrics")
            answer = link.getresponse()
            self.assertEqual(answer.status, 200)
            text = answer.read().decode()
        samples, families = {}, []
        self.assertTrue(text.startswith("# HELP ") and text.endswith("\n"))
        for family in text.split("# HELP ")[1:]:
            about, kind, *lines = family.splitlines()
            name = about.split()[0]
            self.assertRegex(about, r"^plait_[a-z_]+ \S[^\\]*$")
            self.assertEqual(kind, f"# TYPE {name} {'counter' if '_total' in name else 'gauge'}")
            self.assertNotIn(name, families)
            families.append(name)
            for line in lines:
                self.assertRegex(line, rf'^{name}(\{{[a-z]+="[^"\\]+"\}})? \S+$')
                series, value = line.rsplit(" ", 1)
                self.assertNotIn(series, samples)
                samples[series] = float(value)
        return samples

    def test_status_and_metrics_follow_an_aggregator(self):
        with self.daemon(*POOL, "--tenants", TENANTS, "--metrics", "127.0.0.1:0") as pool:
            metrics = self.announced(pool, "metrics")
            words = ("--pool", pool.address, "--listen", "127.0.0.1:0", "--memory", "4M")
            with self.daemon("aggregator", *words, "--metrics", "127.0.0.1:0") as aggregator:
                shown = self.await_status(pool.address, lambda it: it["aggregators"][0]["enrolled"])
                self.assertEqual(shown["aggregators"][0]["memory_bytes"], 4 << 20)
                self.assertEqual(shown["aggregators"][0]["address"], aggregator.address)
                own = self.scrape(self.announced(aggregator, "metrics"))
                self.assertEqual(own["plait_aggregator_memory_bytes"], 4 << 20)
            self.await_status(pool.address, lambda it: not it["aggregators"][0]["enrolled"])
            samples = self.scrape(metrics)
            text = status(pool.address, KEY).stdout
            of_vision = json.loads(status(pool.address, VISION_KEY, "--json").stdout)
        self.assertEqual((shown["version"], shown["sharing"], shown["teams"]), (1, "pool", []))
        self.assertEqual([it["quota_bytes"] for it in shown["tenants"]], [3 << 19, None, None, 0])
        self.assertEqual([it["name"] for it in of_vision["tenants"]], ["vision"])
        self.assertEqual(samples['plait_pool_aggregator_enrolled{aggregator="a0"}'], 0)
        self.assertEqual(samples['plait_pool_tenant_weight{tenant="speech"}'], 0.5)
        self.assertNotIn('plait_pool_tenant_quota_bytes{tenant="speech"}', samples)
        self.assertRegex(text, r"\nvision +2 +1\.5M +0 +0 +0\n(.*\n)+a0 .* not enrolled\n")
        for key in (KEY, VISION_KEY, "not a secret"):
            self.assertNotIn(key, f"{shown} {samples} {text} {pool.log}")

    def test_without_a_key_it_warns_and_has_one_tenant(self):
        with self.daemon(*POOL, "--sharing", "static", key="", ending=signal.SIGINT) as pool:
            shown = json.loads(status("", "", "--json", "--pool", pool.address).stdout)
            refused = status(pool.address, "another")
        self.assertIn("PLAIT_POOL_KEY is not set", pool.log)
        self.assertEqual((shown["sharing"], shown["tenants"][0]["name"]), ("static", "default"))
        self.assertEqual((refused.returncode, refused.stdout), (1, ""))
        self.assertIn("it does not accept the key; set PLAIT_POOL_KEY", refused.stderr)

    def test_it_warns_of_weak_keys_and_of_files_that_others_can_read(self):
        with tempfile.TemporaryDirectory() as folder:
            tenants, key = (
                Path(folder, "tenants.yaml"),
                Path(shutil.copy(FILES / "vision.key", folder)),
            )
            tenants.write_text(Path(TENANTS).read_text() + "  weak: {key: hush, quota: 8}\n")
            logs = []
            for mode in (0o644, 0o640):
                tenants.chmod(mode)
                key.chmod(mode)
                with self.daemon(*POOL, "--tenants", str(tenants)) as pool:
                    pass
                logs.append(pool.log)
            key.unlink()
            done = plait(*POOL, "--tenants", str(tenants), env=environment(PLAIT_POOL_KEY=KEY))
        self.assertRegex(logs[0], r"keys in \S+vision.key(.*\n)+.*keys in \S+tenants.yaml")
        self.assertNotIn("can read", logs[1])
        self.assertRegex(logs[1], ":13: tenant weak's key could be guessed.*\n.*is a unit")
        self.assertIn(":5: tenant vision: its key_file cannot be read: No such file", done.stderr)

    def test_a_port_that_is_taken_or_closed_is_a_failure(self):
        with socket.socket() as own:
            own.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{own.getsockname()[1]}"
            absent = status(address, KEY)
            own.listen()
            taken = plait("pool", "--fabric", FABRIC, "--listen", address)
        self.assertEqual((absent.returncode, taken.returncode), (1, 1))
        self.assertIn(f"no status from the pool at {address}: connection refused", absent.stderr)
        self.assertIn("in use", taken.stderr)

    def test_a_wrong_call_exits_with_2_and_says_why(self):
        for words, key, part in (
            (("pool",), KEY, "with --fabric"),
            (("pool", "--fabric", FABRIC), KEY, "with --listen"),
            (("pool", "stat"), KEY, "the only subcommand is status"),
            ((*POOL, "--listen", "127.0.0.1"), KEY, "--listen"),
            ((*POOL, "--sharing", "fair"), KEY, "pool, static, first-come"),
            ((*POOL, "--fabric", "rails:3@1Gbit"), KEY, "lists no aggregators"),
            ((*POOL, "--tenants", TENANTS), "", "set PLAIT_POOL_KEY"),
            ((*POOL, "--tenants", TENANTS), VISION_KEY, "which is the operator's"),
            ((*POOL, "--tenants", FABRIC), KEY, "fabric.yaml:2: an unknown word"),
            ((*POOL, "--tenants", str(FILES)), KEY, "Is a directory"),
            ((*POOL, "--tenants", TENANTS, "--connections", "9"), KEY, "allow at least 16"),
            (("pool", "status"), KEY, "with --pool, or in PLAIT_POOL"),
            (("pool", "status", "--pool", "127.0.0.1"), KEY, "--pool: "),
            (("pool", "status", "--pool", "127.0.0.1:0"), KEY, "which is not 0"),
            (("pool", "status", "--yaml"), KEY, "unknown option --yaml"),
        ):
            with self.subTest(words):
                done = plait(*words, env=environment(PLAIT_POOL_KEY=key))
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(part, done.stderr)


if __name__ == "__main__":
    unittest.main()
