"""The parts of docs/performance.md that were measured on one host, and the machine's line."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from pathlib import Path

import budgets
import cpu_cost
import markdown
import tables
import targets
from markdown import marked
from records import Record, Records
from rows import Row
from targets import ALL_SIZES, LARGE_SIZES, PRELOADED, TRANSPORTS, size_text


def machines(records: Iterable[Record]) -> str:
    """One, unless the records were made on several."""

    def describe(record: Record) -> str:
        parts, software = record.hardware, record.software
        memory = f"{parts['memory_bytes'] / targets.GIB:.0f} GiB"
        words = [f"{parts['cpus']} CPUs ({parts['cpu']})", memory, software["system"]]
        words += [f"Linux {parts['kernel'].split('-')[0]}", software["compiler"]]
        return markdown.series(words + [f"`{setting}`" for setting in software["settings"]])

    return "; or with ".join(dict.fromkeys(map(describe, records)))


def machine(found: Records) -> str:
    versions = (text.replace("Version: ", "") for text in found["host_allreduce"]["versions"])
    return markdown.paragraph(
        f"The figures are from a machine with {machines(found.by_name.values())}.",
        f"The libraries are {markdown.series(text.replace(' v', ' ') for text in versions)}.",
    )


def time_text(row: Row, key: str) -> str:
    return tables.time_cell(row.figures[key]).strip()


def ratio_text(ratio: float) -> str:
    return "failed" if math.isnan(ratio) else targets.ratio_text(ratio)


def worst(*rows: Row) -> str:
    ratios = [row.ratio for row in rows]
    return marked("failed" if any(map(math.isnan, ratios)) else ratio_text(max(ratios)), *rows)


def over_gloo(row: Row) -> str:
    own_us, gloo_us = row.figures["own_us"], row.figures["gloo_us"]
    return ratio_text(own_us / gloo_us if own_us and gloo_us else math.nan)


def judged(found: Records, suite: str, **where: object) -> tuple[Row, list[Row]]:
    """plait's own row, and those of the preloads."""
    rows = found.rows(f"host_{suite}", placement="out_of_place", **where)
    own = found.row(f"host_{suite}", placement="out_of_place", subject="plait", **where)
    return own, [row for row in rows if row.figures["subject"] in PRELOADED]


def allreduce(found: Records) -> str:
    def line(size: int) -> list[str]:
        cells = [size_text(size)]
        for transport in TRANSPORTS:
            own, preloaded = judged(found, "allreduce", transport=transport, size=size)
            cells += [time_text(own, "own_us"), time_text(own, "peer_us")]
            cells += [worst(own), worst(*preloaded)]
        return [*cells, time_text(own, "gloo_us")]

    ratios = ("Faster MPI", "Ratio", "Preloaded")
    heads = ("Size", "Shared memory", *ratios, "TCP on loopback", *ratios, "Gloo")
    return markdown.table(heads, map(line, ALL_SIZES))


def others(found: Records) -> str:
    def line(collective: str) -> list[str]:
        cells = [markdown.collective(collective)]
        for transport in TRANSPORTS:
            sizes = [
                judged(found, "others", transport=transport, collective=collective, size=size)
                for size in LARGE_SIZES
            ]
            cells.append(", ".join(worst(own) for own, _ in sizes))
            cells.append(", ".join(worst(*preloaded) for _, preloaded in sizes))
        return [*cells, ", ".join(over_gloo(own) for own, _ in sizes)]

    heads = ("Collective", "Shared memory", "Preloaded", "TCP on loopback", "Preloaded")
    return markdown.table((*heads, "TCP, over Gloo"), map(line, targets.OTHERS))


def by_size(*lines: tuple[str, Iterable[str]]) -> str:
    heads = ("", *map(size_text, ALL_SIZES))
    return markdown.table(heads, ((name, *cells) for name, cells in lines))


