"""The figures and the plot of docs/packets.md."""

from __future__ import annotations

from pathlib import Path

import charts
import packets
from markdown import marked, paragraph, span, table
from packets_runs import (
    ALLREDUCES,
    BUFFERS,
    IDEAL,
    LOADS,
    MIDDLE_LOAD,
    POLICIES,
    SWITCH_BUFFERS,
    VARIATIONS,
    Outcome,
    Run,
    Simulator,
    load_text,
)
from records import Records

# By the field of an outcome.
PANELS = {
    "p99_us": "experts' 99th percentile, µs",
    "bulk_gbit": "bulk Gbit/s a host",
    "bulk_overflows": "overflows by bulk",
    "expert_overflows": "overflows by experts",
}
STYLES = {
    "flowlet": "C1s-",
    "spray": "C2^-",
    "spray+hash": "C4v-",
    "dfs": "C3o-",
}


def cell(found: Outcome, hashed: Outcome | None = None) -> str:
    """What reads worse than hashing's figure is bold."""
    tail, bulk = f"{found.p99_us:,.0f}", f"{found.bulk_gbit:.1f}"
    if hashed and round(found.p99_us) > round(hashed.p99_us):
        tail = f"**{tail}**"
    if hashed and round(found.bulk_gbit, 1) < round(hashed.bulk_gbit, 1):
        bulk = f"**{bulk}**"
    return f"{tail}, {bulk}"


def sweep(found: Records) -> str:
    sim = Simulator(found["packets_sweep"])
    hashed, ideal = cell(sim.hashed(MIDDLE_LOAD)), cell(sim.ideal(MIDDLE_LOAD))
    lines = [
        (buffer, hashed, *(cell(sim.swept(MIDDLE_LOAD, buffer, policy)) for policy in POLICIES))
        for buffer in BUFFERS
    ]
    lines.append(("unlimited", "", *(ideal if policy == "spray" else "" for policy in POLICIES)))
    return table(("Reorder buffer", *(f"`{policy}`" for policy in ("hash", *POLICIES))), lines)


def aims(found: Records) -> str:
    sim = Simulator(found["packets_sweep"])
    lines = []
    for buffer in BUFFERS:
        by_aim = zip(*(packets.aims(sim, load, buffer) for load in LOADS))
        judged = (
            marked(span((row.ratio for row in rows), form), *rows)
            for rows, form in zip(by_aim, (",g", ".3f", ".2f"))
        )
        dfs = {load: sim.swept(load, buffer, "dfs") for load in LOADS}
        overflows = span((each.expert_overflows for each in dfs.values()), ",.0f")
        bulk = span(dfs[load].bulk_gbit / sim.ideal(load).bulk_gbit for load in LOADS)
        lines.append((buffer, *judged, overflows, bulk))
    heads = (
        "Reorder buffer",
        "Overflows by bulk",
        "Experts' 99th percentile over unlimited spraying's",
        "Bulk rate over hashing's",
        "Overflows by experts",
        "Bulk rate over unlimited spraying's",
    )
    return table(heads, lines)


def variations(found: Records) -> str:
    sim = Simulator(found["packets_variations"])
    lines = []
    for name, words in VARIATIONS.items():
        each = sim.varied(words)
        others = (cell(each[policy]) for policy in (IDEAL, "hash", "spray"))
        dfs = each["dfs"]
        lines.append((name, *others, cell(dfs, each["hash"]), f"{dfs.expert_overflows:,.0f}"))
    heads = ("`spray`, unlimited", "`hash`", "`spray`", "`dfs`", "Overflows by its experts")
    return table(("Change", *heads), lines)


def pauses_cell(run: Run) -> str:
    pauses, of_switches = run["bulk"]["pauses"], run["bulk"]["switch_pauses"]
    return f"{run['seconds'] * 1e3:.2f}, {pauses:,}" + (f" ({of_switches:,})" if pauses else "")


def bml(found: Records) -> str:
    sim = Simulator(found["packets_bml"])
    lines = [
        [f"`{word}`" for word in case]
        + [pauses_cell(sim.allreduce(*case, buffer)) for buffer in SWITCH_BUFFERS]
        for case in ALLREDUCES
    ]
    buffers = (f"Switch buffers of {buffer}" for buffer in SWITCH_BUFFERS)
    return table(("Fabric", "Algorithm", "Policy", *buffers), lines)


def speed(found: Records) -> str:
    def millions(policy: str) -> str:
        rows = [row for row in found.rows("packets_speed") if row.figures["policy"] == policy]
        return marked(span((row.ratio for row in rows), ".1f") + " million", *rows)

    return paragraph(
        f"It moves {millions('dfs')} data packets a second through that fat-tree with DFS, and",
        f"{millions('hash')} with hashing.",
    )


def draw_sweep(found: Records, path: Path) -> None:
    from matplotlib import pyplot

    sim = Simulator(found["packets_sweep"])
    figure, grid = pyplot.subplots(
        len(PANELS),
        len(LOADS),
        figsize=(9, 8.5),
        sharex=True,
        sharey="row",
        height_ratios=(3, 3, 2, 2),
        layout="constrained",
    )
    for row, (key, label) in zip(grid, PANELS.items()):
        for axes, load in zip(row, LOADS):
            hashed, ideal = sim.hashed(load), sim.ideal(load)
            axes.axhline(getattr(hashed, key), color="C0", linestyle="--", label="hash")
            axes.axhline(getattr(ideal, key), color="k", linestyle=":", label=IDEAL)
            for policy in POLICIES:
                values = [getattr(sim.swept(load, buffer, policy), key) for buffer in BUFFERS]
                axes.plot(BUFFERS, values, STYLES[policy], fillstyle="none", label=policy)
        row[0].set_ylabel(label)
    for top, bottom, load in zip(grid[0], grid[-1], LOADS):
        top.set_title(load_text(load))
        bottom.set_xlabel("a NIC's reorder buffer")
    ticks = (100, 150, 200, 300, 500, 1000)
    grid[0][0].set_yscale("log")
    grid[0][0].set_yticks(ticks, [str(tick) for tick in ticks])
    grid[0][0].set_yticks([], minor=True)
    grid[1][0].set_ylim(0, None)
    for row in grid[2:]:
        row[0].set_yscale("symlog", linthresh=100)
        row[0].set_ylim(-20, 1e6)
    grid[1][0].legend(frameon=False, ncols=2, fontsize="small", columnspacing=0.8)
    figure.suptitle("moe on a fat-tree of 128 hosts, simulated; means of five seeds")
    charts.save(figure, path)


REGIONS = {
    "packets-sweep": sweep,
    "packets-aims": aims,
    "packets-variations": variations,
    "packets-bml": bml,
    "packets-speed": speed,
}
PLOTS = {"packets.svg": draw_sweep}
