"""A figure from the lab, beside its target."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    details: str
    ratio: float
    least: float | None = None
    most: float | None = None

    @property
    def judged(self) -> bool:
        return self.least is not None or self.most is not None

    @property
    def met(self) -> bool:
        return (self.least or 0) <= self.ratio <= (self.most or float("inf"))

    def __str__(self) -> str:
        limits = [f"{sign} {n}" for sign, n in ((">=", self.least), ("<=", self.most)) if n]
        verdict = f"{'met' if self.met else 'missed':6} {', '.join(limits)}" if self.judged else ""
        return f"{self.name:50}{self.details:66}{self.ratio:6.3f}  {verdict}".rstrip()
