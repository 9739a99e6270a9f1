"""Makes the backend of each of torch's groups."""

from __future__ import annotations

import atexit
import functools
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from plait.torch import _binding


@dataclass(frozen=True)
class _Founder:
    """A group that began a job of plait's. Groups within it share its connections and thread."""

    backend: Any
    places: dict[int, int]  # from a rank in torch's default group to the rank in this one


_founders: list[_Founder] = []


@functools.cache
def _start() -> ModuleType:
    binding = _binding.load()
    atexit.register(binding.leave_all)
    return binding


def create_group(options: Any, backend_options: object) -> Any:
    """Only the group's members call this."""
    if backend_options is not None and not isinstance(backend_options, _start().Backend.Options):
        raise TypeError(f"plait takes no pg_options of type {type(backend_options).__name__}")
    is_default = not options.global_ranks_in_group
    ranks = options.global_ranks_in_group or range(options.group_size)
    _founders[:] = [each for each in _founders if each.backend.is_open and not is_default]
    for founder in _founders:
        if all(rank in founder.places for rank in ranks):
            places = [founder.places[rank] for rank in ranks]
            return founder.backend.subgroup(places, options.timeout)
    backend = _start().join(options.store, options.group_rank, options.group_size, options.timeout)
    _founders.append(_Founder(backend, {rank: place for place, rank in enumerate(ranks)}))
    return backend
