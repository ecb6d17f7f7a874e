"""Read RomanText with music21, converting each numeral to a chord."""

import re
from textwrap import shorten

from music21 import converter, exceptions21, meter

from analysis.errors import ScoreParseError
from analysis.io.draft import Draft, NoteGroup, Notehead, scale_time
from analysis.score.limits import MAX_BARS, MAX_CONVERTED_NOTES, check_limit, validate_metre
from analysis.score.table import QUARTER


def read_roman_text(text: str) -> Draft:
    check_limit(len(text), MAX_CONVERTED_NOTES, "bytes of RomanText")
    check_limit(max(map(int, re.findall(r"\bm(\d{1,9})", text)), default=0), MAX_BARS // 10, "bars")
    text = re.sub(r"(?m)^[ \t]*m\d+[a-z]?var.*", "", text)  # drop variant readings
    try:
        _validate_beats(text)
        score = converter.parseData(text, format="romanText")
    except (exceptions21.Music21Exception, ValueError, IndexError, AttributeError) as error:
        raise ScoreParseError(f"not readable as RomanText: {_format_cause(error)}") from error
    metadata = {"title": score.metadata.title, "composer": score.metadata.composer}
    draft = Draft({name: value for name, value in metadata.items() if value}, {1: ""})
    for index, measure in enumerate(score.recurse().getElementsByClass("Measure")):
        bar = draft.ensure_bar(index)
        bar.number = measure.measureNumberWithSuffix()
        if metre := measure.timeSignature:
            bar.metre = metre.numerator, metre.denominator
        if measure.keySignature is not None:
            bar.staves[1].keys.append((0, measure.keySignature.sharps))
        bar.repeat_start = getattr(measure.leftBarline, "direction", "") == "start"
        bar.repeat_times = 2 * (getattr(measure.rightBarline, "direction", "") == "end")
        for ending in measure.getSpannerSites("RepeatBracket"):
            bar.ending = str(ending.number)
        for numeral in measure.getElementsByClass(("RomanNumeral", "Rest")):
            if not (numeral.isRest or numeral.pitches):
                raise ScoreParseError(
                    f"not readable as RomanText in bar {bar.number}: "
                    f"{(numeral.lyric or '')[:40]!r} is not a Roman numeral"
                )
            start, length = (
                scale_time(QUARTER, *t.as_integer_ratio())
                for t in (numeral.offset, numeral.quarterLength)
            )
            tie = numeral.tie.type if numeral.tie else ""
            ties = tie in ("start", "continue"), tie in ("stop", "continue")
            heads = [
                Notehead(p.step, p.implicitOctave, int(p.alter), False, *ties)
                for p in numeral.pitches
            ]
            bar.staves[1].chords.append(NoteGroup(start, length, length, heads))
    return draft


def _validate_beats(text: str) -> None:
    """Raise `ValueError` for a time signature or beat that music21 would replace with a default."""
    metre = meter.TimeSignature("4/4")
    for line_number, line in enumerate(text.splitlines(), start=1):
        if match := re.match(r"(?i)\s*time ?signature:\s*(.*)", line.rstrip()):
            for beats, unit in re.findall(r"(\d+)/(\d+)", line):
                validate_metre(int(beats), int(unit))  # music21 takes minutes on an extreme metre
            try:
                metre = meter.TimeSignature(match[1])
            except exceptions21.Music21Exception as error:
                cause = f"{match[1][:20]!r} is not a time signature"
                raise ValueError(f"line {line_number}: {cause}") from error
        elif re.match(r"\s*m\d", line):
            for beat in re.findall(r"\sb(\d+)(?=[.\s]|$)", line):
                if not 1 <= int(beat) <= metre.beatCount:
                    raise ValueError(
                        f"line {line_number}: a bar of {metre.ratioString} has no beat {beat}; "
                        f"the range is 1 to {metre.beatCount}"
                    )


def _format_cause(error: BaseException) -> str:
    """Return the line and cause of `error`; music21 wraps both in the text of a traceback."""
    location = re.match(r"At line (\d+)", str(error))
    cause = error.__cause__ if location and error.__cause__ else error
    is_internal = isinstance(cause, AttributeError | IndexError) or "literal" in str(cause)
    text = "its bar number, key, beats or copy are malformed" if is_internal else str(cause)
    return (f"line {location[1]}: " if location else "") + shorten(text, 120)
