"""Wildfire as one of torch's model averagers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch.distributed.algorithms.model_averaging.averagers import ModelAverager

from plait.torch import _binding
from plait.torch._groups import backend_of
from plait.torch._weights import Parameters, Weights, tensors_of

# In the order of plait_wildfire_mode.
_MODES = ("ready", "grid", "random")
_STATISTICS = (
    "steps",
    "rounds",
    "rounds_alone",
    "rounds_spoilt",
    "waited_ns",
    "longest_match_ns",
    "sent_bytes",
    "staleness",
    "most_staleness",
)
_INT_MAX = 2**31 - 1
_UINT64_MAX = 2**64 - 1


def _whole(name: str, value: int, least: int, most: int = _INT_MAX) -> int:
    if not isinstance(value, int):
        raise TypeError(f"{name} is {value!r}; give a whole number")
    if not least <= value <= most:
        bound = f"{least} or more" if value < least else f"{most} or less"
        raise ValueError(f"{name} is {value}; give {bound}")
    return value


def _milliseconds(name: str, value: timedelta) -> int:
    if not isinstance(value, timedelta):
        raise TypeError(f"{name} is {value!r}; give a timedelta")
    return _whole(f"{name}, in ms,", math.ceil(value / timedelta(milliseconds=1)), 1)


class WildfireAverager(ModelAverager):
    """Every `period` steps, averages the parameters within a subset of `group_size` learners.

    Each rank of the group is a learner. The subsets are the lines of a "grid", a "random" partition
    from `seed`, or those that are "ready". A learner that is ready waits at most `max_wait` for a
    subset, unless it has gone `max_staleness` steps without one. With `overlap`, training goes on
    during a round. The first `warmup_steps` steps do not count.

    The first call that is given parameters waits for all learners. From then on, one that dies is
    left out. A learner that gets NoQuorumError or EvictedError must exit.
    """

    def __init__(
        self,
        period: int = 8,
        group_size: int = 4,
        mode: Literal["ready", "grid", "random"] = "ready",
        *,
        warmup_steps: int = 0,
        process_group: dist.ProcessGroup | None = None,
        overlap: bool = False,
        max_wait: timedelta = timedelta(milliseconds=500),
        max_staleness: int | None = None,
        seed: int = 0,
    ) -> None:
        if mode not in _MODES:
            raise ValueError(f"the mode {mode!r} is not one of {', '.join(_MODES)}")
        self._config = _binding.load().WildfireConfig(
            _MODES.index(mode),
            _whole("group_size", group_size, 2),
            _whole("seed", seed, 0, _UINT64_MAX),
            _whole("period", period, 1),
            bool(overlap),
            _milliseconds("max_wait", max_wait),
            0 if max_staleness is None else _whole("max_staleness", max_staleness, 1),
        )
        self._warmup_steps = _whole("warmup_steps", warmup_steps, 0)
        self._rank: int = backend_of(process_group).rank()
        self._learner: Any = None
        self._weights: Weights
        self._has_finished = False
        super().__init__(process_group)

    @property
    def step(self) -> int:
        """How often `average_parameters` has been called. It is all that a checkpoint holds.

        Setting it starts afresh, so once they have begun, all learners must do that or none.
        """
        return self._step

    @step.setter
    def step(self, step: int) -> None:
        self._step = _whole("step", step, 0, _UINT64_MAX)
        if self._learner is not None:
            self._learner.close()
        self._learner = None
        self._has_finished = False

    def state_dict(self) -> dict[str, int]:
        return {"step": self.step}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self.step = state["step"]

    def average_parameters(self, params: Parameters) -> None:
        """Call it after each step, with the same parameters or parameter groups."""
        if self._has_finished:
            raise RuntimeError("this learner has finished; make a new averager to train on")
        tensors = self._begin(params) if self._learner is None else None
        is_due = self._step >= self._warmup_steps and self._learner.step()
        self._step += 1
        if is_due:
            tensors = self._read(tensors or params)
            self._learner.average()
            self._weights.write(tensors)

    def wait(self, params: Parameters) -> None:
        """With `overlap`, waits for the round in flight and applies it, as before a checkpoint."""
        tensors = self._read(params)
        self._learner.wait()
        self._weights.write(tensors)

    def finish(self, params: Parameters) -> None:
        """Waits until all learners have called this or are gone, and gives all their exact mean."""
        tensors = self._read(params)
        self._learner.finish()
        self._has_finished = True
        self._weights.write(tensors)

    def spread(self, params: Parameters) -> float:
        """The root mean square of the learners' distances from their mean.

        All learners that have not finished call it.
        """
        self._read(params)
        return float(self._learner.spread())

    @property
    def members(self) -> list[int]:
        """The group's ranks that took part in this learner's latest round, rising."""
        return [self._rank] if self._learner is None else list(self._learner.members())

    def statistics(self) -> dict[str, int]:
        """This learner's figures, such as "waited_ns" and "sent_bytes"."""
        if self._learner is None:
            return dict.fromkeys(_STATISTICS, 0)
        return {name: self._learner.statistic(name) for name in _STATISTICS}

    def _begin(self, params: Parameters) -> list[torch.Tensor]:
        tensors = tensors_of(params)
        self._weights = Weights(tensors)
        self._learner = backend_of(self.process_group).learner(self._weights.flat, self._config)
        self._learner.seek(max(0, self._step - self._warmup_steps))
        return tensors

    def _read(self, params: Parameters) -> list[torch.Tensor]:
        tensors = self._begin(params) if self._learner is None else tensors_of(params)
        self._weights.read(tensors)
        return tensors
