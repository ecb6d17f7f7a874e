"""Reject a solo that is too long to analyse, without the time and memory of parsing it."""

import re

from analysis.score.limits import MAX_BARS, MAX_BEATS, check_limit

MIN_SCANNED_BARS = 1000  # a shorter score is cheap to parse; the analysis checks its beats
SIGN_PATTERN = re.compile(
    rb"<(?:measure\s(?P<attributes>[^>]*)>"
    rb"|beats>(?P<beats>\d{1,3})</beats>\s*<beat-type>(?P<unit>[1-9]\d{0,2})<"
    rb"|(?P<final>bar-style>light-heavy</bar-style>\s*</barline>)"
    rb"|/measure>)"
)


def check_solo_beats(document: bytes) -> None:
    """Raise `LimitExceededError` if a movement on a single staff exceeds `MAX_BEATS`.

    A bar counts as its time signature, an implicit one as 0. Any final bar line or bar 1 is taken
    to separate movements, so a score that passes may still fail the exact check of the analysis.
    """
    bar_count = document.count(b"</measure>")
    if bar_count < MIN_SCANNED_BARS or document.count(b"</part>") != 1:
        return
    check_limit(bar_count, MAX_BARS, "bars")
    if re.search(rb"<staves>\s*[2-9]", document):
        return
    movement_beats, beats_per_bar, is_implicit = [0], 0, False
    for sign in SIGN_PATTERN.finditer(document):
        if (attributes := sign["attributes"]) is not None:
            is_implicit = bool(re.search(rb"implicit=.yes", attributes))
            movement_beats += [0] * bool(re.search(rb"number=.1\W", attributes))
        elif sign["beats"]:
            beats, unit = int(sign["beats"]), int(sign["unit"])
            beats_per_bar = beats // 3 if beats % 3 == 0 and unit >= 8 else -(-4 * beats // unit)
        elif sign["final"]:
            movement_beats.append(0)
        elif not is_implicit:
            movement_beats[-1] += beats_per_bar
    check_limit(max(movement_beats), MAX_BEATS, "beats in one movement")
