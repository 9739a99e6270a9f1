"""plait doctor, alone, under plait run and in the lab. Rates and lateness depend on load, so only
what is planted is asserted of them; bench/lab_diagnosis.py asserts that nothing else is named."""

from __future__ import annotations

import json
import tempfile
import unittest
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from labs import fabric_file, needs_namespaces

from program import PLAIT, environment, plait

RAILS = "rails:3@50Mbit,50Mbit"
# What this machine's own sysctls, or its load, may cause.
NOT_PLANTED = {"rate", "late", "cores", "buffers", "congestion"}


def doctor(launcher: list[str], script: str = "", *options: str, **variables: str) -> dict:
    """Each rank runs the script first. Gives rank 0's report."""
    script = f'PATH=$PATH:/usr/sbin:/sbin\n{script}\nexec "$@"'
    words = ["sh", "-c", script, "sh", PLAIT, "doctor", "--json", *options]
    if launcher[0] == "run":
        variables.setdefault("PLAIT_IFACES", "lo")
    done = plait(
        *launcher, "--no-prefix", "--grace", "off", "--", *words, env=environment(**variables)
    )
    (report,) = (each for each in map(json.loads, done.stdout.splitlines()) if each["rank"] == 0)
    assert done.returncode == bool(report["findings"]), done
    return report


def run(ranks: int) -> list[str]:
    return ["run", "-n", str(ranks)]


def lab(*words: str) -> list[str]:
    return ["lab", "--quiet", *words]


def subjects(finding: dict) -> str:
    return " ".join(
        f"{each['host']}/{each['nic']}" if "nic" in each else str(each["rank"])
        for each in finding["subjects"]
    )


def named(report: dict, *also: str) -> list[str]:
    return [
        f"{each['check']} {subjects(each)}".strip()
        for each in report["findings"]
        if each["check"] not in NOT_PLANTED - set(also)
    ]


def texts(report: dict) -> str:
    return "\n".join(f"{each['problem']}; {each['advice']}" for each in report["findings"])


class OneHost(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_help_and_wrong_calls(self) -> None:
        self.assertIn("--wait", plait("doctor", "--help").stdout)
        for words in (["now"], ["--wait", "off"], ["--late", "3"], ["--json=1"]):
            self.assertEqual(plait("doctor", *words).returncode, 2)

    def test_alone_it_names_a_launcher_and_a_variable_that_are_wrong(self) -> None:
        done = plait("doctor", env=environment(PLAIT_IFACES="lo", RANK="1", PLAIT_TIMEUT="1s"))
        self.assertEqual(done.returncode, 1)
        self.assertIn("do:   set WORLD_SIZE", done.stdout)
        self.assertIn("did you mean PLAIT_TIMEOUT", done.stdout)

    def test_its_json_keeps_letters_beyond_ascii(self) -> None:
        given = environment(PLAIT_IFACES="lo", PLAIT_ALGORITHM='r\u00e9"\udcff')
        report = json.loads(plait("doctor", "--json", env=given).stdout)
        self.assertIn('"r\u00e9"\\xff"', texts(report))

    def test_healthy_ranks_get_an_all_clear(self) -> None:
        report = doctor(run(2), "", "--late", "off")
        self.assertEqual((report["version"], report["ranks"], report["complete"]), (1, 2, True))
        self.assertEqual(named(report, "late", "buffers", "congestion"), [])

    def test_it_goes_on_where_a_job_would_not_start(self) -> None:
        script = """case $RANK in
            0) export PLAIT_TIMEOUT=soon ;;
            1) export PLAIT_ELASTIC=1; ulimit -n 100 ;;
            2) export PLAIT_IFACES=nonesuch; ulimit -n 100 ;;
            3) ulimit -f 100 ;;
        esac"""
        report = doctor(run(4), script, PLAIT_ALGORITM="ring")
        self.assertCountEqual(
            named(report),
            [
                *(f"setting {who}" for who in (0, 1, 2, "0 1 2 3")),
                "descriptors 1 2",
                "shared-memory 3",
            ],
        )
        self.assertIn("PLAIT_ELASTIC is 1, but unset on rank 0 and 2 more", texts(report))

    def test_a_late_rank_is_named_even_if_it_is_rank_0(self) -> None:
        # A rank that has an event queue has begun to wait.
        script = f"""cd '{self.folder}'
            [ $RANK = 0 ] || ln -s /proc/$$/fd open
            until [ $RANK = 1 ] || ls -l open/ 2>&1 | grep -q eventpoll; do sleep 0.02; done
            [ $RANK = 1 ] || sleep 0.7"""
        self.assertEqual(named(doctor(run(2), script, "--late", "50ms"), "late"), ["late 0"])

    def test_a_job_is_not_taken_for_a_doctor(self) -> None:
        report = doctor(run(2), f"[ $RANK = 0 ] || exec '{PLAIT}' bench barrier")
        self.assertEqual(named(report), ["start"])
        self.assertIn('runs "plait doctor"', texts(report))

    def test_the_controller_must_answer_and_take_the_key(self) -> None:
        fabric = Path(fabric_file(self.folder, {"h0": {"eth0": "198.18.0.1"}}, "h0/eth0 tor"))
        extra = {"aggregators": {"a0": {"at": "tor"}}}
        fabric.write_text(json.dumps(json.loads(fabric.read_text()) | extra))
        words = [PLAIT, "pool", "--fabric", fabric, "--listen", "127.0.0.1:0"]
        keyed = environment(PLAIT_POOL_KEY="right")
        with Popen(words, env=keyed, stdout=PIPE, stderr=DEVNULL) as pool:
            try:
                address = pool.stdout.readline().split()[-1].decode()
                for key, problem in (("right", ""), ("wrong", "does not accept the key")):
                    # A controller that is kept from running for 2 s counts as silent.
                    for _ in range(5):
                        report = doctor(run(1), PLAIT_POOL=address, PLAIT_POOL_KEY=key)
                        if "cannot be reached" not in texts(report):
                            break
                    self.assertEqual(named(report), ["pool 0"] if problem else [])
                    self.assertIn(problem, texts(report))
            finally:
                pool.terminate()


@needs_namespaces
class Hosts(unittest.TestCase):
    def test_planted_faults_are_named(self) -> None:
        script = """case $RANK in
            1) ip link set eth1 mtu 1500; echo 4096 16384 65536 >/proc/sys/net/ipv4/tcp_wmem ;;
            2) export PLAIT_POOL=127.0.0.1:1 ;;
        esac"""
        report = doctor(lab("--fail", "h0/eth0", RAILS), script)
        self.assertEqual(named(report), ["setting 2", "reach h0/eth0", "mtu h1/eth1", "pool 2"])
        self.assertIn("buffers 1", named(report, "buffers"))

    def test_links_are_held_against_the_file(self) -> None:
        report = doctor(lab("rails:3@50Mbit"), PLAIT_FABRIC="rails:3@1Gbit")
        self.assertEqual(named(report, "rate"), ["rate h0/eth0 h1/eth0 h2/eth0"])

    def test_those_that_come_are_examined_without_the_others(self) -> None:
        script = "export WORLD_SIZE=4; [ $RANK != 2 ] || ip link set eth0 mtu 1500"
        # Under load, further ranks may miss a short wait.
        for wait in ("700ms", "10s"):
            report = doctor(lab("rails:3@50Mbit"), script, "--wait", wait)
            if named(report)[0] == "absent 3":
                break
        self.assertEqual(named(report), ["absent 3", "mtu h2/eth0"])
        self.assertFalse(report["complete"])


if __name__ == "__main__":
    unittest.main()
