"""Every invalid file produces a one-line error message that names the cause."""

import io
import zipfile

import pytest

from analysis.errors import UserError
from analysis.io.load import convert_to_documents, load_score, parse_document, serialize_xml
from analysis.io.musicxml.reader import read_score
from analysis.io.musicxml.writer import add_part
from analysis.score import limits
from analysis.score.instruments import INSTRUMENTS
from analysis.score.repeats import compute_playback_order
from tests.analysis.io.snippets import (
    THREE_FOUR_ATTRIBUTES,
    make_barline,
    make_document,
    make_note,
    parse_piece,
)
from tests.analysis.io.test_formats import MEI
from tests.analysis.io.test_midi import AIR, make_midi

DRUM = "<note><unpitched/><duration>3</duration></note>"
DRUM_CLEF = "<attributes><clef><sign>percussion</sign></clef></attributes>"


def make_zip(members):
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def make_overlapping_notes(count):
    """Return `count` notes that begin a quarter apart and all end together."""
    notes = (
        f"{make_note('C4', n)}<backup><duration>{n - 1}</duration></backup>"
        for n in range(count, 0, -1)
    )
    return "".join(notes)


INVALID_FILES = {
    "empty.xml": (b"", "empty"),
    "blank.abc": (b" \n", "empty"),
    "scan.pdf": (b"%PDF-1.7", "a PDF"),
    "scan.mid": (b"%PDF-1.7", "a PDF"),
    "own.sib": (b"PK", "export it as MusicXML"),
    "page.xml": (b"<html/>", "not a MusicXML score"),
    "cut.xml": (make_document([make_note()])[:-30], "not readable as XML"),
    "cut.mxl": (make_zip({"a.xml": make_document([make_note()])})[:-30], "damaged"),
    "other.mxl": (make_zip({"a.txt": "a"}), "holds no MusicXML"),
    "drums.xml": (make_document([DRUM]), "only percussion"),
    "pitched drums.xml": (make_document([DRUM_CLEF + make_note()]), "only percussion"),
    "no bars.xml": (make_document([]), "no notes"),
    "rests.xml": (make_document(["<note><rest/><duration>3</duration></note>"]), "no notes"),
    "grace.xml": (make_document([make_note("C4", None, before="<grace/>")]), "no notes"),
    "german.xml": (
        make_document([make_note(), make_note("H4")]),
        "part 1 near bar '2': a note called 'H'",
    ),
    "prose.abc": (b"Dear Anna", "no tune has a K: line"),
    "typo.abc": (b"X:4\nK:C\nAB?c|", r"ABC in bar 1 \(line 3\): '\?'"),
    "include.abc": (b"X:1\n%%abc-include mine.abh\nK:C\nAB|", "abc-include cannot be followed"),
    "latin.krn": ("!!!OTL: Bourrée\n**kern\n4c\n*-".encode("latin-1"), "line 1 is not in .* UTF-8"),
    "text.mid": (b"Dear Anna", "some other kind of file"),
    "open.abc": (b"X:1\nK:C\n" + b"[{(" * 1000, r"'\[' means nothing"),
    "spines.krn": (b"**kern\n4c\t4d\n*-\n", "not readable as kern"),
    "prose.krn": (b"Dear Anna", r"no \*\*kern spine"),
    "rests.krn": (b"**kern\n4r\n*-\n", "no notes"),
    "metre.krn": (b"**kern\n*M9999999/4\n4c\n*-\n", "impossible time signature"),
    "metre.mei": (
        MEI.replace('count="3"', 'count="9999999"').encode(),
        "impossible time signature",
    ),
    "page.mei": (b"<html/>", "not readable as MEI"),
    "numeral.rntxt": (b"m1 G: I\nm2 V b3 Q7\n", "bar 2: 'Q7' is not a Roman numeral"),
    "beat.rntxt": (b"Time Signature: 3/4\nm1 G: I b5 V\n", "line 2: a bar of 3/4 has no beat 5"),
    "metre.rntxt": (b"Time Signature: waltz\nm1 G: I\n", "'waltz' is not a time signature"),
    "cut.mid": (make_midi(AIR)[:40], "not readable as MIDI"),
}
OVERSIZED_FILES = {
    "bomb.mxl": (lambda: make_zip({"a.xml": bytes(limits.MAX_FILE_BYTES + 1)}), "bytes unpacked"),
    "tags.xml": (lambda: b"<a>" + b"<b/>" * limits.MAX_XML_NODES + b"</a>", "XML tags"),
    "notes.xml": (lambda: make_document([make_note() * (limits.MAX_NOTES + 1)]), "notes"),
    "bars.xml": (lambda: make_document([make_note()] + [""] * limits.MAX_BARS), "bars"),
    "parts.xml": (lambda: make_document(*[[make_note()]] * (limits.MAX_PARTS + 1)), "parts"),
    "long.xml": (lambda: make_document([make_note("C4", 10**30)]), "quarters"),
    "notes.abc": (lambda: b"X:1\nK:C\n" + b"ABcd|" * 20_000, "notes in ABC"),
    "rest.abc": (lambda: b"X:1\nK:C\nA|Z99999999|", "bars"),
    "notes.krn": (lambda: b"**kern\n" + b"4c\n" * 100_000, "kern"),
    "bars.krn": (lambda: b"**kern\n" + b"=\n4c\n" * (limits.MAX_BARS + 1) + b"*-", "bars"),
    "parts.krn": (lambda: b"\t".join([b"**kern"] * (limits.MAX_PARTS + 1)), "parts"),
    "held.krn": (lambda: b"**kern\n1%99999c\n*-\n", "one kern note"),
    "longa.krn": (lambda: b"**kern\n" + b"0" * 16 + b"c\n*-\n", "one kern note"),
    "bars.mei": (lambda: b"<mei>" + b"<measure/>" * (limits.MAX_BARS + 1) + b"</mei>", "bars"),
    "rest.mei": (lambda: MEI.replace("<rest ", '<multiRest num="9999999" ').encode(), "bars"),
    "overlaps.xml": (lambda: make_document([make_overlapping_notes(8000)]), "notes at once"),
    "thick.xml": (
        lambda: make_document([make_overlapping_notes(100), make_note() * 20_001]),
        "onsets times",
    ),
    "gap.rntxt": (lambda: b"m1 C: I\nm99999999 V\n", "bars"),
    "large.mid": (lambda: make_midi(AIR) + bytes(limits.MAX_CONVERTED_BYTES), "bytes of MIDI"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_the_message_names_the_cause(name):
    data, cause = INVALID_FILES[name]
    with pytest.raises(UserError, match=cause):
        parse_piece(data, name)


@pytest.mark.parametrize("name", OVERSIZED_FILES)
def test_limits(name):
    make, unit = OVERSIZED_FILES[name]
    with pytest.raises(UserError, match=f"too large: the limit is .*{unit}"):
        parse_piece(make(), name)


def test_a_movement_over_the_beat_limit_is_rejected_before_it_is_parsed():
    opening = THREE_FOUR_ATTRIBUTES.replace(">3<", ">25<")
    bars = [make_note("C4", 25)] * 1000
    truncated = make_document(bars + bars[:1], opening=opening)[:-5]
    with pytest.raises(UserError, match="25,000 beats in one movement; got 25,025"):
        parse_piece(truncated)
    final_bar = bars[0] + make_barline("<bar-style>light-heavy</bar-style>")
    for accepted in (bars, [*bars[:500], final_bar, *bars[:600]]):
        assert len(parse_piece(make_document(accepted, opening=opening)).bars) == len(accepted)


def test_paths_that_cannot_be_read(tmp_path):
    with (tmp_path / "huge.xml").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    for name, cause in (
        ("huge.xml", "too large"),
        ("none.xml", "no such file"),
        ("", "not a regular"),
    ):
        with pytest.raises(UserError, match=cause):
            load_score(tmp_path / name)


@pytest.mark.parametrize("name", ["a.xml", "a.mei"])
def test_entities_are_rejected_without_being_resolved(tmp_path, name):
    (external := tmp_path / "other.txt").write_text("Gavotte")
    doctype = f'<!DOCTYPE score-partwise [<!ENTITY e SYSTEM "{external.as_uri()}">]>'.encode()
    with pytest.raises(UserError, match="declares XML entities"):
        parse_piece(doctype + make_document([make_note()]).replace(b"Viol 1", b"&e;"), name)


def test_an_external_dtd_is_not_read(tmp_path):
    (external := tmp_path / "other.dtd").write_text('<!ENTITY e "Gavotte"> reading this would fail')
    doctype = f'<!DOCTYPE score-partwise SYSTEM "{external.as_uri()}">'.encode()
    data = doctype + make_document([make_note()]).replace(b"Viol 1", b"Viol&e;")
    assert parse_piece(data).parts[0].name == "Viol"
    assert b"&e;" not in serialize_xml(parse_document(data))


def test_an_archive_cannot_name_a_file_outside_itself(tmp_path):
    (external := tmp_path / "other.xml").write_bytes(make_document([make_note()]))
    container = f'<container><rootfile full-path="{external}"/></container>'
    with pytest.raises(UserError, match="holds no MusicXML"):
        parse_piece(make_zip({"META-INF/container.xml": container}), "a.mxl")


def get_import_error(data, name):
    """Read `data` and add a second part; return the `UserError` message, or None on success."""
    try:
        root = parse_document(convert_to_documents(data, name)[0])
        score = read_score(root)
    except UserError as error:
        return str(error)
    compute_playback_order(score.bars)
    add_part(root, score, score.notes[:2].drop_grace_notes(), instrument=INSTRUMENTS["cello"])
    return None


def test_any_malformed_value_is_read_or_gives_a_one_line_error():
    opening = THREE_FOUR_ATTRIBUTES.replace(
        "</attributes>",
        '<key><fifths>1</fifths></key><clef number="1"><sign>F</sign></clef><transpose><diatonic>0'
        "</diatonic><chromatic>0</chromatic><octave-change>0</octave-change></transpose></attributes>",
    )
    details = (
        "<voice>1</voice><type>eighth</type><time-modification><actual-notes>3</actual-notes>"
        "<normal-notes>2</normal-notes></time-modification><staff>1</staff>"
    )
    signs = '<ending number="1" type="start"/><repeat direction="backward" times="2"/>'
    bar = (
        make_note(after=details).replace("<octave>", "<alter>1</alter><octave>")
        + '<sound tempo="60"/>'
    )
    data = make_document(
        [bar + "<backup><duration>1</duration></backup>" + make_barline(signs)], opening=opening
    )
    messages = set()
    for index, original in enumerate(parse_document(data).iter()):
        for field in [*original.attrib, *[None] * bool(original.text)]:
            for value in ("", "x\ny", "-1", "0", "0.5", "nan", "inf", "1e-30", "255", "9" * 30):
                root = parse_document(data)
                element = list(root.iter())[index]
                if field:
                    element.set(field, value)
                else:
                    element.text = value
                messages.add(get_import_error(serialize_xml(root), "a.xml"))
    assert None in messages
    assert all("\n" not in text and len(text) < 200 for text in messages - {None})
