"""Locate the Bach chorales in music21's corpus without importing music21, which takes 1 s."""

from importlib.util import find_spec
from pathlib import Path

KEYBOARD_PRELUDE_STEM = "bwv846"


def list_paper_chorale_files() -> list[Path]:
    """Return every file that music21 lists under Bach, in its order: the paper's corpus.

    Twenty are Roman-numeral analyses and three are kern duplicates of MusicXML chorales, so stems
    are not unique.
    """
    spec = find_spec("music21")
    assert spec is not None
    assert spec.origin is not None
    directory = Path(spec.origin).parent / "corpus" / "bach"
    suffixes = (".mxl", ".xml", ".krn", ".rntxt")
    return sorted(path for path in directory.rglob("*") if path.suffix in suffixes)


def list_chorale_files() -> list[Path]:
    """Return one MusicXML path per chorale, excluding the files that are not chorales."""
    return [
        path
        for path in list_paper_chorale_files()
        if path.suffix in (".mxl", ".xml") and path.stem != KEYBOARD_PRELUDE_STEM
    ]
