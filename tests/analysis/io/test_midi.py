import io

import mido
import numpy as np
import pytest

from analysis.errors import UserError
from analysis.io.load import convert_to_documents, load_score
from analysis.score.table import QUARTER
from analysis.theory.pitch import format_tpc
from tests.analysis.io.snippets import list_notes, parse_piece, select_columns
from tests.support.data import require_test_data
from tests.support.tunes import build_tune

AIR = build_tune("D3 | G2+B3*2 C#3*1/3 D3*1/3 C#3*1/3 | F#3*3/2 r*1/2 C3 | G3*3")
MAJOR_KEYS = {fifths: format_tpc(fifths) for fifths in range(-7, 8)}


def make_midi(score, *, resolution=480, jitter=0.0, held=1.0, channel=0, short_first_bar=False):
    """Encode `score` as MIDI. Onsets deviate by `jitter` quarters; `held` scales durations."""
    notes, bars = score.notes.drop_grace_notes(), score.bars
    rng = np.random.default_rng(1)
    lead = 0 if short_first_bar else bars.offset[0]
    onset = ((notes.onset + lead) / QUARTER + rng.normal(0, jitter, len(notes))).clip(0)
    end = onset + held * notes.duration / QUARTER
    metre = {"numerator": int(bars.beats[0]), "denominator": int(bars.beat_type[0])}
    events = [
        (0, mido.MetaMessage("key_signature", key=MAJOR_KEYS[bars.fifths[0]])),
        (0, mido.MetaMessage("time_signature", **metre)),
    ]
    if short_first_bar:
        events[1:] = [(0, events[1][1].copy(numerator=1)), (1, events[1][1])]
    for times, velocity in ((end, 0), (onset, 64)):
        for time, pitch in zip(times, notes.midi.tolist(), strict=True):
            events.append(
                (time, mido.Message("note_on", note=pitch, velocity=velocity, channel=channel))
            )
    ticks = sorted(((round(time * resolution), m) for time, m in events), key=lambda pair: pair[0])
    steps = np.diff([tick for tick, _ in ticks], prepend=0).tolist()
    track = mido.MidiTrack(m.copy(time=step) for (_, m), step in zip(ticks, steps, strict=True))
    mido.MidiFile(ticks_per_beat=resolution, tracks=[track]).save(file=(file := io.BytesIO()))
    return file.getvalue()


@pytest.mark.parametrize(
    "options",
    [{}, {"resolution": 96}, {"resolution": 256}, {"resolution": 30720}, {"held": 0.9},
     {"short_first_bar": True}, {"jitter": 0.015, "held": 0.9}, {"jitter": 0.015, "held": 1.05}],
    ids=str,
)  # fmt: skip
def test_midi_gives_the_tables_of_the_score(options):
    score = parse_piece(make_midi(AIR, **options), "air.mid")
    assert list_notes(score.notes) == list_notes(AIR.notes)
    fields = ("duration", "offset", "beats", "beat_type", "fifths")
    assert select_columns(score.bars, *fields) == select_columns(AIR.bars, *fields)


def test_midi_always_gives_the_same_bytes():
    assert convert_to_documents(make_midi(AIR), "a.mid") == convert_to_documents(
        make_midi(AIR), "b.MIDI"
    )


def compute_recall(score, **options):
    """Return the fractions of notes recovered by onset and pitch; with duration; with spelling."""
    imported = parse_piece(make_midi(score, **options), "a.mid")
    tables = []
    for piece in (score, imported):
        notes = piece.notes.drop_grace_notes()
        tables.append((notes.onset + piece.bars.offset[0], notes.midi, notes.duration, notes.tpc))
    recalls = []
    for fields in ((0, 1), (0, 1, 2), (0, 1, 3)):
        expected, actual = (
            set(zip(*(table[c].tolist() for c in fields), strict=True)) for table in tables
        )
        recalls.append(len(expected & actual) / len(expected))
    return recalls


@pytest.mark.parametrize(
    "name", ["BWV1007_02_Allemande", "BWV1010_03_Courante", "BWV1008_07_Gigue"]
)
def test_unquantized_playing_of_a_whole_movement(name):
    score = load_score(require_test_data(f"cello-suites/{name}.musicxml"))
    assert compute_recall(score)[:2] == [1, 1]
    assert min(compute_recall(score, jitter=0.025, held=0.85)) > 0.95


def test_playing_that_ignores_the_files_beat_is_rejected():
    with pytest.raises(UserError, match="record to a click"):
        parse_piece(make_midi(build_tune(" | ".join(["G3 A3 B3"] * 40)), jitter=1), "free.mid")


def test_the_drum_channel_is_percussion():
    with pytest.raises(UserError, match="only percussion"):
        parse_piece(make_midi(AIR, channel=9), "drums.mid")


def test_unknown_chunks_and_events_are_skipped():
    plain = make_midi(AIR)
    odd = b"\0\xff\x59\x02\x09\xff\0\xff\x60\x01\0\0\xf0\x02\x7e\xf7" + plain[22:]
    data = plain[:14] + b"XFKM\0\0\0\x01!" + b"MTrk" + len(odd).to_bytes(4) + odd
    assert convert_to_documents(data, "a.mid") == convert_to_documents(plain, "a.mid")


@pytest.mark.parametrize(("encoding", "title"), [("utf-8", "Bourrée"), ("latin-1", "")])
def test_a_title_is_decoded_correctly_or_omitted(encoding, title):
    file = mido.MidiFile(file=io.BytesIO(make_midi(AIR)), charset=encoding)
    file.tracks[0].name = "Bourrée"
    file.save(file=(output := io.BytesIO()))
    assert parse_piece(output.getvalue(), "a.mid").title == title
