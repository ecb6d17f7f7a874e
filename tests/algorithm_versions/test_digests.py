"""No derived result changes unless its algorithm version changes too."""

from tests.algorithm_versions.outputs import (
    compute_digests,
    find_unversioned_changes,
    read_recorded_digests,
)


def test_every_result_matches_its_recorded_digest():
    current = compute_digests()
    assert find_unversioned_changes(read_recorded_digests(), current) == [], (
        "increment its algorithm version, or the built-in's number"
    )
    assert current == read_recorded_digests(), (
        "record the new version: python -m tests.algorithm_versions"
    )


def test_only_a_change_under_the_same_algorithm_version_is_reported():
    recorded = {name: {"by": {"engine": 1}, "gives": "a"} for name in ("same", "raised", "silent")}
    current = recorded | {
        "raised": {"by": {"engine": 2}, "gives": "b"},
        "silent": {"by": {"engine": 1}, "gives": "b"},
    }
    assert find_unversioned_changes(recorded, current) == ["silent"]
