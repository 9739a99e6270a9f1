"""The `plait` command: becomes the program that lies inside this package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program and its ranks would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / "plait"
    os.execv(program, [str(program), *sys.argv[1:]])
