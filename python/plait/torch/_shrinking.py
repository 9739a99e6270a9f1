"""Mends the last steps of torch's shrink_group, for plait's groups alone.

From 2.11 to 2.16 those steps connect to the store anew, although it may have died with rank 0. They
give the group to the CPU only, under Gloo's name. And they take a group's ranks for global ranks,
which is wrong for most subgroups and for a default group that has been shrunk. A backend has no say
in any of that, so two private functions are wrapped. Where torch lacks them, nothing is changed.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch._C._distributed_c10d import PrefixStore

from plait.torch import _binding, _groups

_c10d: Any = dist.distributed_c10d


def _is_ours(backend: object) -> bool:
    return isinstance(backend, _binding.load().Backend)


def _create(
    torchs: Callable[..., Any], backend: Any, ranks: list[int], facts: Any, is_default: bool
) -> Any:
    if not _is_ours(backend):
        return torchs(backend, ranks, facts, is_default)
    if is_default:
        # torch numbers later groups from 0 again, and they must not find their forerunners' keys.
        facts["store"] = PrefixStore(f"shrunk-to-{backend.size()}/", facts["store"])
    name = facts["new_group_name"]
    pairs = (each.partition(":") for each in facts["backend_config"].split(","))
    group = _groups.group_around(
        backend,
        PrefixStore(f"{name}/", facts["store"]),
        facts["bound_device_id"],
        [device for device, _, kind in pairs if kind == "plait"],
    )
    group._set_group_name(name)
    group._set_group_desc(
        "default:shrunken" if is_default else f"{facts['original_group_name']}:shrunk"
    )
    return group


def _finalize(
    torchs: Callable[..., Any], target: Any, excluded: set[int], backend: Any, *rest: object
) -> Any:
    if not _is_ours(backend):
        return torchs(target, excluded, backend, *rest)
    places = _c10d._world.pg_group_ranks[target["process_group"]]
    kept = [rank for rank in sorted(places, key=places.get) if places[rank] not in excluded]
    group = torchs(target, excluded, backend, *rest)
    if target["is_default_group"]:
        kept = list(range(len(kept)))
        _groups.found_anew(backend)
    _c10d._world.pg_group_ranks[group] = {rank: place for place, rank in enumerate(kept)}
    return group


@functools.cache
def mend() -> None:
    steps: dict[str, Callable[..., Any]] = {
        "_create_shrunk_process_group": _create,
        "_finalize_shrunk_group": _finalize,
    }
    if all(hasattr(_c10d, name) for name in steps):
        for name, step in steps.items():
            setattr(_c10d, name, functools.partial(step, getattr(_c10d, name)))
