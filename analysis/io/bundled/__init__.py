"""Demo pieces: Bach's pitches and rhythms in kern, without editorial markings."""

from pathlib import Path


def list_demo_files() -> list[Path]:
    """Return the paths of Suite 1's Prelude, Sarabande and two Menuets (as one piece)."""
    return sorted(Path(__file__).parent.glob("*.krn"))
