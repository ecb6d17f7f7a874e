import pytest

from analysis.errors import UserError
from analysis.score.parts import choose_part
from tests.support.tunes import build_tune


@pytest.mark.parametrize("selector", ["2", "P2", "line 2"])
def test_a_part_is_chosen_by_number_id_or_name(selector):
    assert choose_part(build_tune("G3", "D3"), selector) == 1


def test_the_only_pitched_part_needs_no_choice():
    assert choose_part(build_tune("r", "D3"), None) == 1


@pytest.mark.parametrize(
    ("selector", "cause"),
    [(None, "several parts"), ("0", "no part is"), ("2", "percussion or rests")],
)
def test_the_message_lists_the_parts(selector, cause):
    with pytest.raises(UserError, match=rf"{cause}.*--part.*1 \(Line 1\), 3 \(Line 3\)"):
        choose_part(build_tune("G3", "r", "D3"), selector)
