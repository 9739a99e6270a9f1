"""The figures and the plots of docs/pool-sharing.md."""

from __future__ import annotations

import functools
from pathlib import Path
from statistics import fmean
from typing import Any

import charts
from markdown import marked, paragraph, series, span, table
from pool_exact import ERROR_MOST
from pool_simulated import ALLOCATION_MOST_S, FABRICS, RULES, Run, cell, judge, under
from records import Records
from targets import MIB, size_text

FABRIC_NAMES = dict(zip(FABRICS, ("fat-tree", "dragonfly")))
TABLE_MEMORY_BYTES = 8 * MIB
# A lead of less than this is the allocator's rounding.
LEAD_LEAST = 0.01
LINES = {
    "static": ("static split", "C0", "s"),
    "first-come": ("first come, first served", "C2", "^"),
    "pool": ("pool", "C3", "o"),
}
LEVELS = {
    "none": ("no aggregation", "k", ":"),
    "sharded": ("sharded parameter servers", "C1", "-."),
    "server": ("one parameter server", "C4", "--"),
}


def settings_of(found: Records, fabric: str) -> dict[str, list[Run]]:
    settings = found["pool_simulated"][fabric]
    return {name: [Run(*run) for run in runs] for name, runs in settings.items()}


def everything(found: Records) -> list[tuple[str, str, list[Run]]]:
    return [
        (name, setting, runs)
        for fabric, name in FABRIC_NAMES.items()
        for setting, runs in settings_of(found, fabric).items()
    ]


def at(memory_bytes: int, sharing: str, runs: list[Run]) -> Run:
    return next(run for run in under(sharing, runs) if run.memory_bytes in (0, memory_bytes))


def iterations(found: Records) -> str:
    columns = ("none", "server", "sharded", *RULES)
    lines = []
    for fabric, setting, runs in everything(found):
        *others, pool = (cell(at(TABLE_MEMORY_BYTES, sharing, runs)) for sharing in columns)
        _, none_slower = judge(setting, runs)
        lines.append((fabric, setting, *others, marked(pool, none_slower)))
    return table(("Fabric", "Jobs", *(f"`{sharing}`" for sharing in columns)), lines)


def leads(found: Records) -> str:
    lines = []
    for sharing in ("none", "server", "sharded", *RULES[:-1]):
        points = [
            (
                1 - at(pool.memory_bytes, sharing, runs).mean_ms / pool.mean_ms,
                f"{fabric}, {setting}, {size_text(pool.memory_bytes)}",
            )
            for fabric, setting, runs in everything(found)
            for pool in under("pool", runs)
        ]
        count = sum(lead > LEAD_LEAST for lead, _ in points)
        lead, where = max(points)
        most = (f"{lead:.1%}", where) if count else ("", "")
        lines.append((f"`{sharing}`", f"{count} of {len(points)}", *most))
    ahead = f"Points at which its mean job takes over {LEAD_LEAST:.0%} less time than the pool's"
    return table(("Baseline", ahead, "At most", "There"), lines)


def allocations(found: Records) -> str:
    small_ms = [1e3 * case["seconds"] for case in found.rows("pool_exact")[0].figures["cases"]]
    checked = f"{fmean(small_ms):.1f} ms on average, and at most {max(small_ms):.0f} ms"
    lines = [("one of the small cases above, with the test's checks", checked, "")]
    for fabric, name in FABRIC_NAMES.items():
        settings = settings_of(found, fabric).items()
        rows = [next(judge(setting, runs)) for setting, runs in settings]
        pool, first_come = (
            span(run.allocation_s for _, runs in settings for run in under(rule, runs)) + " s"
            for rule in ("pool", "first-come")
        )
        lines.append((f"up to 32 jobs on the {name} below", marked(pool, *rows), first_come))
    return table(
        ("An allocation", f"`pool`; the target is {ALLOCATION_MOST_S:g} s", "`first-come`"), lines
    )


def exactness(found: Records) -> str:
    (row,) = found.rows("pool_exact")
    cases = row.figures["cases"]
    lines = []
    for key, name, judged in (("before", "before rounding", []), ("after", "as granted", [row])):
        errors = [case[key] for case in cases]
        within = sum(error <= ERROR_MOST for error in errors)
        lines.append((name, f"{within:,}", marked(f"{max(errors):.1%}", *judged)))
    heads = (
        f"Of {len(cases):,} cases from seed {cases[0]['seed']}",
        f"Every team within {ERROR_MOST:.0%}",
        "The worst team is off by",
    )
    misses = [f"{c['seed']} ({c['after']:.1%})" for c in cases if c["after"] > ERROR_MOST]
    seeds = (
        paragraph(f"The grants miss in seed{'s' * (len(misses) > 1)} {series(misses)}.")
        if misses
        else ""
    )
    return f"{table(heads, lines)}\n\n{seeds}"


def draw_sweeps(axes: Any, runs: list[Run]) -> None:
    for sharing, (label, colour, marker) in LINES.items():
        own = under(sharing, runs)
        sizes = [run.memory_bytes / MIB for run in own]
        # Like jobs would draw one line over and over.
        jobs = dict.fromkeys(zip(*([round(time) for time in run.times_ms] for run in own)))
        for times in jobs:
            axes.plot(sizes, times, color=colour, linewidth=0.5, alpha=0.35)
        means = [run.mean_ms for run in own]
        axes.plot(sizes, means, color=colour, marker=marker, fillstyle="none", label=label)
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, [f"{size:g}" for size in sizes])


def draw_setting(above: Any, below: Any, runs: list[Run]) -> None:
    """Servers that are far slower than the rest get the strip above, with a scale of its own."""
    draw_sweeps(below, runs)
    ceiling_ms = 1.25 * max(max(run.times_ms) for run in runs if run.sharing == "none")
    for run in runs:
        if run.sharing in LEVELS:
            label, colour, style = LEVELS[run.sharing]
            axes = above if run.mean_ms > ceiling_ms else below
            axes.axhline(run.mean_ms, color=colour, linestyle=style, label=label)
            if axes is above:
                axes.axhspan(min(run.times_ms), max(run.times_ms), color=colour, alpha=0.12, lw=0)
    above.set_ylim(0, 1.2 * max(max(run.times_ms) for run in runs))
    above.set_xticks([])


def draw(fabric: str, found: Records, path: Path) -> None:
    from matplotlib import pyplot

    settings = settings_of(found, fabric)
    figure, grid = pyplot.subplots(
        4, 2, figsize=(9, 8), height_ratios=(1, 4, 1, 4), layout="constrained"
    )
    for index, (name, runs) in enumerate(settings.items()):
        above, below = grid[index // 2 * 2 :, index % 2][:2]
        draw_setting(above, below, runs)
        above.set_title(name)
        below.set_xlabel("memory of each switch, MiB")
        below.set_ylabel("an iteration, ms")
    legend = {
        label: line for axes in grid.flat for line, label in zip(*axes.get_legend_handles_labels())
    }
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"{fabric}, simulated as flows; thin lines are jobs, thick ones means")
    charts.save(figure, path)


REGIONS = {
    "sharing-exactness": exactness,
    "sharing-allocations": allocations,
    "sharing-iterations": iterations,
    "sharing-leads": leads,
}
PLOTS = {f"pool-{fabric.split(':')[0]}.svg": functools.partial(draw, fabric) for fabric in FABRICS}
