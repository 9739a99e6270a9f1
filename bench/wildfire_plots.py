"""Draws accuracy against time for Wildfire and its baselines. It needs matplotlib."""

from __future__ import annotations

from pathlib import Path

from wildfire_runs import FABRIC, LEARNERS, STEP_MS, TARGET_PERCENT, Run

# By method: the label, the colour and the line.
STYLES = {
    "allreduce": ("all-reduce", "C0", "--"),
    "server": ("parameter server", "C7", "--"),
    "periodic": ("periodic average", "C4", "--"),
    "ready": ("Wildfire, ready", "C3", "-"),
    "grid": ("Wildfire, grid", "C1", "-"),
    "random": ("Wildfire, random", "C2", "-"),
}


def draw_curves(panels: dict[int, dict[str, list[Run]]], path: Path) -> None:
    """A panel for each slowdown. Seeds after the first are faint."""
    from matplotlib import pyplot

    figure, row = pyplot.subplots(1, len(panels), figsize=(9, 4), sharey=True, layout="constrained")
    for axes, (slowdown, methods) in zip(row, panels.items()):
        axes.axhline(TARGET_PERCENT, color="k", linestyle=":", linewidth=1)
        for method, runs in methods.items():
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
    with pyplot.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plait"}):
        figure.savefig(path, metadata={"Date": None})
