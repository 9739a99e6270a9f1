"""What the scripts share of their command lines."""

from __future__ import annotations

import argparse
import re
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    where = "configured as make bench does; the records are in results, beside it"
    parser.add_argument("--build", type=Path, required=True, metavar="DIR", help=where)
    return parser


def add_only(parser: argparse.ArgumentParser, choices: Sequence[str], flag: str = "--only") -> None:
    some = "some of " + ", ".join(choices)
    parser.add_argument(flag, type=list_of(choices), default=choices, metavar="LIST", help=some)


def has_defaults(parser: argparse.ArgumentParser, given: argparse.Namespace, *free: str) -> bool:
    """Whether no option differs from its default, but for --build and those that are named."""
    defaults = vars(parser.parse_args(["--build", str(given.build)]))
    return all(getattr(given, key) == value for key, value in defaults.items() if key not in free)


def size_list(text: str) -> tuple[int, ...]:
    sizes = []
    for word in text.split(","):
        match = re.fullmatch(r"(\d+) *([KMG]?)(?:I?B)?", word.strip().upper())
        if not match:
            raise argparse.ArgumentTypeError(f"{word!r} is not a size such as 8, 32K or 16M")
        sizes.append(int(match[1]) * 1024 ** ("", "K", "M", "G").index(match[2]))
    return tuple(dict.fromkeys(sizes))


def list_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        for word in text.split(","):
            if word not in choices:
                raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(choices)}")
        return text.split(",")

    return read


def at_least(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return read


def duration_ns(text: str) -> int:
    units_ns = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9, "h": 3600e9}
    match = re.fullmatch(rf"(\d+(?:\.\d+)?) *({'|'.join(units_ns)})", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 100ms or 2s")
    return round(float(match[1]) * units_ns[match[2]])


def stop_on_signals() -> None:
    """Leaving by an exception stops the job that is running."""
    for stopping in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(stopping) != signal.SIG_IGN:
            signal.signal(stopping, lambda number, _: sys.exit(128 + number))
