"""A size-bounded in-memory cache of rendering results.

Entries are never invalidated. A key contains the function, its arguments and the piece's state,
which is read on every request, so a change by any process produces a different key.
"""

import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sized
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from app.services.queries import load_piece_state
from app.web.pools import INTERACTIVE_POOL, get_piece_semaphore
from app.web.streaming import StreamingFile
from store.database import Database
from worker.runtime.processes import ProcessPool

ENTRY_OVERHEAD_BYTES = 4000  # an overestimate, which bounds the number of small entries


class LruCache:
    """A thread-safe LRU cache bounded in bytes. The newest entry is kept, whatever its size."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._futures: dict[Hashable, Future[Any]] = {}
        self._sizes: OrderedDict[Hashable, int] = OrderedDict()  # completed entries only
        self._lock = threading.RLock()

    def get_or_compute[Value: Sized](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value of `key`. Concurrent callers share one call; errors are not cached."""
        new_future: Future[Value] = Future()
        with self._lock:
            future: Future[Value] = self._futures.setdefault(key, new_future)
            if key in self._sizes:
                self._sizes.move_to_end(key)
        if future is new_future:
            try:
                new_future.set_result(compute())
                self._record_size(key, len(new_future.result()) + ENTRY_OVERHEAD_BYTES)
            except Exception as error:
                self.evict(key)
                new_future.set_exception(error)
        return future.result()

    def evict(self, key: Hashable) -> None:
        with self._lock:
            self._futures.pop(key, None)
            self._sizes.pop(key, None)

    def _record_size(self, key: Hashable, size: int) -> None:
        with self._lock:
            if key in self._futures:  # otherwise it was evicted during computation
                self._sizes[key] = size
            while len(self._sizes) > 1 and sum(self._sizes.values()) > self._max_bytes:
                self.evict(next(iter(self._sizes)))


# Separate caches, so that a few recordings do not evict hundreds of sheets.
RESULT_CACHE, RECORDING_CACHE = LruCache(48 * 2**20), LruCache(96 * 2**20)


@dataclass(frozen=True)
class PieceCache:
    """Runs and caches functions that depend only on hashable arguments and on one piece."""

    database: Database
    piece_id: int
    pool: ProcessPool = INTERACTIVE_POOL

    def run[*Arguments, T](
        self, function: Callable[[Database, *Arguments], T], *arguments: *Arguments
    ) -> T:
        """Return `function(database, *arguments)`, computed in `pool` unless it is cached."""
        key = self._build_key(function, arguments)

        def compute_pickle() -> bytes:
            with get_piece_semaphore(self.piece_id, self.pool):
                result = self.pool.run(function, self.database, *arguments)
            if self._build_key(function, arguments) != key:  # the piece changed during the call
                RESULT_CACHE.evict(key)
            # Pickling gives the entry a known size and each caller a separate copy.
            return pickle.dumps(result)

        value: T = pickle.loads(RESULT_CACHE.get_or_compute(key, compute_pickle))
        return value

    def stream[*Arguments](
        self,
        function: Callable[[Database, *Arguments], Iterator[int | bytes]],
        *arguments: *Arguments,
    ) -> StreamingFile:
        """Like `run`, for a `function` that yields a file's size and then its bytes."""
        key = self._build_key(function, arguments)

        def generate_blocks() -> Iterator[int | bytes]:
            is_cacheable = False
            try:
                with get_piece_semaphore(self.piece_id, "stream"):
                    yield from self.pool.stream(function, self.database, *arguments)
                is_cacheable = self._build_key(function, arguments) == key
            finally:
                if not is_cacheable:
                    RECORDING_CACHE.evict(key)

        return RECORDING_CACHE.get_or_compute(key, lambda: StreamingFile(generate_blocks()))

    def _build_key(self, function: Hashable, arguments: Hashable) -> Hashable:
        state = load_piece_state(self.database, self.piece_id)
        return self.database.url, state, function, arguments
