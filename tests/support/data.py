"""Reference data from outside the repository. Tests skip when it is missing."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
TEST_DATA_DIRECTORY = Path(
    os.environ.get("HIDDEN_VOICES_TEST_DATA", REPOSITORY.parent / "shared" / "data")
)
NO_DATA_MESSAGE = "there is no reference data; set HIDDEN_VOICES_TEST_DATA"


def require_test_data(relative_path):
    """Return a path in the reference data, or skip. Call it inside a test or fixture."""
    path = TEST_DATA_DIRECTORY / relative_path
    if not any(TEST_DATA_DIRECTORY.glob("*")):
        pytest.skip(NO_DATA_MESSAGE)
    if not path.exists():
        pytest.skip(f"the reference data has no {relative_path}")
    return path
