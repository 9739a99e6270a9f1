"""Times traffic between the leaves of a routed network, where flows hash onto spines."""

from __future__ import annotations

import statistics

import jobs
import lab_torch
from jobs import Report
from lab import Lab
from targets import MIB

LEAF_SPINE = "leafspine:2x4x4@200Mbit"
LINK_BPS = 200e6
EXCHANGE_BYTES = 8 * MIB
STARTS = 5
MIXED = ["--even", "32K", "--gradient", "16M", "--period", "50ms", "-n", "200"]


def plait_report(lab: Lab, fabric: str, options: list[str], words: list[str]) -> Report:
    """The words follow env."""
    output = jobs.execute([*lab.command(fabric, *options), "env", *words, "--json"], lab.timeout_s)
    (report,) = jobs.parse_reports(output.out, len(lab_torch.wiring(lab, fabric).nics), 1)
    return report


def slowest_pair_bps(lab: Lab, fabric: str, options: list[str], paths: int | None = None) -> float:
    """Each rank exchanges with one on the other leaf. Every start draws new routes."""
    words = [f"PLAIT_PATHS={paths}"] if paths else []
    words += [lab.plait, "bench", "bisection", "--sizes", str(EXCHANGE_BYTES), "-w", "0", "-n", "3"]
    reports = (plait_report(lab, fabric, options, words) for _ in range(STARTS))
    time_us = statistics.median(each["results"][0]["out_of_place"]["time_us"] for each in reports)
    return 8e6 * EXCHANGE_BYTES / float(time_us)


def mixed(lab: Lab) -> tuple[Report, Report]:
    """On plait, and on Gloo."""
    own = plait_report(
        lab, LEAF_SPINE, [], [lab.plait, "bench", "moe", "--checkpoint", "0", *MIXED]
    )
    layout = lab_torch.wiring(lab, LEAF_SPINE).tuned()
    (gloo,) = lab_torch.run(lab, LEAF_SPINE, "torch_mixed.py", MIXED, [layout], 1)
    return own, gloo


def share_of_link(report: Report) -> float:
    """Both kinds of traffic need each host's link for all that they send, so this is at most 1."""
    return float(report["experts"]["rate_bps"] + report["gradients"]["rate_bps"]) / LINK_BPS
