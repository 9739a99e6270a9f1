#!/usr/bin/env python3
"""Writes the tables, figures and plots of the docs from the experiments' records.

What has no record is left as it is, and named.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cli
import records
from records import Records

OPENING = re.compile(r"<!-- results: (.*) -->")
CLOSING = "<!-- end -->"


class PageError(Exception):
    """The regions of the pages and their writers do not fit together."""


class Region(NamedTuple):
    """Its text is lines[start:end]."""

    name: str
    start: int
    end: int


@dataclass
class Writers:
    regions: dict[str, Callable[[Records], str]] = field(default_factory=dict)
    plots: dict[str, Callable[[Records, Path], None]] = field(default_factory=dict)


def find_writers() -> Writers:
    """Those of all modules page_*.py."""
    writers = Writers()
    for path in sorted(Path(__file__).parent.glob("page_*.py")):
        module = importlib.import_module(path.stem)
        if twice := module.REGIONS.keys() & writers.regions | module.PLOTS.keys() & writers.plots:
            raise PageError(f"{path.name}: {', '.join(sorted(twice))} has a writer already")
        writers.regions.update(module.REGIONS)
        writers.plots.update(module.PLOTS)
    return writers


def pages(root: Path) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def regions(page: Path, lines: list[str]) -> Iterator[Region]:
    name, start = None, 0
    for index, line in enumerate(map(str.rstrip, lines)):
        if opening := OPENING.fullmatch(line):
            if name is not None:
                break
            name, start = opening[1], index + 1
        elif line == CLOSING:
            if name is None:
                raise PageError(f"{page}:{index + 1}: {CLOSING} closes no region")
            yield Region(name, start, index)
            name = None
    if name is not None:
        raise PageError(f"{page}:{start}: the region {name} has no {CLOSING}")


def rewritten(page: Path, writers: Writers, found: Records, left: list[str]) -> str:
    """Adds the regions that it leaves as they are to the last argument."""
    lines = page.read_text(encoding="utf-8").split("\n")
    result, copied = [], 0
    for name, start, end in regions(page, lines):
        if name not in writers.regions:
            raise PageError(f"{page}:{start}: no bench/page_*.py writes the region {name}")
        try:
            result += [*lines[copied:start], writers.regions[name](found).strip("\n")]
            copied = end
        except records.Missing as missing:
            left.append(f"{name} in {page.name}, which needs the record {missing}")
    return "\n".join(result + lines[copied:])


def write(root: Path, writers: Writers, found: Records) -> list[str]:
    """Returns what was left as it is. After an error in any page, nothing has been written."""
    left: list[str] = []
    texts = {page: rewritten(page, writers, found, left) for page in pages(root)}
    for page, text in texts.items():
        if text != page.read_text(encoding="utf-8"):
            page.write_text(text, encoding="utf-8")
    for name, draw in writers.plots.items():
        try:
            draw(found, root / "docs" / name)
        except records.Missing as missing:
            left.append(f"{name}, which needs the record {missing}")
    return left


def main() -> int:
    arguments = cli.make_parser(__doc__).parse_args()
    try:
        left = write(records.ROOT, find_writers(), records.load(arguments.build))
    except (PageError, records.Unreadable) as error:
        sys.exit(str(error))
    for each in left:
        print(f"left as it is: {each}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
