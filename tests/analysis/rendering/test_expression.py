"""Ornaments, chords, dynamics and the last cadence, as MIDI and the recording play them."""

import io

import numpy as np
import pytest
import soundfile

from analysis.rendering.audio.tempo_map import FERMATA_STRETCH
from analysis.rendering.formats import compute_timemap, render_document, render_suite
from analysis.rendering.options import Playback
from tests.analysis.rendering.scores import (
    append_xml,
    insert_xml_before,
    make_duet,
    parse_midi_notes,
    read_midi,
    render_samples,
)
from tests.analysis.rendering.test_audio import slice_seconds

TEMPO_60 = Playback(tempo=60)
GRACE = "<note><grace {}/><pitch><step>A</step><octave>3</octave></pitch><type>eighth</type></note>"
FERMATA = "<notations><fermata/></notations>"


def to_midi(document, playback=TEMPO_60):
    return render_document(document, ["midi"], playback)[".mid"]


def make_direction(xml):
    return f"<direction><direction-type>{xml}</direction-type></direction>"


def list_velocities(document, track=1):
    return [m.velocity for m in read_midi(to_midi(document)).tracks[track] if m.type == "note_on"]


@pytest.mark.parametrize(
    ("notes", "signs", "pitches"),
    [
        ("r r E3", "<trill-mark/>", [54, 52] * 5),  # the key has an F sharp
        ("F3 r E3", "<trill-mark/>", [53] + [53, 52] * 5),
        ("r r E3", "<trill-mark/><accidental-mark>natural</accidental-mark>", [53, 52] * 5),
        ("r*2 r*7/8 A3*1/8", "<trill-mark/>", [59, 57] * 2),
        ("r r G3", "<mordent/>", [55, 54, 55]),
        ("r r B3", "<inverted-mordent/>", [59, 60, 59]),
        ("r r C4", "<turn/>", [62, 60, 59, 60]),
    ],
)
def test_an_ornament_fills_its_note_with_the_key_s_neighbours(notes, signs, pitches):
    document = make_duet(notes, None)
    append_xml(
        document, "part/measure/note[3]", f"<notations><ornaments>{signs}</ornaments></notations>"
    )
    (actual,) = parse_midi_notes(to_midi(document))
    assert [pitch for _, pitch, _ in actual] == pitches
    assert actual[-1][0] + actual[-1][2] == pytest.approx(3)


@pytest.mark.parametrize(
    ("notes", "slash", "expected"),
    [
        ("r G3*2", "", [(1, 57, 1), (2, 55, 1)]),
        ("r G3*3/2 r*1/2", "", [(1, 57, 0.5), (1.5, 55, 1)]),
        ("r G3*2", 'slash="yes"', [(11 / 12, 57, 1 / 12), (1, 55, 2)]),
    ],
)
def test_an_appoggiatura_comes_on_the_beat_and_a_slashed_note_before_it(notes, slash, expected):
    document = make_duet(notes, None)
    insert_xml_before(document, "part/measure/note[2]", GRACE.format(slash))
    assert np.allclose(parse_midi_notes(to_midi(document))[0], expected)
    times = [span for spans in compute_timemap(document, TEMPO_60).values() for span in spans]
    assert np.allclose(times, [(onset, onset + length) for onset, _, length in expected])


@pytest.mark.parametrize(("name", "spread"), [("Violoncello", True), ("Harpsichord", False)])
def test_a_bow_breaks_a_chord_two_and_two(name, spread):
    document = make_duet("C2+G2+E3+C4*2 G2+D3", None)
    document.find("part-list/score-part/part-name").text = name
    *chord, low, high = parse_midi_notes(to_midi(document))[0]
    broken = [(0, 36, 0.18), (0, 43, 0.18), (0.09, 52, 1.91), (0.09, 60, 1.91)]
    assert np.allclose(chord, broken if spread else [(0, p, 2) for _, p, _ in broken], atol=1e-3)
    assert (low, high) == ((2, 43, 1), (2, 50, 1))


