"""Parameter versions on both databases."""

import pytest
from sqlalchemy import text

from analysis.errors import UserError
from app.services import parameters
from app.services.connection import connect_database
from store.queries.parameters import find_version


def test_a_name_gains_versions_and_the_old_ones_stay(database):
    first = parameters.derive_version(database, "paper", "mine", {"lambda2": "0.5"})
    second = parameters.derive_version(database, "mine", "mine", {"gate": "intended"})
    with database.read() as connection:
        assert find_version(connection, "mine@1") == first
        assert find_version(connection, "mine") == second
        query = (
            "SELECT value FROM parameter_settings WHERE params = 'mine@2' AND setting = 'lambda2'"
        )
        assert connection.scalar(text(query)) == "0.5"
    assert parameters.describe_version(database, "mine")["lineage"] == ["mine@1", "paper@2"]
    assert parameters.diff_versions(database, ["mine@1", "mine@2"]) == [
        {"parameter": "gate", "mine@1": "printed", "mine@2": "intended"}
    ]


def test_a_name_may_be_in_any_script_and_is_unicode_normalized(database):
    assert parameters.derive_version(database, "paper", "Сюиты", {"order": 2}).label == "Сюиты@1"
    parameters.derive_version(database, "paper", "Bourre\u0301e", {"order": 2})
    assert parameters.derive_version(database, "Bourre\u0301e", "Bourrée", {"order": 4}).number == 2


def test_bad_derivations_are_rejected_and_store_nothing(database):
    before = parameters.list_versions(database)
    for base, name, changes, message in [
        ("paper", "mine", {"lambda2": "much"}, "lambda2"),
        ("paper", "mine", {"lambda2": "nan"}, "lambda2"),
        ("paper", "mine", {"lambda2": "-1"}, "from 0 to 1000"),
        ("paper", "mine", {"lamda2": "1"}, "no setting 'lamda2'; it has lambda1"),
        ("paper", "mine", {"lowest": "90"}, "must not be above"),
        ("paper", "paper", {"lambda2": "1"}, "built in"),
        ("paper", "a@b", {"lambda2": "1"}, "not a version name"),
        ("paper", "mine", {"lambda2": "0,5"}, "takes a number from 0 to 1000, not '0,5'"),
        ("paper", "mine", {"order": "2.5"}, "a whole number"),
        ("paper", "mine", {"gate": "open"}, "takes .*intended"),
        ("paper", "mine", {"lambda3": ".80"}, "has those settings already"),
        ("paper@7", "mine", {"lambda2": "1"}, "there are paper@2"),
    ]:
        with pytest.raises(UserError, match=message):
            parameters.derive_version(database, base, name, changes)
    assert parameters.list_versions(database) == before


def test_an_export_imports_elsewhere_with_the_same_content(database, tmp_path):
    derived = parameters.derive_version(database, "counterpoint", "mine", {"lambda2": "0.5"})
    exported = parameters.export_version(database, "mine")
    other_database = connect_database(f"sqlite:///{tmp_path}/elsewhere.db")
    imported = parameters.import_version(other_database, exported)
    assert (imported.label, imported.digest) == ("mine@1", derived.digest)
    assert parameters.import_version(other_database, exported) == imported
    assert parameters.export_version(other_database, "mine") == exported


def test_a_damaged_export_is_rejected(database):
    exported = parameters.export_version(database, "paper")
    with pytest.raises(UserError, match="not a file from `params export`"):
        parameters.import_version(database, exported[:-9])
    with pytest.raises(UserError, match="changed after export"):
        parameters.import_version(database, exported.replace(b"0.1855", b"0.2855"))
    with pytest.raises(UserError, match="over 64 MB"):
        parameters.import_version(database, exported.ljust(parameters.MAX_EXPORT_BYTES + 1))


def test_numbers_are_read_as_typed_and_the_same_change_is_stored_once(database):
    first = parameters.derive_version(database, "paper", "mine", {"lambda2": ".5", "order": "4."})
    assert (first.settings["lambda2"], first.settings["order"]) == (0.5, 4)
    assert (
        parameters.derive_version(database, "paper", "mine", {"lambda2": 0.5, "order": 4}) == first
    )
    assert parameters.derive_version(database, "mine", "mine", {"lambda2": "+5e-1"}) == first
