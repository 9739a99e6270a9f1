"""A figure of an experiment, beside its target."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Row:
    name: str
    details: str
    ratio: float
    least: float | None = None
    most: float | None = None
    # What the ratio and the details were made from, for the record.
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def judged(self) -> bool:
        return self.least is not None or self.most is not None

    @property
    def met(self) -> bool:
        """A ratio that is not a number misses any target."""
        high_enough = self.least is None or self.ratio >= self.least
        return high_enough and (self.most is None or self.ratio <= self.most)

    @property
    def limits(self) -> str:
        signs = ((">=", self.least), ("<=", self.most))
        return ", ".join(f"{sign} {limit:g}" for sign, limit in signs if limit is not None)

    def __str__(self) -> str:
        verdict = f"{'met' if self.met else 'missed':6} {self.limits}" if self.judged else ""
        return f"{self.name:49} {self.details:65} {self.ratio:6.3f}  {verdict}".rstrip()
