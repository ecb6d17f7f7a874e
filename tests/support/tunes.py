"""Small MusicXML scores from a line of text."""

import re
from fractions import Fraction
from xml.sax.saxutils import escape

from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score

DIVISIONS = 24
MENUET = (
    "G3 B3 D4 | C4 A3 F#3 | G3*1/2 A3*1/2 B3 G3 | A3*3 | B3 D4 B3 | C4 E4 C4 | B3 A3 F#3 | G3*3"
)


def build_tune_xml(*parts, time="3/4", fifths=1, title="Menuet", numbers=None):
    """Bars are split by "|". A note is "G3", "G3*2" (quarters), "G2+D3" (a chord) or "r"."""
    part_list = "".join(
        f'<score-part id="P{n}"><part-name>Line {n}</part-name></score-part>'
        for n in range(1, len(parts) + 1)
    )
    beats, unit = time.split("/")
    attributes = (
        f"<attributes><divisions>{DIVISIONS}</divisions><key><fifths>{fifths}</fifths></key>"
        f"<time><beats>{beats}</beats><beat-type>{unit}</beat-type></time>"
        "<clef><sign>F</sign><line>4</line></clef></attributes>"
    )
    body = ""
    for n, part in enumerate(parts, 1):
        body += f'<part id="P{n}">'
        for index, bar in enumerate(part.split("|")):
            body += f'<measure number="{numbers[index] if numbers else index + 1}">'
            body += (
                attributes * (index == 0)
                + "".join(map(_format_note_xml, bar.split()))
                + "</measure>"
            )
        body += "</part>"
    return (
        f'<score-partwise version="4.0"><movement-title>{escape(title)}</movement-title>'
        f"<part-list>{part_list}</part-list>{body}</score-partwise>"
    ).encode()


def build_tune(*parts, **headings):
    return read_score(parse_document(build_tune_xml(*parts, **headings)))


def _format_note_xml(text):
    names, _, length = text.partition("*")
    duration = f"<duration>{Fraction(length or 1) * DIVISIONS}</duration>"
    if names == "r":
        return f"<note><rest/>{duration}</note>"
    return "".join(
        f"<note>{'<chord/>' * (n > 0)}<pitch><step>{step}</step>"
        f"<alter>{signs.count('#') - signs.count('b')}</alter><octave>{octave}</octave></pitch>"
        f"{duration}</note>"
        for n, (step, signs, octave) in enumerate(re.findall(r"([A-G])([#b]*)(\d)", names))
    )
