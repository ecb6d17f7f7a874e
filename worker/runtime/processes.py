"""Function calls in child processes: a pool for a server's threads, and a parallel map."""

import threading
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial
from multiprocessing.connection import Connection as Pipe
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, Concatenate

from sqlalchemy.exc import OperationalError

from analysis.errors import LimitExceededError, UserError
from store.database import Database
from worker.runtime.scheduler import ChildProcess, Scheduler
from worker.runtime.signals import exit_on_sigterm
from worker.settings import count_usable_cores

# With fewer items, process start-up costs more than parallelism saves.
MIN_QUICK_ITEMS_FOR_PROCESSES = 16
# Bounds the results that wait for an earlier one, as an audio file takes megabytes.
MAX_RESULTS_PER_PROCESS = 3
# A sentinel sent before raw bytes, to avoid the copy that pickling them would make.
RAW_BYTES_SENTINEL = ...


class ProcessPool:
    """Runs functions in child processes. A calling thread blocks while all processes are busy."""

    def __init__(self, size: int, *, timeout_seconds: float, preload: Sequence[str] = ()) -> None:
        self.timeout_seconds, self._preload = timeout_seconds, preload
        self._scheduler = Scheduler(size, self._start_child)
        self._scheduler_lock = threading.RLock()  # the garbage collector may close a `stream`
        self._free_slots = threading.Semaphore(size)
        self._is_closed = False

    def prestart_processes(self, count: int = 1) -> None:
        with self._scheduler_lock:
            self._scheduler.prestart_children(count)

    def run[**P, T](
        self,
        function: Callable[Concatenate[Database, P], T],
        database: Database,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Return `function(database, *args, **kwargs)` from a child. It must be module-level."""
        with self._acquire_child() as child:
            child.send_message((function, database.url, args, kwargs))
            result: T = self._receive_with_timeout(child)
        return result

    def stream[**P, T](
        self,
        function: Callable[Concatenate[Database, P], Iterator[T]],
        database: Database,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Iterator[T]:
        """Like `run`, for a generator that never yields None. The timeout applies to each item."""
        with self._acquire_child() as child:
            child.send_message((function, database.url, args, kwargs))
            try:
                while (item := self._receive_with_timeout(child)) is not None:
                    yield item
            except GeneratorExit:
                child.kill()  # else the next caller would receive the remaining items
                raise

    def close(self) -> None:
        """Kill all child processes and reject waiting calls."""
        with self._scheduler_lock:
            self._is_closed = True
            self._scheduler.close()

    @contextmanager
    def _acquire_child(self) -> Iterator[ChildProcess]:
        with self._free_slots:
            with self._scheduler_lock:
                child = self._scheduler.acquire_child()
            try:
                yield child
            finally:
                with self._scheduler_lock:
                    child.is_busy = False

    def _receive_with_timeout(self, child: ChildProcess) -> Any:
        """Return the next result from `child`; kill it after `timeout_seconds`."""
        if not wait([child.pipe], self.timeout_seconds):
            child.kill()
            raise LimitExceededError(f"rendering timed out after {self.timeout_seconds:g} s")
        if isinstance(result := _receive_result(child), UserError):
            raise result
        return result

    def _start_child(self) -> ChildProcess:
        if self._is_closed:
            raise UserError("the server is stopping")
        return ChildProcess(_serve_calls, preload=self._preload)


def map_in_processes[Item, T](
    database: Database,
    function: Callable[[Database, Item], T],
    items: Sequence[Item],
    *,
    slow: bool,
) -> Iterator[T | UserError]:
    """Yield `function(database, item)`, or the `UserError` it raised, for each item in order.

    `slow` work always runs in child processes, so that a crash of the engraver fails only its item.
    """
    if not slow and len(items) < MIN_QUICK_ITEMS_FOR_PROCESSES:
        for item in items:
            try:
                yield function(database, item)
            except UserError as error:
                yield error
        return
    # Typst starts native threads that Python does not count. A forked child would deadlock.
    is_single_threaded = len(list(Path("/proc/self/task").glob("*"))) <= 1
    fork_from = database if is_single_threaded else None
    start_child = partial(ChildProcess, _serve_calls, fork_from=fork_from)
    scheduler, next_index = Scheduler(count_usable_cores(), start_child), 0
    item_indices: dict[ChildProcess, int] = {}
    results: dict[int, T | UserError] = {}
    with closing(scheduler), exit_on_sigterm():
        for output_index in range(len(items)):
            stop_index = min(len(items), output_index + MAX_RESULTS_PER_PROCESS * scheduler.size)
            while output_index not in results:
                while scheduler.free_slot_count and next_index < stop_index:
                    child = scheduler.acquire_child()
                    child.send_message((function, database.url, [items[next_index]], {}))
                    item_indices[child] = next_index
                    next_index += 1
                for child in scheduler.wait_for_replies():
                    results[item_indices.pop(child)] = _receive_result(child)
                    child.is_busy = False
            yield results.pop(output_index)


def _receive_result(child: ChildProcess) -> Any:
    """Return the function's result or its `UserError`. Raise any other error."""
    try:
        result = child.pipe.recv()
        if result is RAW_BYTES_SENTINEL:
            result = child.pipe.recv_bytes()
    except EOFError, OSError:
        return UserError(f"rendering stopped: {child.kill()}")
    if isinstance(result, OperationalError | OSError | RuntimeError):
        raise result
    return result


def _serve_calls(pipe: Pipe) -> None:
    get_database = cache(Database)
    while True:
        function, url, args, kwargs = pipe.recv()
        try:
            result = function(get_database(url), *args, **kwargs)
            if isinstance(result, Generator):
                for item in result:
                    _send_result(pipe, item)
                result = None
        except (UserError, OperationalError, OSError) as error:
            result = error
        except Exception:
            result = RuntimeError(traceback.format_exc())
        _send_result(pipe, result)
        del result


def _send_result(pipe: Pipe, result: object) -> None:
    if isinstance(result, bytes):
        pipe.send(RAW_BYTES_SENTINEL)
        pipe.send_bytes(result)
    else:
        pipe.send(result)
