"""Makes the name "plait" known to torch.distributed.

Every `import torch` runs this, so it loads and compiles nothing until a group is made.
"""

from __future__ import annotations

import atexit
import contextlib
import sys
from typing import Any

DEVICES = ("cpu", "cuda")


def _create_group(options: Any, backend_options: object) -> Any:
    from plait.torch import _groups, _shrinking

    group = _groups.create_group(options, backend_options)
    _shrinking.mend()
    return group


@atexit.register
def _leave_all() -> None:
    """Registered this early, it runs after the program's own handlers, which may make calls."""
    binding = sys.modules.get("plait.torch._binding")
    if binding and binding.load.cache_info().currsize:
        binding.load().leave_all()


def register() -> None:
    import torch.distributed as dist

    if dist.is_available():
        dist.Backend.register_backend(
            "plait", _create_group, extended_api=True, devices=list(DEVICES)
        )


def register_quietly() -> None:
    """An exception here would break `import torch` for programs that have no use for plait."""
    with contextlib.suppress(Exception):
        register()
