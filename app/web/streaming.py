"""Streaming a file while it is being generated, so that a recording starts playing at once."""

import logging
import re
import threading
from collections.abc import Iterator
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from analysis.errors import UserError
from app.web import files

RANGE_HEADER_PATTERN = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")

log = logging.getLogger(__name__)


class StreamingFile:
    def __init__(self, source: Iterator[Any]) -> None:
        """`source` yields the file size and then its bytes, which a background thread buffers."""
        self._size: int = next(source)
        self._content = bytearray()
        self._is_finished = False
        self._data_available = threading.Condition()
        threading.Thread(target=self._buffer_source, args=[source], daemon=True).start()

    def __len__(self) -> int:
        return self._size

    def build_response(self, stem: str, suffix: str, range_header: str | None) -> Response:
        """Return the bytes in `range_header`, or the whole file for none or several ranges."""
        byte_range, headers = range(self._size), {"Accept-Ranges": "bytes"}
        match = RANGE_HEADER_PATTERN.fullmatch(range_header or "")
        first, last = match.groups() if match else ("", "")
        if first:
            byte_range = byte_range[int(first) : int(last) + 1 if last else None]
        elif last:
            byte_range = byte_range[max(self._size - int(last), 0) :]
        if not byte_range:
            error_headers = {"Content-Range": f"bytes */{self._size}"}
            raise HTTPException(416, f"the file has {self._size:,} bytes", error_headers)
        blocks = self.read_blocks(byte_range)
        response = files.build_streaming_response(stem, suffix, blocks, len(byte_range))
        if first or last:
            response.status_code = 206
            headers["Content-Range"] = f"bytes {byte_range[0]}-{byte_range[-1]}/{self._size}"
        response.headers.update(headers)
        return response

    def read_blocks(self, byte_range: range) -> Iterator[bytes]:
        """Yield `byte_range` in blocks. If the source fails, the client gets a short body."""
        start = byte_range.start
        while start < byte_range.stop:
            with self._data_available:
                while len(self._content) <= start and not self._is_finished:
                    self._data_available.wait()
                stop = min(start + files.BLOCK_BYTES, byte_range.stop)
                block = bytes(self._content[start:stop])
            if not block:
                return
            start += len(block)
            yield block

    def _buffer_source(self, source: Iterator[bytes]) -> None:
        try:
            for block in source:
                with self._data_available:
                    self._content += block
                    self._data_available.notify_all()
        except UserError as error:
            log.warning("A recording was truncated: %s", error)
        finally:
            with self._data_available:
                self._is_finished = True
                self._data_available.notify_all()
