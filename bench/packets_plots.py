"""Draws the sweep of the packet simulator. It needs matplotlib."""

from __future__ import annotations

from pathlib import Path

from packets_runs import BUFFERS, LOADS, POLICIES, Simulator

# By the field of an outcome.
ROWS = {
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


def draw_sweep(sim: Simulator, path: Path) -> None:
    from matplotlib import pyplot

    figure, grid = pyplot.subplots(
        len(ROWS),
        len(LOADS),
        figsize=(9, 8.5),
        sharex=True,
        sharey="row",
        height_ratios=(3, 3, 2, 2),
        layout="constrained",
    )
    for row, (key, label) in zip(grid, ROWS.items()):
        for axes, load in zip(row, LOADS):
            hashed, ideal = sim.swept(load, "0", "hash"), sim.swept(load, "unlimited", "spray")
            axes.axhline(getattr(hashed, key), color="C0", linestyle="--", label="hash")
            axes.axhline(getattr(ideal, key), color="k", linestyle=":", label="spray, unlimited")
            for policy in POLICIES:
                values = [getattr(sim.swept(load, buffer, policy), key) for buffer in BUFFERS]
                axes.plot(BUFFERS, values, STYLES[policy], fillstyle="none", label=policy)
        row[0].set_ylabel(label)
    for top, bottom, load in zip(grid[0], grid[-1], LOADS):
        top.set_title(f"experts {load[0]}%, bulk {load[1]}%")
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
    with pyplot.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plait"}):
        figure.savefig(path, metadata={"Date": None})
