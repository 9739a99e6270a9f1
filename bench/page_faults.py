"""The parts of docs/performance.md that were measured while links and ranks failed."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

import charts
import markdown
from lab import BCUBE, TWO_RAILS
from lab_faults import FAILURES
from markdown import marked
from records import Records
from rows import Row

FABRICS = {TWO_RAILS: "two rails", BCUBE: "BCube"}
DEATHS = {
    "kill:4": "a rank is killed",
    "kill:0": "rank 0 is killed",
    "kill:0 PLAIT_ELASTIC=1": "the same in elastic mode",
    "freeze:4": "a rank is stopped",
    "crash:h0 PLAIT_ELASTIC=1": "rank 0's host loses power, in elastic mode",
    "partition:h0,h1,h2": "three hosts are cut off",
}


def seconds(row: Row) -> str:
    return marked(f"{row.ratio:.2f} s", row)


def outage_text(action: str, flaps: bool, lasts_s: float) -> str:
    kind, part, *more = action.split(":")
    if kind == "cut" and "/" not in part:
        return "a switch fails"
    return {
        "cut": "a link flaps every second" if flaps else "a link loses its carrier",
        "silence": f"a link falls silent{' in one direction' if more else ''} for {lasts_s:g} s",
        "slow": "a link slows to a quarter",
        "reset": "all of a host's connections are reset",
    }[kind]


def outages(found: Records) -> str:
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row in (*found.rows("stalls"), *found.rows("faults"), *found.rows("long_outage")):
        name = outage_text(*(row.figures[key] for key in ("action", "flaps", "lasts_s")))
        when = row.figures.get("when", "stall")
        text = seconds(row) if when == "stall" else markdown.share(row)
        cells.setdefault((name, FABRICS[row.figures["fabric"]]), {})[when] = text
    lines = (
        (*key, *(cells[key].get(when, "") for when in ("stall", "during", "after")))
        for key in sorted(cells)
    )
    usual = markdown.span((row.figures["usual_s"] for row in found.rows("stalls")), ".2f")
    (slowed,) = (
        row.figures
        for row in found.rows("faults", when="during")
        if "slow" in row.figures["action"]
    )
    times_s = slowed["times_s"]
    sentences = [f"A call of 1 MiB usually takes {usual} s."]
    if times_s:
        sentences += [
            f"While a link is slow, the longest call of 16 MiB takes {max(times_s):.1f} s,",
            f"and the median one reaches {slowed['bound_s'] / statistics.median(times_s):.0%}",
            "of the new bound.",
        ]
    table = markdown.table(("Fault", "Fabric", "Stall", "Share", "After the repair"), lines)
    return f"{table}\n\n{markdown.paragraph(*sentences)}"


def deaths(found: Records) -> str:
    def line(fault: str) -> Sequence[str]:
        rows = (found.row("deaths", fault=fault, until=until) for until in ("named", "call"))
        return DEATHS[fault], *map(seconds, rows)

    again = "All have shrunk and ended a call, after so much more"
    return markdown.table(("Fault", "All survivors have the error after", again), map(line, DEATHS))


def decline(found: Records) -> str:
    return f"The points are at {markdown.spread(found.rows('failures'), '.0%')} of their optimum."


def draw_decline(found: Records, path: Path) -> None:
    points = {kind: [row.figures for row in found.rows("failures", kind=kind)] for kind in FAILURES}

    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 2, figsize=(6.4, 3.6), layout="constrained", sharey=True)
    for axes, (kind, own) in zip(panels, points.items()):
        for key, style, color, label in (
            ("bound_s", "-", "gray", "optimum for what is left"),
            ("plait_s", "o", "C0", "plait, on emulated links"),
        ):
            axes.plot([8e-6 * it["bytes"] / it[key] for it in own], style, color=color, label=label)
        axes.set(xlabel=f"failed {kind}", xticks=range(len(own)))
    panels[0].set(ylabel="message size over time, Mbit/s", ylim=(0, None))
    panels[0].legend(frameon=False, loc="lower left")
    figure.suptitle("All-reduce of 16 MiB on a 3 by 3 BCube, as it fails under a running job")
    charts.save(figure, path)


def elastic(found: Records) -> str:
    rows = found.rows("elastic")
    plain, own = (max(row.figures[key] for row in rows) for key in ("plain_mib", "elastic_mib"))
    return markdown.paragraph(
        f"In elastic mode, an all-reduce of 16 MiB in place takes {markdown.spread(rows)} times as",
        f"long, on the {len(rows)} regular fabrics above. A rank's peak memory is {own:.0f} MiB",
        f"with the copy of its input, and {plain:.0f} MiB without.",
    )


def disturbed(found: Records) -> str:
    row = found.row("disturbed")
    return markdown.paragraph(
        "On real sockets, the example trainer's 8 ranks end 10 epochs at an accuracy of",
        f"{row.figures['calm_percent']:.2f}%. When ranks 3 and 0 are killed and another joins,",
        f"they end at {row.figures['percent']:.2f}%, with the same weights on all ranks. That is",
        f"{markdown.ratio(row)} points apart.",
    )


def soak(found: Records) -> str:
    totals = found.row("soak", what="calls").figures
    memory, files = (found.row("soak", what=what) for what in ("resident_bytes", "descriptors"))
    counts = "from {before:.0f} to {after:.0f}".format(**files.figures)
    return markdown.paragraph(
        "All {calls:,} calls were right, through {faults} faults in which {failovers:,} paths"
        " failed.".format(**totals),
        "From the middle third of the run to the last, on the ranks where they grew most, peak",
        f"memory changed by {marked(f'{memory.ratio - 1:+.1%}', memory)}, and the peak of",
        f"descriptors went {marked(counts, files)}.",
    )


REGIONS: dict[str, Callable[[Records], str]] = {
    "fault-outages": outages,
    "fault-deaths": deaths,
    "fault-decline": decline,
    "fault-elastic": elastic,
    "fault-disturbed": disturbed,
    "fault-soak": soak,
}
PLOTS: dict[str, Callable[[Records, Path], None]] = {"failures.svg": draw_decline}
