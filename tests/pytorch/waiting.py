"""What ranks wait for without plait."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest


def await_condition(holds):
    while not holds():
        time.sleep(0.005)


def meet(folder, name, rank, ranks):
    """A barrier without plait. A death or an abort would fail one of plait's on slower ranks."""
    Path(folder, f"{name}.{rank}").touch()
    await_condition(lambda: all(Path(folder, f"{name}.{each}").exists() for each in ranks))


def thread_fields(thread_id):
    """Those of its stat in /proc, from the state on."""
    return Path(f"/proc/self/task/{thread_id}/stat").read_text().rpartition(")")[2].split()


def _place_of_sleep(thread):
    frame = sys._current_frames()[thread.ident]
    return thread_fields(thread.native_id)[0] == "S" and (frame.f_code, frame.f_lasti)


def press_ctrl_c_during(wait):
    """Presses once the wait sleeps in one place. Returns the seconds from then until it raised."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main, pressed = threading.current_thread(), []

    def press():
        before = None
        while not (place := _place_of_sleep(main)) or place != before:
            before = place
            time.sleep(0.1)
        pressed.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=press, daemon=True).start()
        wait()
    return time.monotonic() - pressed[0]
