"""The figures of docs/pool-results.md."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import lab_pool
import markdown
from markdown import marked
from page_host import machines
from records import Records
from rows import Row
from targets import KIB, size_text

FAULTS = {
    "kill:rail0": "the aggregator is killed",
    "freeze:rail0": "it is frozen",
    "kill:controller": "the controller is killed",
}


def machine(found: Records) -> str:
    made = map(found.record, ("aggregation", "sharing", "pool_faults", "pool_core"))
    return markdown.paragraph(f"The machine had {machines(made)}.")


def one_job(found: Records) -> str:
    row = found.row("aggregation")
    none_s, pool_s, bound_s = (row.figures[key] for key in ("none_s", "pool_s", "bound_s"))
    return markdown.table(
        ("Summed by", "Seconds", "Speed-up", "Target"),
        [
            (f"host trees, at {bound_s / none_s:.0%} of their bound", f"{none_s:.3f}", "", ""),
            ("the pool", f"{pool_s:.3f}", markdown.ratio(row), row.least),
        ],
    )


def three_jobs(found: Records) -> str:
    def line(row: Row) -> Sequence[str]:
        rule, part, jain = (row.figures[key] for key in ("what", "part", "jain"))
        rates = ", ".join(f"{rate / 1e6:.1f}" for rate in row.figures["rates_bps"])
        if rule == "pool":
            index = marked(f"{jain:.3f}", row)
            return "the pool", rates, f"{part:.1%}", index, "", f"index {row.least}"
        return rule, rates, f"{part:.1%}", f"{jain:.3f}", markdown.ratio(row), f"{row.least or ''}"

    rules = ("pool", "static split", "first come, first served", "no pool")
    heads = ("Rule", "Each job's rate, Mbit/s", "Bytes aggregated", "Jain's index")
    table = markdown.table(
        (*heads, "The pool's total over this", "Target"),
        (line(found.row("sharing", what=rule)) for rule in rules),
    )
    scarce, ideal, small = (found.row("sharing", what=it) for it in ("memory", "ideal", "small"))
    memory, larger = (size_text(scarce.figures[key]) for key in ("memory", "larger"))
    sentences = markdown.paragraph(
        f"The aggregator of `{lab_pool.NEAREST}` has {memory}; with {larger}, the static split",
        f"aggregates {scarce.figures['larger_part']:.1%}. At its {scarce.ratio:.1%}, theory gives",
        f"the pool a ratio of {ideal.figures['theory']:.2f}. Against a static split with no",
        f"overhead, its ratio is {ideal.ratio:.2f}. With only {memory} at all four switches, the",
        f"pool aggregates {small.figures['part']:.0%} of the bytes, and its ratio to the static",
        f"split is {small.ratio:.2f}.",
    )
    return f"{table}\n\n{sentences}"


def new_job(found: Records) -> str:
    old, new, end = (found.row("sharing", what=it) for it in ("older jobs", "new job", "all jobs"))
    parts = "{before:.0%}, {after:.0%}".format(**old.figures)
    asking = "from the new job's asking until it has ended a call with its share"
    starting = "the same from the start of its processes, with rendezvous and discovery"
    index = marked(f"{end.ratio:.3f}", end)
    return markdown.table(
        (f"With aggregators of {old.figures['memory'] / KIB:g} KiB", "Measured", "Target"),
        [
            ("the older jobs' bytes aggregated, before and after", parts, ""),
            (asking, marked(f"{new.ratio:.2f} s", new), f"{new.most} s"),
            (starting, f"{new.figures['from_start_s']:.2f} s", ""),
            ("Jain's index of the three rates afterwards", index, end.least),
        ],
    )


def faults(found: Records) -> str:
    def line(fault: str) -> Sequence[str]:
        row = found.row("pool_faults", fault=fault)
        into, hit, after = (f"{row.figures[key]:.2f} s" for key in ("into_s", "hit_s", "next_s"))
        back_s = row.figures["back_s"]
        back = f"{back_s:.1f} s" if back_s < math.inf else "not before the run ended"
        return FAULTS[fault], into, hit, markdown.ratio(row), after, back

    rows = found.rows("pool_faults")
    usual, none = (markdown.span(it.figures[key] for it in rows) for key in ("usual_s", "none_s"))
    heads = (
        "Fault",
        "So far into a call",
        "That call",
        "Over a call with no pool",
        "The next call",
    )
    table = markdown.table(
        (*heads, "From the repair until a call has ended on the pool"), map(line, FAULTS)
    )
    return f"Undisturbed, a call takes {usual} s with the pool and {none} s without.\n\n{table}"


def core(found: Records) -> str:
    def line(name: str, row: Row) -> Sequence[str]:
        own, plain = (f"{row.figures[key] / 1e9:.1f}" for key in ("summing_Bps", "plain_Bps"))
        return name, own, plain, markdown.ratio(row), f"{row.least or ''}"

    wall, cpu, echo = (found.row("pool_core", what=what) for what in ("wall", "cpu", "echo"))
    chunks = f"The aggregator, with chunks of {size_text(wall.figures['chunk_bytes'])}"
    table = markdown.table(
        ("GB taken in for each second of", chunks, "The best plain receiver", "Ratio", "Target"),
        [line("the clock", wall), line("its own CPU time", cpu)],
    )
    ratios = markdown.series(
        f"{size_text(each['chunk_bytes'])} give {each['wall_Bps'] / wall.figures['plain_Bps']:.2f}"
        for each in found["pool_core"]["summing"]
    )
    sentences = markdown.paragraph(
        f"By the clock, chunks of {ratios}. A core that only received each byte and sent it back",
        f"would reach {echo.ratio:.2f} by CPU time.",
    )
    return f"{table}\n\n{sentences}"


REGIONS: dict[str, Callable[[Records], str]] = {
    "pool-lab-machine": machine,
    "pool-lab-one-job": one_job,
    "pool-lab-three-jobs": three_jobs,
    "pool-lab-new-job": new_job,
    "pool-lab-faults": faults,
    "pool-core": core,
}
PLOTS: dict[str, Callable[[Records, Path], None]] = {}
