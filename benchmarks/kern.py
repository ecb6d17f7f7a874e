"""Time reading kern into the note table, against music21 and at ten times the size.

python -m benchmarks.kern
"""

from collections.abc import Callable

from music21 import converter, corpus

from analysis.io.bundled import list_demo_files
from analysis.io.load import convert_to_documents, parse_document
from analysis.io.musicxml.reader import read_score
from benchmarks.harness import measure_cpu_seconds, print_table_header, print_table_row

WORKS = ("bach/bwv366.krn", "beethoven/opus18no1/movement3.krn")


def time_reader(reader: Callable[[str], object], text: str) -> float:
    """Return the minimum CPU time of three calls of `reader(text)`."""
    return min(measure_cpu_seconds(reader, text) for _ in range(3))


def read_with_hidden_voices(text: str) -> object:
    return read_score(parse_document(convert_to_documents(text.encode(), "piece.krn")[0]))


def read_with_music21(text: str) -> object:
    return converter.parseData(text, format="humdrum")


def repeat_bars_tenfold(text: str) -> str:
    lines = text.splitlines()
    bar_rows = [row for row, line in enumerate(lines) if line.startswith("=")]
    first, last = bar_rows[0], bar_rows[-1]
    return "\n".join(lines[:first] + lines[first:last] * 10 + lines[last:])


def main() -> None:
    print_table_header(["File", "kB", "Time, s", "music21, s", "Ratio", "Time at 10×, s"])
    for path in (list_demo_files()[0], *map(corpus.getWork, WORKS)):
        text = path.read_text("utf-8")
        seconds = time_reader(read_with_hidden_voices, text)
        baseline = time_reader(read_with_music21, text)
        tenfold = time_reader(read_with_hidden_voices, repeat_bars_tenfold(text))
        cells = f"{seconds:.3f}", f"{baseline:.3f}", f"{baseline / seconds:.1f}", f"{tenfold:.3f}"
        print_table_row([path.name, round(len(text) / 1000), *cells])


if __name__ == "__main__":
    main()
