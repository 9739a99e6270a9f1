"""Runs the plait program under test, whose path CTest puts in TEST_PROGRAM."""

from __future__ import annotations

import os
import subprocess
from typing import Any

PLAIT = os.environ["TEST_PROGRAM"]
# No test waits this long unless it is failing.
PATIENCE_S = 60


def environment(**extra: str) -> dict[str, str]:
    """This process's variables, without the user's own settings for plait."""
    return {k: v for k, v in os.environ.items() if not k.startswith("PLAIT_")} | extra


def plait(*arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
    """Carriage returns in the output are kept."""
    options = {"input": b"", "env": environment(), **options}
    done = subprocess.run([PLAIT, *arguments], capture_output=True, timeout=PATIENCE_S, **options)
    return subprocess.CompletedProcess(
        done.args, done.returncode, done.stdout.decode(), done.stderr.decode()
    )
