import re

import pytest

from analysis.parameters.builtins import load_default_predictor
from benchmarks.harmony import format_agreement, load_test_chorales, load_violin_and_flute
from tests.support.data import REPOSITORY, require_test_data


@pytest.mark.parametrize(
    ("name", "load_pieces"),
    [("Violin and flute solos", load_violin_and_flute), ("Chorales", load_test_chorales)],
)
def test_the_docs_give_the_agreement_with_the_experts(name, load_pieces):
    require_test_data("chorale-analyses")
    page = (REPOSITORY / "docs/methods/harmony.md").read_text()
    documented = re.search(rf"^\| {name} \| \d+ \| (.*?) \|", page, re.MULTILINE)[1]
    assert documented == format_agreement(list(load_pieces()), load_default_predictor())
