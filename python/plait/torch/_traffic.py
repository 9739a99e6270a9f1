"""What plait has for a group, and torch.distributed has no call for."""

from __future__ import annotations

from typing import Any, Literal

import torch.distributed as dist

# In the order of plait_class.
_CLASSES = ("default", "latency", "bulk")


def _backend_of(group: dist.ProcessGroup | None) -> Any:
    chosen: Any = dist.distributed_c10d._get_default_group() if group is None else group
    if not isinstance(chosen, dist.ProcessGroup):
        raise ValueError("this rank is not a member of the group")
    for device in chosen._device_types:
        backend = chosen._get_backend(device)
        backend = getattr(backend, "wrapped_pg", backend)
        if hasattr(backend, "set_class"):
            return backend
    raise ValueError(f"the group's backend is {dist.get_backend(chosen)}, not plait")


def set_traffic_class(
    traffic_class: Literal["default", "latency", "bulk"], group: dist.ProcessGroup | None = None
) -> None:
    """Sets the class of what this rank sends in the group's later calls.

    Latency traffic overtakes bulk traffic. By default all-to-all is latency, and the rest bulk.
    """
    if traffic_class not in _CLASSES:
        raise ValueError(f"{traffic_class!r} is not one of {', '.join(_CLASSES)}")
    _backend_of(group).set_class(_CLASSES.index(traffic_class))


def statistic(name: str, group: dist.ProcessGroup | None = None) -> int:
    """One of this rank's figures for the group's whole job, such as "reorder_high_water_bytes"."""
    return int(_backend_of(group).statistic(name))
