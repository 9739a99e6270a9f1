"""Times traffic between the leaves of a routed network, where flows hash onto spines."""

from __future__ import annotations

import statistics
from collections.abc import Iterator

import jobs
import lab_torch
from jobs import Report
from lab import CAPPED_FLOWS, LEAF_SPINE, Lab
from rows import Row
from targets import MIB

LINK_BPS = 200e6
EXCHANGE_BYTES = 8 * MIB
STARTS = 5
SLOW_SPINE = ["--at", "0s:slow:leaf0-spine0:50Mbit", "--at", "0s:slow:leaf1-spine0:50Mbit"]
MIXED = ["--even", "32K", "--gradient", "16M", "--period", "50ms", "-n", "200"]


def plait_report(lab: Lab, fabric: str, options: list[str], words: list[str]) -> Report:
    """The words follow env."""
    output = jobs.execute([*lab.command(fabric, *options), "env", *words, "--json"], lab.timeout_s)
    (report,) = jobs.parse_reports(output.out, len(lab_torch.wiring(lab, fabric).nics), 1)
    return report


def slowest_pair_bps(
    lab: Lab, fabric: str, options: list[str], calls: int, *settings: str
) -> list[float]:
    """Each rank exchanges with one on the other leaf. Every start draws new routes."""
    words = [*settings, lab.plait, "bench", "bisection", "--sizes", str(EXCHANGE_BYTES)]
    words += ["-w", "0", "-n", str(calls)]
    results = (plait_report(lab, fabric, options, words)["results"][0] for _ in range(STARTS))
    return [8e6 * EXCHANGE_BYTES / each["out_of_place"]["time_us"] for each in results]


def spraying(lab: Lab) -> Iterator[Row]:
    """Pairs exchange 8 MiB across the leaves: the slowest's rate over its share of the network"""
    for remark, fabric, options, share, least in (
        ("", LEAF_SPINE, [], 1, 0.85),
        (", with one spine at 50 Mbit/s", LEAF_SPINE, SLOW_SPINE, 3.25 / 4, 0.8),
        (", where no flow gets over a quarter of a link", CAPPED_FLOWS, [], 1, None),
    ):
        starts_bps = {
            "plait": slowest_pair_bps(lab, fabric, options, 3),
            "first_call": slowest_pair_bps(lab, fabric, options, 1),
            "one_path": slowest_pair_bps(lab, fabric, options, 3, "PLAIT_PATHS=1"),
        }
        shares = {key: statistics.median(it) / (share * LINK_BPS) for key, it in starts_bps.items()}
        details = "the first call {first_call:.0%}; with PLAIT_PATHS=1, {one_path:.0%}"
        figures = dict(shares, fabric=fabric, remark=remark, starts_bps=starts_bps)
        yield Row(fabric + remark, details.format(**shares), shares["plait"], least, None, figures)


def share_of_link(report: Report) -> float:
    """Both kinds of traffic need each host's link for all that they send, so this is at most 1."""
    return float(report["experts"]["rate_bps"] + report["gradients"]["rate_bps"]) / LINK_BPS


def classes(lab: Lab) -> Iterator[Row]:
    """An all-to-all of 32 KiB a peer, beside all-reduces: plait's time over Gloo's"""
    words = [lab.plait, "bench", "moe", "--checkpoint", "0", *MIXED]
    own = plait_report(lab, LEAF_SPINE, [], words)
    layout = lab_torch.wiring(lab, LEAF_SPINE).tuned()
    (gloo,) = lab_torch.run(lab, LEAF_SPINE, "torch_mixed.py", MIXED, [layout], 1)
    for name, key, most in (("median", "p50", 0.7), ("90th percentile", "p90", 1.0)):
        own_ms, gloo_ms = (each["time_us"][key] / 1e3 for each in (own, gloo))
        details = f"plait {own_ms:.1f} ms, Gloo {gloo_ms:.1f} ms"
        figures = dict(what=key, plait_ms=own_ms, gloo_ms=gloo_ms)
        yield Row(f"{LEAF_SPINE}, {name}", details, own_ms / gloo_ms, most=most, figures=figures)
    figures = dict(what="traffic", gloo_share=share_of_link(gloo), reports=[own, gloo])
    details = f"Gloo {share_of_link(gloo):.0%}"
    yield Row("all traffic, over the optimum", details, share_of_link(own), 0.85, figures=figures)
