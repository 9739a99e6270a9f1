"""Finds out which ranks have failed, which torch's shrink_group has to be told."""

from __future__ import annotations

import torch.distributed as dist

from plait.torch._groups import backend_of, find_backend


class NoQuorumError(dist.DistBackendError):
    """Too few ranks can be reached for this side of a partition to go on."""


class EvictedError(dist.DistBackendError):
    """The other ranks have gone on without this one."""


def failed_ranks(group: dist.ProcessGroup | None = None) -> list[int]:
    """The group's ranks that have died, frozen or been cut off, for `shrink_group`.

    All members that still can call it, as a rule after an error, and all get the same list. It ends
    the group's calls in flight; for the default group, those of plait's other groups too. If the
    list is empty, the group works again. A rank that gets NoQuorumError or EvictedError must exit.
    """
    backend = backend_of(group)
    if group is None or group is dist.group.WORLD:
        # A rank that waits in one of them for this rank would never come.
        for other in map(find_backend, list(dist.distributed_c10d._world.pg_map)):
            if other is not None and other.is_open:
                other.fail()
    return list(backend.failed_ranks())
