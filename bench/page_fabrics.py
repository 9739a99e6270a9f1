"""The parts of docs/performance.md that were measured on healthy emulated fabrics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import charts
import markdown
from lab import TORUS
from lab_rates import TORUS_ALGORITHMS
from records import Records
from rows import Row
from targets import KIB, MIB


def seconds(row: Row, key: str, form: str = ".3f") -> str:
    return f"{row.figures[key]:{form}} s"


def shares(*rows: Row) -> list[str]:
    """Of the bound: plait's, Open MPI's and Gloo's."""
    peers = (
        markdown.span((row.figures["bound_s"] / row.figures[key] for row in rows), ".0%")
        for key in ("openmpi_s", "gloo_s")
    )
    return [markdown.spread(rows, ".0%"), *peers]


def bounds(found: Records) -> str:
    lines = []
    for row in found.rows("regular"):
        name = (markdown.collective(row.figures["collective"]), f"`{row.figures['fabric']}`")
        lines.append((*name, seconds(row, "bound_s"), seconds(row, "plait_s"), *shares(row)))
    first, *_, last = rows = found.rows("irregular")
    fabrics = f"`{first.figures['fabric']}` to `{last.figures['fabric'].split('@')[0]}`"
    lines.append(("all-reduce", fabrics, "", "", *shares(*rows)))
    heads = ("Collective", "Fabric", "Bound", "plait", "Its share", "Open MPI's", "Gloo's")
    return markdown.table(heads, lines)


def ddp(found: Records) -> str:
    def line(row: Row) -> Sequence[str]:
        own, gloo, untuned = (seconds(row, key) for key in ("plait_s", "gloo_s", "untuned_s"))
        return f"`{row.name}`", own, gloo, markdown.ratio(row), untuned

    heads = ("Fabric", "plait", "Gloo, tuned", "Gloo over plait", "Gloo, untuned")
    return markdown.table(heads, map(line, found.rows("ddp")))


def spraying(found: Records) -> str:
    def line(row: Row) -> Sequence[str]:
        name = "`{fabric}`{remark}".format(**row.figures)
        others = (f"{row.figures[key]:.0%}" for key in ("first_call", "one_path"))
        return name, markdown.share(row), *others

    heads = ("Network", "plait", "Its first call alone", "With `PLAIT_PATHS=1`")
    return markdown.table(heads, map(line, found.rows("spraying")))


def classes(found: Records) -> str:
    *times, traffic = (found.row("classes", what=what) for what in ("p50", "p90", "traffic"))
    own, gloo = ([f"{it.figures[key]:.1f} ms" for it in times] for key in ("plait_ms", "gloo_ms"))
    return markdown.table(
        ("", "Median", "90th percentile", "All traffic, as a share of the optimum"),
        [
            ("plait", *own, markdown.share(traffic)),
            ("Gloo", *gloo, f"{traffic.figures['gloo_share']:.0%}"),
            ("plait over Gloo", *map(markdown.ratio, times), ""),
        ],
    )


def bml(found: Records) -> str:
    def line(row: Row) -> Sequence[str]:
        cube = row.figures["cube"]
        flat = found.row("bml", what="baseline", cube=cube)
        name = flat.figures["best"]
        best = f"{flat.figures['times_s'][name]:.3f} s, `{name}`"
        return f"`{cube}`", seconds(row, "plait_s"), best, markdown.share(flat), markdown.ratio(row)

    heads = ("BCube", "`bml`", "The best on one NIC each", "That one's share of its bound", "Ratio")
    return markdown.table(heads, map(line, found.rows("bml", what="bml")))


def training(found: Records) -> str:
    lines = []
    for what, name in (
        ("epoch", "an epoch of the Fashion-MNIST trainer, whose nine ranks share the cores"),
        ("vgg19", "all-reduce of 575 MB, the size of VGG-19's gradients"),
    ):
        row = found.row("training", what=what)
        times = (seconds(row, key, ".1f") for key in ("flat_s", "cube_s"))
        lines.append((name, *times, f"{1 - row.ratio:.0%}"))
    heads = ("On nine hosts at 200 Mbit/s", "One NIC each", "BCube", "Time saved")
    return markdown.table(heads, lines)


def torus(found: Records) -> str:
    def predicted_s(row: Row) -> float:
        return float(dict(row.figures["predicted_s"])[row.figures["rates"]])

    def line(row: Row) -> Sequence[str]:
        name, predicted = f"`{row.figures['algorithm']}`", predicted_s(row) / predicted_s(rows[-1])
        return name, seconds(row, "plait_s"), markdown.ratio(row), f"{predicted:.2f}"

    rows = [found.row("torus", fabric=TORUS, algorithm=name) for name in TORUS_ALGORITHMS]
    heads = (f"On `{TORUS}`", "Takes", f"Over `{rows[-1].figures['algorithm']}`", "Predicted")
    return markdown.table(heads, map(line, reversed(rows)))


def draw_torus(found: Records, path: Path) -> None:
    measured = {name: found.rows("torus", algorithm=name) for name in TORUS_ALGORITHMS}

    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6.4, 3.8), layout="constrained")
    for (name, rows), style in zip(measured.items(), ("-", "--", "-")):
        (line,) = axes.plot(*zip(*rows[0].figures["predicted_s"]), style, label=name)
        points = zip(*((row.figures["rates"], row.figures["plait_s"]) for row in rows))
        axes.plot(*points, "o", color=line.get_color(), fillstyle="none")
    axes.set_title(
        "All-reduce of 16 MiB on a 3 by 3 torus\nlines predicted; circles on emulated links"
    )
    axes.set(
        xlabel="rate along rows, over 100 Mbit/s along columns", ylabel="seconds", ylim=(0, None)
    )
    axes.legend(frameon=False)
    charts.save(figure, path)


def simulator(found: Records) -> str:
    def kind(row: Row) -> str:
        if row.figures["algorithm"]:
            return f"`{row.figures['algorithm']}`"
        is_packing = row.figures["ran"] == "packing"
        return "the choice, if it is `packing`" if is_packing else "any other choice"

    def cells(name: str, size: int) -> list[str]:
        rows = [row for row in found.rows("simulator", size=size) if kind(row) == name]
        if not rows:
            return ["", ""]
        plain = markdown.span(row.figures["plain_s"] / row.figures["lab_s"] for row in rows)
        return [markdown.spread(rows), plain]

    names = sorted({kind(row) for row in found.rows("simulator")}, reverse=True)
    heads = ("16 MiB, `--shaped`", "Plain", "256 KiB, `--shaped --calls 10`", "Plain, one call")
    lines = ((name, *cells(name, 16 * MIB), *cells(name, 256 * KIB)) for name in names)
    return markdown.table(("Algorithm", *heads), lines)


REGIONS: dict[str, Callable[[Records], str]] = {
    "fabric-bounds": bounds,
    "fabric-ddp": ddp,
    "fabric-spraying": spraying,
    "fabric-classes": classes,
    "fabric-bml": bml,
    "fabric-training": training,
    "fabric-torus": torus,
    "fabric-simulator": simulator,
}
PLOTS: dict[str, Callable[[Records, Path], None]] = {"torus.svg": draw_torus}
