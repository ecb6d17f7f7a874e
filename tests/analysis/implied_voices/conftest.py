import pytest

from analysis.io.bundled import list_demo_files
from analysis.io.load import load_score
from tests.support.engines import estimate_default_harmony, estimate_default_voices


@pytest.fixture(scope="package")
def bundled_pieces():
    """(solo, harmonies, implied voices) for each bundled piece."""
    pieces = []
    for solo in map(load_score, list_demo_files()):
        harmonies = estimate_default_harmony(solo).harmonies
        pieces.append((solo, harmonies, estimate_default_voices(solo, harmonies)))
    return pieces
