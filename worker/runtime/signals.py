"""Handling of SIGINT and SIGTERM, which stop a supervisor and are ignored by its children."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module

from store.database import Database

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
FORCE_EXIT_AFTER_SECONDS = 2


@contextmanager
def collect_stop_signals(database: Database) -> Iterator[list[int]]:
    """Collect signal numbers in a list, as an exception could interrupt a transaction.

    A signal more than `FORCE_EXIT_AFTER_SECONDS` after the first exits immediately, in case
    shutdown hangs. The delay allows for shells and wrappers that send two signals together.
    """
    received: list[int] = []
    first_signal_at = 0.0

    def handle_signal(signal_number: int, _frame: object) -> None:
        nonlocal first_signal_at
        first_signal_at = first_signal_at or time.monotonic()
        if time.monotonic() > first_signal_at + FORCE_EXIT_AFTER_SECONDS:
            os._exit(128 + signal_number)
        received.append(signal_number)
        database.lock_waiter.shorten_timeout()

    with _install_handler(STOP_SIGNALS, handle_signal):
        yield received


def exit_on_sigterm() -> AbstractContextManager[None]:
    """Raise `SystemExit` on SIGTERM, so that cleanup removes child processes and partial files."""
    return _install_handler([signal.SIGTERM], lambda number, _frame: sys.exit(128 + number))


@contextmanager
def _install_handler(
    signals: Sequence[int], handler: Callable[[int, object], None]
) -> Iterator[None]:
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in signals if is_main_thread}
    try:
        yield
    finally:
        for number, previous_handler in previous.items():
            signal.signal(number, previous_handler)


@contextmanager
def block_stop_signals(*, spawning: bool) -> Iterator[None]:
    """Block the stop signals. A child inherits the mask, which protects it during start-up."""
    if sys.platform == "win32":
        yield
        return
    if spawning:
        # Start the resource tracker now, as starting it clears the mask.
        import_module("multiprocessing.resource_tracker").ensure_running()
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
