"""Split an ABC file (standard 2.1) into tunes and read each one."""

import re
from collections.abc import Iterator

from analysis.errors import ScoreParseError, UserError
from analysis.io.abc.tune import TuneReader
from analysis.io.draft import Draft
from analysis.io.musicxml import signs
from analysis.score.limits import MAX_CONVERTED_BYTES, check_limit

MAX_TUNES = 5_000
EMBEDDED_BLOCK_PATTERN = re.compile(r"(?ms)^%%begin(text|ps|svg)\b.*?(^%%end\1|\Z)")


def read_abc(text: str) -> Iterator[Draft | UserError]:
    """Yield a draft for each tune in `text`, or the error that prevents reading it."""
    if not re.search(r"(?m)^\s*K:", text):
        raise ScoreParseError("not readable as ABC: no tune has a K: line")
    text = EMBEDDED_BLOCK_PATTERN.sub(lambda block: "%\n" * block[0].count("\n") + "%", text)
    lines = list(enumerate(map(str.strip, text.split("\n")), start=1))
    starts = _find_tune_starts(lines)
    check_limit(len(starts), MAX_TUNES, "tunes in an ABC file")
    header = [(n, line) for n, line in lines[: starts[0]] if re.match("[CILMUm]:|%", line)]
    check_limit(len(header) * len(starts), MAX_CONVERTED_BYTES, "header lines for all ABC tunes")
    for number, (start, stop) in enumerate(zip(starts, [*starts[1:], None], strict=True), start=1):
        reader = TuneReader()
        try:
            yield reader.read(header + lines[start:stop])
        except (ValueError, UserError) as error:
            title = signs.sanitize_text(reader.draft.headings.get("title", ""))[:60]
            tune_label = f"tune {number}{title and f' ({title})'}, " * (len(starts) > 1)
            message = f"not readable as ABC in {tune_label}{reader.location}: {error}"
            yield (
                error
                if isinstance(error, UserError) and not tune_label
                else ScoreParseError(message)
            )


def _find_tune_starts(lines: list[tuple[int, str]]) -> list[int]:
    """Return the line index of each tune: its X: line, else fields after a blank line."""
    starts, block_start, has_key = [], 0, True
    for index, (_, line) in enumerate(lines):
        if not line:
            block_start = index + 1
        elif line.startswith("X:"):
            starts.append(index)
            has_key = False
        elif line.startswith("K:"):
            block = lines[max(block_start, index - 50) : index]
            has_title = any(text.startswith("T:") for _, text in block)
            if not starts or (has_key and has_title and block_start > starts[-1]):
                starts.append(block_start)
            has_key = True
    # A K: line with no music after it belongs to the file header.
    if starts[1:] and not any("|" in line or line[:2] == "X:" for _, line in lines[: starts[1]]):
        return starts[1:]
    return starts
