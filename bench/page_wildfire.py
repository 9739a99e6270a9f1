"""The figures and the plot of docs/wildfire-results.md."""

from __future__ import annotations

import math
from pathlib import Path
from statistics import mean, median

import charts
import torch_wildfire
from markdown import marked, paragraph, span, table
from records import Records
from rows import Row
from wildfire_runs import (
    FABRIC,
    LEARNERS,
    METHODS,
    SLOWDOWN,
    STEP_MS,
    TARGET_PERCENT,
    Runner,
)
from wildfire_trainer import lab_runs, megabytes

NAMES = {
    "allreduce": "all-reduce",
    "server": "parameter server",
    "periodic": "periodic average",
    "ready": "`ready`",
    "grid": "`grid`",
    "random": "`random`",
}
TORCH_NAMES = {"ready": "`ready`", "ddp": "DDP", "periodic": "`PeriodicModelAverager`"}
# By method: the label, the colour and the line.
STYLES = {
    "allreduce": ("all-reduce", "C0", "--"),
    "server": ("parameter server", "C7", "--"),
    "periodic": ("periodic average", "C4", "--"),
    "ready": ("Wildfire, ready", "C3", "-"),
    "grid": ("Wildfire, grid", "C1", "-"),
    "random": ("Wildfire, random", "C2", "-"),
}


def number(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else "never"


def seconds_cell(times_s: list[float]) -> str:
    ends = f" ({number(min(times_s), '.1f')} to {number(max(times_s), '.1f')})"
    return number(median(times_s), ".1f") + (ends if len(times_s) > 1 else "")


def times(row: Row) -> str:
    return marked(f"**{row.ratio:.2f} times**", row)


def share_sentence(row: Row) -> str:
    return f"In the busiest run the learners took {marked(f'{row.ratio:.0%}', row)} of the machine."


def accuracy(found: Records) -> str:
    lines = []
    for row in found.rows("wildfire_accuracy"):
        percents = row.figures["percents"]
        behind = marked(f"{row.ratio:.2f}", row) if row.judged else ""
        lines.append((NAMES[row.name], f"{mean(percents):.2f}%", span(percents), behind))
    return table(("Method", "Test accuracy, mean of five seeds", "Range", "Points behind"), lines)


def race(found: Records) -> str:
    allreduce, periodic, share = found.rows("wildfire_race")
    free = [f"{row.figures['with_free_communication']:.2f}" for row in (allreduce, periodic)]
    return paragraph(
        f"Steps are padded to {STEP_MS} ms. With one learner at {SLOWDOWN * STEP_MS} ms, `ready`",
        f"gets there {times(allreduce)} as soon as all-reduce at every step, and {times(periodic)}",
        "as soon as a periodic average over all learners. If the baselines' communication cost",
        f"nothing, the ratios would be {free[0]} and {free[1]}.",
        share_sentence(share),
    )


def methods(found: Records) -> str:
    runner = Runner(found["wildfire_race"])
    lines = []
    for method in METHODS:
        alike, slow = both = [lab_runs(runner, method, slowdown) for slowdown in (1, SLOWDOWN)]
        steps = (number(median(run.target_steps for run in runs), ".0f") for runs in both)
        step_ms = (f"{median(run.step_ms for run in runs):.0f}" for runs in both)
        step_mb, target_mb = zip(megabytes(alike), megabytes(slow))
        lines.append(
            (
                NAMES[method],
                *(seconds_cell([run.target_s for run in runs]) for runs in both),
                " / ".join(steps),
                " / ".join(step_ms),
                " / ".join(f"{each:.2f}" for each in step_mb),
                " / ".join(number(each, ",.0f") for each in target_mb),
            )
        )
    heads = ("Method", "Seconds, all alike", "Seconds, one slow", "Steps", "ms a step")
    return table((*heads, "MB a step on the busiest link", "MB there until 85%"), lines)


def torch_race(found: Records) -> str:
    *speedups, share = found.rows("wildfire_torch")
    ratios = dict(zip(torch_wildfire.SPEEDUPS_LEAST, map(times, speedups)))
    lines = []
    for method in torch_wildfire.METHODS:
        runs = torch_wildfire.runs_of(method, found["wildfire_torch"]["runs"])
        steps, step_ms = (median(run[key] for run in runs) for key in ("steps", "step_ms"))
        seconds = seconds_cell(torch_wildfire.times_s(runs))
        pace = f"{steps:.0f} of {step_ms:.0f} ms"
        lines.append((TORCH_NAMES[method], seconds, pace, runs[0]["rate"], ratios.get(method, "")))
    heads = ("Seconds to 85%", "Steps of a fast learner", "Learning rate", "Against `ready`")
    return f"{table(('Method', *heads), lines)}\n\n{share_sentence(share)}"


def draw_curves(found: Records, path: Path) -> None:
    """A panel for each slowdown. Seeds after the first are faint."""
    from matplotlib import pyplot

    runner = Runner(found["wildfire_race"])
    figure, row = pyplot.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
    for axes, slowdown in zip(row, (1, SLOWDOWN)):
        axes.axhline(TARGET_PERCENT, color="k", linestyle=":", linewidth=1)
        for method in METHODS:
            runs = lab_runs(runner, method, slowdown)
            label, color, line = STYLES[method]
            for run in runs:
                look = {"label": label} if run is runs[0] else {"alpha": 0.25, "linewidth": 0.8}
                _, times_s, percents = zip(*run.curve)
                axes.plot(times_s, percents, color=color, linestyle=line, **look)
        axes.set_title(f"one learner {slowdown} times as slow" if slowdown > 1 else "all alike")
        axes.set_xlabel("seconds")
        axes.set_xlim(0, None)
    row[0].set_ylabel("test accuracy of rank 0's model, %")
    row[0].set_ylim(74, 87)
    row[0].legend(frameon=False, fontsize="small", loc="lower right")
    figure.suptitle(
        f"Fashion-MNIST, {LEARNERS} learners, steps padded to {STEP_MS} ms; emulated {FABRIC}"
    )
    charts.save(figure, path)


REGIONS = {
    "wildfire-accuracy": accuracy,
    "wildfire-race": race,
    "wildfire-methods": methods,
    "wildfire-torch": torch_race,
}
PLOTS = {"wildfire.svg": draw_curves}
