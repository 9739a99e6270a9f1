"""Lays out tables, sentences and numbers for the docs. No input or output."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence

from rows import Row

WIDTH = 120


def table(heads: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    laid_out = []
    for cells in (heads, ["---"] * len(heads), *lines):
        if len(cells) != len(heads):
            raise ValueError(f"{cells} does not fit under {heads}")
        texts = (str(cell).replace("|", r"\|") for cell in cells)
        laid_out.append("|" + "".join(f" {text} |" if text else " |" for text in texts))
    return "\n".join(laid_out)


def paragraph(*sentences: str) -> str:
    return textwrap.fill(" ".join(sentences), WIDTH, break_long_words=False, break_on_hyphens=False)


def series(words: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def span(values: Iterable[float], form: str = ".2f") -> str:
    """Such as "0.96 to 1.00" or "92 to 98%", or one number if both ends read the same."""
    ordered = sorted(values)
    low, high = format(ordered[0], form), format(ordered[-1], form)
    return high if low == high else f"{low.removesuffix('%')} to {high}"


def marked(text: str, *rows: Row) -> str:
    """A figure's text, with the target beside it if one of the rows behind it is a miss."""
    missed = dict.fromkeys(row.limits for row in rows if not row.met)
    limits = "; ".join(missed).replace(">= ", "≥ ").replace("<= ", "≤ ")
    return f"{text} (**missed**: {limits})" if missed else text


def share(row: Row) -> str:
    return marked(f"{row.ratio:.0%}", row)


def ratio(row: Row) -> str:
    return marked(f"{row.ratio:.2f}", row)


def spread(rows: Sequence[Row], form: str = ".2f") -> str:
    return marked(span((row.ratio for row in rows), form), *rows)


def collective(name: str) -> str:
    """As prose spells it."""
    return "all-to-all" if name == "alltoall" else name.replace("all", "all-").replace("_", "-")
