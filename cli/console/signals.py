"""Stopping on a signal: tidily if the run can, and promptly whatever it is doing."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import NoReturn

STOPS = (signal.SIGINT, signal.SIGTERM)
SECONDS_TO_TIDY = 1.0
SHOW_CURSOR = b"\x1b[?25h"

received: list[int] = []


def listen() -> None:
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    for number in STOPS:
        signal.signal(number, _unwind)
    # A signal to a child that the user's code forks must not reach our pipe.
    os.register_at_fork(after_in_child=_stop_listening)
    threading.Thread(target=_watch, args=[reading], daemon=True).start()


def leave(code: int) -> NoReturn:
    """Exit at once: no worker finishes its task, and no time goes to unloading libraries."""
    if "multiprocessing" in sys.modules:  # the user's code may have a pool of its own
        for child in sys.modules["multiprocessing"].active_children():
            child.kill()
    os._exit(code)


def _unwind(number: int, frame: FrameType | None) -> None:
    received.append(number)
    if len(received) == 1:  # a second signal must not cut the tidying short
        raise SystemExit(128 + number)


def _watch(signals: int) -> None:
    """Python runs a handler only between native calls, and one call can take minutes."""
    while (number := os.read(signals, 1)[0]) not in STOPS:
        pass
    # A wait for stdin ends only if a signal lands in it, and Polars has it resume after SIGINT.
    signal.siginterrupt(number, True)
    deadline = time.monotonic() + SECONDS_TO_TIDY
    while time.monotonic() < deadline:
        signal.pthread_kill(threading.main_thread().ident or 0, number)
        time.sleep(0.05)
    if os.isatty(2):  # a progress bar may have hidden it
        with suppress(OSError):
            os.write(2, SHOW_CURSOR)
    leave(128 + number)


def _stop_listening() -> None:
    signal.set_wakeup_fd(-1)
    for number in STOPS:
        signal.signal(number, signal.SIG_DFL)
