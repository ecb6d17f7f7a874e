import csv

import pytest

from tests.support.data import REPOSITORY, require_test_data

NOTICE = (REPOSITORY / "NOTICE.md").read_text(encoding="utf-8")


def test_every_shipped_model_is_in_the_notice():
    models = (REPOSITORY / "analysis/parameters/builtin/components").iterdir()
    assert [model.stem for model in models if f"`{model.stem}`" not in NOTICE] == []


@pytest.mark.parametrize("corpus", ["melody-and-bass", "more-melody-and-bass"])
def test_every_typesetter_is_credited_under_the_licence_they_chose(corpus):
    rows = require_test_data(f"{corpus}/LICENCES.tsv").read_text(encoding="utf-8").splitlines()
    for row in csv.DictReader(rows, delimiter="\t"):
        licence = row["licence"].replace("Creative Commons Attribution", "CC BY")
        licence = licence.replace("-ShareAlike", "-SA").replace("Domain", "domain")
        (line,) = (line for line in NOTICE.splitlines() if line.lstrip("| [").startswith(licence))
        assert row["typesetter"] in line
