"""The headline figures of README.md."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import markdown
import page_fabrics
import page_host
from lab import BCUBE, TORUS, UNEVEN_RAILS
from records import Records
from targets import MIB

NETWORKS = {
    UNEVEN_RAILS: "two NICs a host, at 400 and 100 Mbit/s",
    BCUBE: "a BCube of nine hosts",
    TORUS: "an uneven torus, with no switch",
}
CUT = "cut:h0/eth1"


def fabrics(found: Records) -> str:
    lines = (
        (name, *page_fabrics.shares(found.row("regular", fabric=fabric, collective="allreduce")))
        for fabric, name in NETWORKS.items()
    )
    heads = ("plait, with no setting", "Open MPI, with routes and tuning", "Gloo, likewise")
    return markdown.table(("Network", *heads), lines)


def figures(found: Records) -> str:
    stalls, rates = (
        found.rows("stalls", action=CUT),
        found.rows("faults", action=CUT, when="during"),
    )
    own, _ = page_host.judged(found, "allreduce", transport="shm", size=16 * MIB)
    return markdown.paragraph(
        "With [aggregators in the network](docs/pool.md), eight hosts there all-reduce",
        f"{markdown.ratio(found.row('aggregation'))} times as fast. When a link is cut in",
        f"mid-call, the job stalls for {markdown.spread(stalls)} s, and goes on at",
        f"{markdown.spread(rates, '.0%')} of what is left. In one host's shared memory, two ranks",
        f"all-reduce 16 MiB in {page_host.worst(own)} of the time of the faster of Open MPI and",
        "MPICH, and through PyTorch in",
        f"{page_host.worst(found.row('host_torch', size=16 * MIB))} of Gloo's.",
    )


REGIONS: dict[str, Callable[[Records], str]] = {
    "readme-fabrics": fabrics,
    "readme-figures": figures,
}
PLOTS: dict[str, Callable[[Records, Path], None]] = {}
