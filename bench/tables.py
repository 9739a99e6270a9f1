"""Lays out the figures of the comparison on one host, as lines of text and as rows for a record."""

from __future__ import annotations

import itertools
import math

import targets
from rows import Row
from targets import Case, Figure

TRANSPORT_NAMES = {"shm": "shared memory", "tcp": "TCP on loopback"}
LIBRARY_NAMES = {
    "plait": "plait",
    "openmpi": "Open MPI",
    "mpich": "MPICH",
    "gloo": "Gloo",
    "torch+plait": "plait",
    "openmpi+plait": "Open MPI with the preload",
    "mpich+plait": "MPICH with the preload",
}


def time_cell(time_us: float | None) -> str:
    if time_us is None:
        return f"{'-':>10}"
    return f"{time_us:10,.{2 if time_us < 10 else 1 if time_us < 100 else 0}f}"


def name_cells(libraries: tuple[str, ...]) -> str:
    return "".join(f"{LIBRARY_NAMES[name]:>10}" for name in libraries) + f"{'ratio':>7}"


def time_cells(figure: Figure, subject: str, *others: str) -> str:
    times = "".join(time_cell(figure.median_us(name)) for name in (subject, *others))
    ratio = figure.ratio(subject)
    return f"{times}{targets.ratio_text(ratio) if ratio else '-':>7}"


def verdict_cells(figure: Figure, subject: str) -> str:
    target = figure.target(subject)
    return f"{f'{target:.2f}' if target else '-':>8}  {figure.verdict(subject) or '':6}"


def gloo_name(case: Case) -> str:
    return "" if "gloo" in case.peers else f" |{'Gloo, TCP':>10}"


def gloo_cell(figure: Figure) -> str:
    """Where Gloo is not the peer, it stands apart from what makes the ratio."""
    return "" if "gloo" in figure.case.peers else f" |{time_cell(figure.median_us('gloo'))}"


def row_name(figure: Figure) -> str:
    return f"{figure.case.collective:15}{targets.size_text(figure.size):>8}"


def title(case: Case) -> str:
    if case.suite == "torch":
        return "torch.distributed, 2 ranks: plait on shared memory, Gloo on TCP on loopback"
    ranks = "8 ranks on two cores, Open MPI yielding" if case.crowded else "2 ranks bound to cores"
    return f"{TRANSPORT_NAMES[case.transport]}, {ranks}"


def heading(cases: list[Case]) -> str:
    case = cases[0]
    names = name_cells((case.own, *case.peers))
    beside = f" | in place:{names}" if any(len(c.placements) > 1 for c in cases) else ""
    line = f"{'size':>23}{names}{'target':>8}{'':8}{gloo_name(case)}{beside}"
    return f"\n{title(case)}\n{line.rstrip()}"


def lines(figures: list[Figure]) -> str:
    texts = []
    for _, group in itertools.groupby(figures, lambda figure: figure.size):
        judged, *in_place = group
        names = (judged.case.own, *judged.case.peers)
        line = row_name(judged) + time_cells(judged, *names) + verdict_cells(judged, names[0])
        line += gloo_cell(judged)
        line += "".join(f" |{'':10}{time_cells(figure, *names)}" for figure in in_place)
        texts.append(line.rstrip())
    return "\n".join(texts)


def preload_table(figures: list[Figure]) -> str:
    case = figures[0].case
    mpis = (targets.PRELOADED[name] for name in case.preloaded)
    names = "".join(f" |{name_cells((mpi,))}{'target':>8}{'':8}" for mpi in mpis)
    texts = [
        "\nthe same MPI programs under plait's preload, over the faster MPI without it",
        f"{'size':>23}{'without':>10}{names}{gloo_name(case)}",
    ]
    for figure in figures:
        if figure.placement == case.placements[0]:
            cells = (time_cells(figure, n) + verdict_cells(figure, n) for n in case.preloaded)
            start = row_name(figure) + time_cell(figure.peer_us)
            texts.append(" |".join((start, *cells)) + gloo_cell(figure))
    return "\n".join(texts)


def row(figure: Figure, subject: str) -> Row:
    """A figure whose job failed has no ratio, and so misses any target."""
    case, size = figure.case, targets.size_text(figure.size)
    own_us, ratio = figure.median_us(subject), figure.ratio(subject)
    figures = {
        "transport": case.transport,
        "collective": case.collective,
        "ranks": case.ranks,
        "size": figure.size,
        "placement": figure.placement,
        "subject": subject,
        "own_us": own_us,
        "peer_us": figure.peer_us,
        "gloo_us": figure.median_us("gloo"),
        "times_us": figure.times_us,
    }
    name = f"{case.transport} {case.collective} {size}, {LIBRARY_NAMES[subject]}"
    details = f"{time_cell(own_us).strip()} us against {time_cell(figure.peer_us).strip()}"
    return Row(name, details, ratio or math.nan, most=figure.target(subject), figures=figures)
