"""Process pools for engraving and audio rendering.

With separate processes the server stays responsive, its memory does not grow with the number of
clients, and a score that crashes or hangs a library affects only one process.
"""

import threading
from collections.abc import Hashable
from weakref import WeakValueDictionary

from worker.runtime.processes import ProcessPool

PRELOADED_MODULES = (
    "app.services.sheets",
    "analysis.rendering.engraving.svg",
    "analysis.rendering.audio.recording",
)
# The limit per piece and kind of work. Each pool has one extra process for other pieces.
MAX_PROCESSES_PER_PIECE = 2
# Sheets and player audio have a separate pool, so they do not queue behind long downloads.
INTERACTIVE_POOL = ProcessPool(
    2 * MAX_PROCESSES_PER_PIECE + 1, timeout_seconds=120, preload=PRELOADED_MODULES
)
DOWNLOAD_POOL = ProcessPool(
    MAX_PROCESSES_PER_PIECE + 1, timeout_seconds=600, preload=["app.services.sheets"]
)

_piece_semaphores: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()
_semaphores_lock = threading.Lock()


def get_piece_semaphore(piece_id: int, kind: Hashable) -> threading.Semaphore:
    """Return the semaphore to hold while a process does work of `kind` on `piece_id`."""
    with _semaphores_lock:
        return _piece_semaphores.setdefault(
            (piece_id, kind), threading.Semaphore(MAX_PROCESSES_PER_PIECE)
        )
