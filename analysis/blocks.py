"""Block-wise iteration over long tables, to bound the size of intermediate arrays."""

from collections.abc import Iterator

BLOCK_ROWS = 1024


def iter_blocks(row_count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, row_count, BLOCK_ROWS))
