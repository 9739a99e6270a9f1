"""Plants faults in the lab, and holds what plait names against them."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

import jobs
from lab import BCUBE, CAPPED_FLOWS, LEAF_SPINE, ONE_RAIL, TORUS, TWO_RAILS, UNEVEN_RAILS, Lab
from rows import Row

RUNS = 3
LATE_S = 1
PAUSE = "200ms"
HEALTHY = (TWO_RAILS, UNEVEN_RAILS, ONE_RAIL, BCUBE, TORUS, LEAF_SPINE, CAPPED_FLOWS)


@dataclass(frozen=True)
class Planted:
    """One slow link, one MTU of 1500 among those of 9000, and one late rank. Rank N is on hN."""

    fabric: str
    slow: tuple[str, ...]  # the link's NIC, or both of a cable
    rate: str
    small: str
    late: int

    @property
    def options(self) -> list[str]:
        return ["--at", f"0s:slow:{self.slow[0]}:{self.rate}"]

    @property
    def mtu_script(self) -> str:
        host, nic = self.small.split("/")
        return f"[ $RANK != {host[1:]} ] || PATH=$PATH:/usr/sbin:/sbin ip link set {nic} mtu 1500"

    @property
    def names(self) -> set[str]:
        return {*(f"rate {nic}" for nic in self.slow), f"mtu {self.small}", f"late {self.late}"}


PLANTED = (
    Planted(TWO_RAILS, ("h4/eth1",), "100Mbit", "h2/eth0", 7),
    Planted(UNEVEN_RAILS, ("h0/eth0",), "40Mbit", "h3/eth1", 2),
    Planted(ONE_RAIL, ("h8/eth0",), "50Mbit", "h8/eth0", 0),
    Planted(BCUBE, ("h1/eth0",), "50Mbit", "h5/eth1", 3),
    Planted(TORUS, ("h0/eth0", "h1/eth1"), "100Mbit", "h4/eth2", 8),
    Planted(LEAF_SPINE, ("h5/eth0",), "140Mbit", "h0/eth0", 6),
)
CASES = (*((fabric, None) for fabric in HEALTHY), *((each.fabric, each) for each in PLANTED))


def doctor_names(lab: Lab, fabric: str, planted: Planted | None, file: str) -> set[str]:
    """Such as "mtu h2/eth0" and "late 7". The late rank starts late."""
    script = '"$@" || [ $? = 1 ]'
    if planted:
        script = f"{planted.mtu_script}; [ $RANK != {planted.late} ] || sleep {LATE_S}; {script}"
    words = [*lab.command(fabric, *(planted.options if planted else ())), "sh", "-c", script, "sh"]
    words += ["env", f"PLAIT_FABRIC={file}", lab.plait, "doctor", "--json"]
    return names_in(jobs.execute(words, lab.timeout_s).out)


def report_names(lab: Lab, fabric: str, planted: Planted | None, setting: str) -> set[str]:
    """Likewise, from the traces of some all-reduces. The late rank is late for each."""
    script = 'exec "$@"'
    if planted:
        pause = f'[ $RANK != {planted.late} ] || set -- "$@" --pause {PAUSE}'
        script = f"{planted.mtu_script}; {pause}; {script}"
    words = [*lab.command(fabric, *(planted.options if planted else ())), "sh", "-c", script, "sh"]
    with tempfile.TemporaryDirectory() as folder:
        words += ["env", setting, f"PLAIT_TRACE={folder}", lab.plait, "bench", "endure"]
        jobs.execute([*words, "--bytes", "4M", "--time", "3s"], lab.timeout_s)
        return names_in(jobs.execute([lab.plait, "report", folder, "--json"], lab.timeout_s).out)


def names_in(output: str) -> set[str]:
    try:
        findings = json.loads(output)["findings"]
    except ValueError as error:
        raise jobs.JobError(f"there is no single report: {output[:500]!r}") from error
    return {
        f"{each['check']} " + (f"{who['host']}/{who['nic']}" if "nic" in who else f"{who['rank']}")
        for each in findings
        for who in each["subjects"] or [{"rank": "all"}]
    }


def exactly(fabric: str, remark: str, runs: list[set[str]], planted: Planted | None) -> Row:
    """The share of the runs that name what was planted, and nothing else."""
    wanted = planted.names if planted else set()
    details = ", ".join(sorted(wanted)) or "nothing"
    for word, names in (
        ("missed", {each for run in runs for each in wanted - run}),
        ("also", {each for run in runs for each in run - wanted}),
    ):
        details += f"; {word} {', '.join(sorted(names))}" if names else ""
    figures = dict(fabric=fabric, remark=remark, planted=bool(planted), wanted=sorted(wanted))
    figures["runs"] = [sorted(run) for run in runs]
    return Row(fabric + remark, details, runs.count(wanted) / len(runs), 1, figures=figures)


def doctor(lab: Lab) -> Iterator[Row]:
    """The share of runs in which plait doctor names exactly what was planted"""
    for fabric, planted in CASES:
        for file in ("", fabric):
            runs = [doctor_names(lab, fabric, planted, file) for _ in range(RUNS)]
            yield exactly(fabric, ", with its file" if file else "", runs, planted)


def report(lab: Lab) -> Iterator[Row]:
    """The share of runs in which plait report names exactly what was planted"""
    for fabric, planted in CASES:
        settings = {"": "PLAIT_FABRIC=", ", with its file": f"PLAIT_FABRIC={fabric}"}
        # With one NIC a host, a job has no fabric.
        if fabric == ONE_RAIL:
            settings[", with no fabric"] = "PLAIT_IFACES=^mgmt"
        for remark, setting in settings.items():
            runs = [report_names(lab, fabric, planted, setting) for _ in range(RUNS)]
            yield exactly(fabric, remark, runs, planted)
