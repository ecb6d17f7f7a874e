"""Limits that stop a small score from hanging or crashing Verovio."""

import pytest

from analysis.errors import UserError
from analysis.io.load import parse_document
from analysis.rendering.formats import render_inline_svg
from tests.analysis.io.snippets import make_barline, make_document, make_note

BAR = make_note("C4", 3, after="<type>half</type><dot/>")
MANY_ENDING_NUMBERS = ",".join(map(str, range(1, 100_000)))
OVERSIZED_STAFF = (
    "<attributes><staff-details><staff-lines>999999</staff-lines></staff-details></attributes>"
)


def render_first_bar(first_bar):
    return render_inline_svg(parse_document(make_document([first_bar, BAR, BAR, BAR])))


def test_the_count_of_a_repeat_does_not_reach_the_engraver():
    sign = '<repeat direction="backward" times="{}"/>'
    assert render_first_bar(BAR + make_barline(sign.format(100_000))) == render_first_bar(
        BAR + make_barline(sign.format(2))
    )


@pytest.mark.parametrize(
    ("bar", "message"),
    [
        (
            make_barline(f'<ending type="start" number="{MANY_ENDING_NUMBERS}"/>', "left") + BAR,
            "one ending",
        ),
        (OVERSIZED_STAFF + BAR, "lines in a staff"),
        (make_note() * 8000, "one printed bar"),
    ],
    ids=["ending", "staff", "bar"],
)
def test_scores_over_the_engraving_limits_are_rejected(bar, message):
    with pytest.raises(UserError, match=message):
        render_first_bar(bar)
