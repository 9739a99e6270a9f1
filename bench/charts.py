"""What the plots share. matplotlib is imported only by what draws, so the rest runs without it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save(figure: Figure, path: Path) -> None:
    """The same figures give the same bytes, and text stays text."""
    from matplotlib import pyplot

    with pyplot.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plait"}):
        figure.savefig(path, metadata={"Date": None})
    pyplot.close(figure)