def test_dynamics_and_hairpins_are_played_and_an_unmarked_part_follows_the_solo():
    document = make_duet("|".join(["G3*3"] * 6), "|".join(["G2*3"] * 6))
    signs = [
        "<dynamics><f/></dynamics>",
        "<words>piano</words>",
        '<wedge type="crescendo"/>',
        "<words>dolce</words>",
        '<wedge type="stop"/><dynamics><ff/></dynamics>',
    ]
    for bar, sign in enumerate(signs, 1):
        insert_xml_before(document, f"part[1]/measure[{bar}]/note", make_direction(sign))
    forte, piano, wedge_start, wedge_middle, loudest, last = list_velocities(document)
    assert piano == wedge_start < wedge_middle < forte < loudest == last
    assert list_velocities(document, 2) == list_velocities(document)
    samples = render_samples(document, Playback(tempo=180, steady=True))[0]
    assert slice_seconds(samples, 1.3, 1.9).std() < 0.5 * slice_seconds(samples, 0.3, 0.9).std()


def test_only_the_last_cadence_has_a_ritardando():
    document = make_duet("|".join(["G3 A3 B3"] * 4 + ["G3*3"]), None)

    def get_durations(**options):
        times = compute_timemap(document, Playback(tempo=120, **options)).values()
        return np.diff(sorted(start for spans in times for start, _ in spans))

    looped = get_durations(loop=2)
    assert looped[:12] == pytest.approx(0.5)
    assert 0.5 < looped[-3] < looped[-2] < looped[-1] < 0.7
    for options in ({"steady": True}, {"click": True}, {"bars": "1-4"}):
        assert get_durations(**options) == pytest.approx(0.5)


def test_fermatas_that_overlap_make_one_pause():
    document = make_duet("G3 A3 B3", "G2 D2*2")
    append_xml(document, "part/measure/note[2]", FERMATA)
    assert read_midi(to_midi(document)).length == pytest.approx(2 + FERMATA_STRETCH)


def test_two_voices_on_one_pitch_do_not_overlap_in_midi():
    document = make_duet("G3*3", None)
    append_xml(document, "part/measure", "<backup><duration>72</duration></backup>")
    pitch = "<pitch><step>G</step><octave>3</octave></pitch>"
    for _ in range(2):
        append_xml(
            document, "part/measure", f"<note>{pitch}<duration>24</duration><voice>2</voice></note>"
        )
    assert parse_midi_notes(to_midi(document)) == [[(0, 55, 1), (1, 55, 2)]]


@pytest.mark.parametrize(("last", "key"), [("G3", "G"), ("E3", "Em")])
def test_midi_has_the_key_signature(last, key):
    conductor = read_midi(to_midi(make_duet(f"B3*2 {last}", None))).tracks[0]
    assert [message.key for message in conductor if message.type == "key_signature"] == [key]


def test_audio_metadata_has_the_source_s_credit_and_licence():
    document, rights = make_duet(title="Бурре"), "© Jürgen Ω, CC BY-SA 3.0"
    metadata = f'<creator type="composer">Dvořák</creator><rights>{rights}</rights>'
    insert_xml_before(document, "part-list", f"<identification>{metadata}</identification>")
    files = render_suite("Сюита", [document], ["midi", "mp3", "wav"])
    first = read_midi(files[".mid"]).tracks[0][0]
    assert (first.type, first.text) == ("copyright", rights)
    for suffix in (".mp3", ".wav"):
        recording = soundfile.SoundFile(io.BytesIO(files[suffix]))
        assert (recording.title, recording.copyright) == ("Сюита", rights)
        assert "Dvořák" in recording.artist


def test_a_book_s_mp3_is_sample_aligned_with_its_wav():
    documents = [make_duet(title=title) for title in ("Prelude", "Sarabande", "Gigue")]
    files = render_suite("Suite", documents, ["mp3", "wav"], Playback(tempo=200))
    encoded, exact = (soundfile.read(io.BytesIO(files[suffix]))[0] for suffix in (".mp3", ".wav"))
    assert encoded.shape == exact.shape
    assert (encoded - exact).std() < 0.1 * exact.std()