def crowded(found: Records) -> str:
    sizes = [judged(found, "crowded", size=size) for size in ALL_SIZES]
    return by_size(
        ("plait, in microseconds", (time_text(own, "own_us") for own, _ in sizes)),
        ("over Open MPI, set to yield", (worst(own) for own, _ in sizes)),
        ("the same, preloaded", (worst(*preloaded) for _, preloaded in sizes)),
        ("over Gloo", (over_gloo(own) for own, _ in sizes)),
    )


def torch(found: Records) -> str:
    rows = [found.row("host_torch", size=size) for size in ALL_SIZES]
    return by_size(
        ("plait, in shared memory", (time_text(row, "own_us") for row in rows)),
        ("Gloo", (time_text(row, "gloo_us") for row in rows)),
        ("plait over Gloo", map(worst, rows)),
    )


def cpu(found: Records) -> str:
    def line(size: int) -> list[str]:
        rows = [found.row("cpu_cost", size=size, peer=peer) for peer in cpu_cost.PEERS]
        costs_s = (rows[0].figures["plait_s"], *(row.figures["peer_s"] for row in rows))
        return [size_text(size), *(f"{each:.3f}" for each in costs_s), worst(*rows)]

    peers = (tables.LIBRARY_NAMES[peer] for peer in cpu_cost.PEERS)
    heads = ("Size", "plait", *peers, "plait over the better")
    return markdown.table(heads, map(line, LARGE_SIZES))


def budget_line(what: str, rows: list[Row], form: str, unit: str) -> tuple[str, str, str]:
    """The worst of rows that have one target."""
    row = max(rows, key=lambda each: each.ratio)
    target = f"{row.most or row.least:g}{unit}" if row.judged else ""
    return what, marked(f"{row.ratio:{form}}{unit}", *rows), target


def jobs(found: Records) -> str:
    lines = []
    for size in dict.fromkeys(row.figures["size"] for row in found.rows("memory")):
        what = f"a rank's memory beyond its buffer, in an all-reduce of {size_text(size)}"
        what += f" on {budgets.MEMORY_RANKS} ranks"
        lines.append(budget_line(what, found.rows("memory", size=size), ".1f", " MiB"))
    what = f"the start of {budgets.START_RANKS} ranks"
    lines.append(budget_line(what, found.rows("start"), ".2f", " s"))
    what = "the accuracy of `make demo`'s four ranks on Fashion-MNIST"
    lines.append(budget_line(what, found.rows("demo", what="accuracy"), ".1f", "%"))
    lines.append(budget_line("their training", found.rows("demo", what="seconds"), ".1f", " s"))
    return markdown.table(("What", "Measured", "Target"), lines)


def planning(found: Records) -> str:
    def quoted(row: Row) -> str:
        return f"`{row.name}`" if "@" in row.name else row.name

    lines = []
    for row in found.rows("planning", what="time"):
        what = f"{quoted(row)}; the plan reaches {row.figures['share']:.0%} of its bound"
        lines.append(("`plait plan`", *budget_line(what, [row], ".3f", " s")))
    for row in found.rows("simulation"):
        unit = row.figures["unit"]
        what = f"{quoted(row)}: {'time' if unit == 's' else 'memory'}"
        lines.append(("`plait sim`", *budget_line(what, [row], ".1f", f" {unit}")))
    plans = found.row("planning", what="excess")
    sentence = markdown.paragraph(
        f"On {len(plans.figures['ratios'])} random fabrics, the worst plan for 1 GiB takes",
        f"{marked(f'{plans.ratio:.3f}', plans)} times as long as its bound.",
    )
    return f"{markdown.table(('Command', 'Fabric', 'Takes', 'Target'), lines)}\n\n{sentence}"


REGIONS: dict[str, Callable[[Records], str]] = {
    "machine": machine,
    "host-allreduce": allreduce,
    "host-others": others,
    "host-crowded": crowded,
    "host-torch": torch,
    "host-cpu": cpu,
    "host-jobs": jobs,
    "host-planning": planning,
}
PLOTS: dict[str, Callable[[Records, Path], None]] = {}
