"""Child processes and their scheduling, for jobs and for rendering. None outlives its parent."""

import atexit
import gc
import logging
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection as Pipe
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any
lazy import ctypes

lazy import psutil

from store.database import Database
from worker.runtime.logs import configure_logging
from worker.runtime.signals import STOP_SIGNALS, block_stop_signals

PR_SET_PDEATHSIG = 1


class Child(ABC):
    """A process or thread that receives work and sends replies over `pipe`."""

    pipe: Pipe
    is_busy = False  # set by `Scheduler.acquire_child`; the caller clears it after the last reply

    def send_message(self, message: object) -> None:
        with suppress(OSError):  # the caller detects a crash as EOF on the pipe
            self.pipe.send(message)

    @abstractmethod
    def is_alive(self) -> bool: ...

    @abstractmethod
    def kill(self) -> str:
        """Stop the child if it is running, and return its exit reason."""


class Scheduler[C: Child]:
    """Hands out up to `size` children, which `start_child` starts on demand. Not thread-safe."""

    def __init__(self, size: int, start_child: Callable[[], C]) -> None:
        self.size, self._start_child = size, start_child
        self.children: list[C] = []

    @property
    def busy_children(self) -> list[C]:
        return [child for child in self.children if child.is_busy]

    @property
    def free_slot_count(self) -> int:
        return self.size - len(self.busy_children)

    def prestart_children(self, count: int) -> None:
        """Replace idle children that have died, and start more until there are `count`."""
        for child in list(self.children):
            if not child.is_busy and not child.is_alive():
                self.remove_child(child)
        while len(self.children) < min(count, self.size):
            self.children.append(self._start_child())

    def acquire_child(self) -> C:
        """Mark the oldest idle child, whose caches are warm, as busy. Requires a free slot."""
        self.prestart_children(len(self.busy_children) + 1)
        child = next(child for child in self.children if not child.is_busy)
        child.is_busy = True
        return child

    def wait_for_replies(
        self, timeout_seconds: float | None = None, wakeup: Pipe | None = None
    ) -> list[C]:
        """Return the busy children that have replied or died. A readable `wakeup` ends the wait."""
        pipes = [child.pipe for child in self.busy_children] + ([wakeup] if wakeup else [])
        readable = wait(pipes, timeout_seconds)
        return [child for child in self.children if child.pipe in readable]

    def remove_child(self, child: C) -> str:
        """Kill `child`, free its slot and return its exit reason."""
        self.children.remove(child)
        return child.kill()

    def close(self) -> None:
        for child in list(self.children):
            self.remove_child(child)


class ChildProcess(Child):
    """A process that runs `main(pipe)`. It ignores SIGINT and SIGTERM, which its parent handles."""

    def __init__(
        self,
        main: Callable[[Pipe], None],
        *,
        fork_from: Database | None = None,
        preload: Sequence[str] = (),
    ) -> None:
        """With `fork_from` (the caller's database), the calling thread must outlive the child."""
        # Forking avoids re-importing modules, and is safe only on Linux with a single thread.
        use_fork = bool(fork_from) and sys.platform == "linux" and threading.active_count() == 1
        if use_fork and fork_from:
            # An inherited open connection would break SQLite's locking in the child.
            fork_from.engine.dispose()
        context: Any = multiprocessing.get_context("fork" if use_fork else "spawn")
        self.pipe, child_end = multiprocessing.Pipe()
        self._temp_directory = Path(tempfile.gettempdir(), f"hidden-voices-{os.urandom(8).hex()}")
        level = logging.getLogger("worker").level
        args = (main, child_end, self._temp_directory, preload, level, bool(fork_from))
        self.process = context.Process(target=_run_child, args=args, daemon=True)
        with child_end, block_stop_signals(spawning=not use_fork):
            self.process.start()
            atexit.register(self.kill)

    def is_alive(self) -> bool:
        return bool(self.process.is_alive())

    def is_suspended(self) -> bool:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED
        return False

    def kill(self) -> str:
        atexit.unregister(self.kill)
        self.process.kill()
        self.process.join()
        shutil.rmtree(self._temp_directory, ignore_errors=True)
        exit_code = self.process.exitcode or 0
        if exit_code >= 0:
            return f"its process exited with status {exit_code}"
        if sys.platform != "win32" and exit_code == -signal.SIGKILL:
            return "its process was killed, perhaps for lack of memory"
        return f"its process crashed: {signal.strsignal(-exit_code)}"


def _run_child(
    main: Callable[[Pipe], None],
    pipe: Pipe,
    temp_directory: Path,
    preload: Sequence[str],
    log_level: int,
    dies_with_thread: bool,
) -> None:
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    if dies_with_thread and sys.platform == "linux":
        # Unlike the watcher thread below, this does not need the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(OSError):  # the parent removes this directory, as a killed child cannot
        temp_directory.mkdir(mode=0o700)
        tempfile.tempdir = str(temp_directory)
    configure_logging(log_level)
    for module in preload:
        import_module(module)
    gc.freeze()
    with suppress(EOFError, OSError):
        main(pipe)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)
