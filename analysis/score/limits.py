"""Size limits for scores. Each is far above real music and cheap to check."""

from math import ceil

from analysis.errors import LimitExceededError

MAX_FILE_BYTES = 50_000_000  # also applies to the score inside an archive
MAX_XML_NODES = 3_000_000  # tags and attributes, which determine the tree's memory use
MAX_NOTES = 200_000  # written notes and rests
MAX_CONVERTED_NOTES = 40_000  # in kern, MEI, ABC and MIDI, which are converted first
MAX_CONVERTED_BYTES = 1_000_000  # of kern, ABC and MIDI
MAX_NOTE_LENGTH_WHOLES = 64  # length of one kern or ABC note, in whole notes
MAX_BARS = 20_000
MAX_QUARTERS = 100_000
MAX_BEATS = 25_000  # in one movement of a solo; the analysis's memory use grows with it
MAX_PARTS = 200
MAX_POLYPHONY = 100  # simultaneous notes
MAX_SLICE_CELLS = 2_000_000  # onset count times maximum polyphony: the size of `Slices.members`
MAX_REPORTED_COUNT = 10**12  # bounds the length of an error message


def check_limit(count: float, limit: int, unit: str) -> None:
    """Raise `LimitExceededError` if `count`, which may be a running total, exceeds `limit`."""
    if count > limit:
        actual = ceil(min(count, MAX_REPORTED_COUNT))
        raise LimitExceededError(
            f"too large: the limit is {limit:,} {unit}; got {actual:,} or more"
        )


def validate_metre(beats: int, unit: int) -> tuple[int, int]:
    if not (0 < beats <= 256 and 0 < unit <= 256):
        raise ValueError(f"an impossible time signature, {beats}/{unit}; the range is 1 to 256")
    return beats, unit
