import io
import tracemalloc

import numpy as np
import pytest
import soundfile

from analysis.io.musicxml.reader import read_score
from analysis.rendering.audio import mixing, timbres
from analysis.rendering.audio.performance import build_performance
from analysis.rendering.audio.synthesis import (
    LOOP_SAMPLES,
    ONSET_SAMPLES,
    SAMPLE_RATE,
    midi_to_hertz,
    synthesize_note,
)
from analysis.rendering.formats import compute_timemap, render_document, render_suite
from analysis.rendering.options import Playback
from tests.analysis.rendering.scores import (
    append_xml,
    load_movement_duet,
    make_duet,
    read_midi,
    render_samples,
)

TEMPO_60 = Playback(tempo=60, steady=True)


def estimate_cents_error(samples, midi):
    """Return the offset in cents from `midi` of the pitch estimated by autocorrelation."""
    spectrum = np.fft.rfft(samples, 2 * len(samples))
    correlation = np.fft.irfft(np.abs(spectrum) ** 2, 16 * len(samples))[: 8 * SAMPLE_RATE // 30]
    correlation[: np.argmax(correlation < 0)] = 0
    peaks = np.flatnonzero(np.diff(np.sign(np.diff(correlation))) < 0) + 1
    period = peaks[correlation[peaks] > 0.9 * correlation.max()][0] / 8
    return 1200 * np.log2(SAMPLE_RATE / period / midi_to_hertz(midi, 440))


def slice_seconds(samples, start, end):
    return samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]


def rename_part(document, name):
    document.find("part-list/score-part/part-name").text = name
    return document


@pytest.mark.parametrize("audio_format", ["wav", "mp3"])
@pytest.mark.parametrize(("mute", "part"), [("second", 0), ("solo", 1)])
def test_each_note_sounds_in_tune_when_the_timemap_says(audio_format, mute, part):
    document, playback = make_duet(repeated=True), Playback(tempo=100, mute=mute)
    samples, rate = render_samples(document, playback, audio_format)
    assert len(samples) / rate == pytest.approx(12 * 0.6 + mixing.TAIL_SECONDS)
    notes, times = read_score(document).select_part(part).notes, compute_timemap(document, playback)
    for row, midi in enumerate(notes.midi):
        assert len(times[f"n{part}-{row}"]) == 2
        for start, end in times[f"n{part}-{row}"]:
            assert (
                abs(
                    estimate_cents_error(slice_seconds(samples.sum(axis=1), start + 0.1, end), midi)
                )
                < 8
            )


def test_a_real_second_voice_has_its_pitches_and_the_duet_does_not_clip():
    document = load_movement_duet("BWV1010_06_BourreeII")
    performance = build_performance(document)
    notes = performance.notes[performance.notes.part == 1]
    starts = performance.tempo_map.to_seconds(notes.onset)
    ends = performance.tempo_map.to_seconds(notes.onset + notes.duration)
    samples = render_samples(document, Playback(mute="solo"))[0][:, 1]
    for start, end, midi in zip(starts, ends, notes.midi, strict=True):
        assert abs(estimate_cents_error(slice_seconds(samples, start + 0.07, end), midi)) < 30
    assert 0.3 < np.abs(render_samples(document, audio_format="mp3")[0]).max() < 0.95


@pytest.mark.parametrize("audio_format", ["wav", "mp3"])
def test_a_note_starts_on_time(audio_format):
    samples, _ = render_samples(make_duet("r r G3", None), TEMPO_60, audio_format)
    assert np.argmax(np.abs(samples[:, 0]) > 0.01) / SAMPLE_RATE == pytest.approx(2.01, abs=0.01)


@pytest.mark.parametrize(("mute", "channel"), [("second", 0), ("solo", 1)])
def test_the_solo_is_on_the_left_and_the_second_voice_on_the_right(mute, channel):
    level = render_samples(make_duet(), Playback(mute=mute))[0].std(axis=0)
    assert level[channel] > 2 * level[1 - channel] > 0


def test_the_two_voices_add_up_to_the_duet():
    both, solo, second = (
        render_samples(make_duet(), Playback(mute=m))[0] for m in (None, "second", "solo")
    )
    assert np.abs(both - solo - second).max() < 1e-3


@pytest.mark.parametrize("audio_format", ["wav", "mp3"])
@pytest.mark.parametrize("chord", ["C2+G2+E3+C4+G4+C5+E5+G5", "+".join(["G3"] * 30), "C0+C9"])
def test_nothing_clips(audio_format, chord):
    samples, _ = render_samples(
        make_duet(f"{chord} {chord}*2", f"{chord}*3"), audio_format=audio_format
    )
    assert 0.05 < np.abs(samples).max() < 0.97


@pytest.mark.parametrize(
    ("name", "timbre"),
    [
        ("Violoncello II", timbres.CELLO),
        ("Viola da gamba", timbres.CELLO),
        ("Violone", timbres.DOUBLE_BASS),
        ("Viola", timbres.VIOLA),
        ("Bassoon", timbres.BASSOON),
        ("Keyboard", timbres.HARPSICHORD),
        ("Flute", timbres.VIOLIN),
    ],
)
def test_a_part_is_played_in_tune_by_the_instrument_it_names(name, timbre):
    document = rename_part(make_duet("A3*3", None), name)
    assert build_performance(document).players[0].timbre == timbre
    samples = render_samples(document, TEMPO_60)[0][:, 0]
    assert abs(estimate_cents_error(slice_seconds(samples, 0.2, 0.8), 57)) < 5
    sustain = slice_seconds(samples, 2, 2.5).std() / slice_seconds(samples, 0.1, 0.6).std()
    assert sustain < 0.3 if timbre.decay else sustain > 0.7


def test_a_bowed_note_has_vibrato_and_a_reverb_tail():
    samples = render_samples(rename_part(make_duet("A3*3", None), "Cello"), TEMPO_60)[0][:, 0]
    pitch = np.array(
        [
            estimate_cents_error(slice_seconds(samples, t, t + 0.05), 57)
            for t in np.arange(50, 250) / 100
        ]
    )
    assert 4 < pitch.std() < 15
    assert np.abs(np.fft.rfft(pitch - pitch.mean())).argmax() / 2 == 5.5
    assert 0.005 < slice_seconds(samples, 3.2, 3.4).std() / samples.std() < 0.2
    assert np.abs(samples[-100:]).max() < 1e-3


def test_a_slur_joins_notes_and_a_dot_shortens_one():
    def compute_rms(start, end, *signs):
        document = make_duet("G3 A3 r", None)
        for note, sign in enumerate(signs, 1):
            append_xml(document, f"part/measure/note[{note}]", f"<notations>{sign}</notations>")
        return slice_seconds(render_samples(document, TEMPO_60)[0], start, end).std()

    slur = '<slur type="start"/>', '<slur type="stop"/>'
    assert compute_rms(1.01, 1.04, *slur) > 1.15 * compute_rms(1.01, 1.04)
    assert compute_rms(0.8, 1, "<articulations><staccato/></articulations>") < 0.3 * compute_rms(
        0.8, 1
    )


def test_a_long_note_loops_without_a_click():
    length = ONSET_SAMPLES + 2 * LOOP_SAMPLES
    tone = synthesize_note(
        timbres.CELLO, 110, length=length, slurred=False, variant=0, span=range(length)
    )
    period = round(SAMPLE_RATE / midi_to_hertz(45, 440))
    before, after = (
        tone[ONSET_SAMPLES + LOOP_SAMPLES + shift :][:period] for shift in (-period, 0)
    )
    assert np.corrcoef(before, after)[0, 1] > 0.95


def test_block_size_does_not_change_the_samples(monkeypatch):
    document = make_duet(repeated=True)
    expected = render_samples(document, TEMPO_60)[0]
    monkeypatch.setattr(mixing, "FFT_SIZE", 2**17)
    monkeypatch.setattr(mixing, "BLOCK_SAMPLES", 2**17 - mixing.RESPONSE_SAMPLES)
    assert np.abs(render_samples(document, TEMPO_60)[0] - expected).max() < 1e-4


def test_memory_overhead_does_not_grow_with_length():
    def measure_overhead(bars):
        document = make_duet("|".join(["G3 B3 D4"] * bars), "|".join(["G2*3"] * bars))
        tracemalloc.start()
        size = len(render_document(document, ["wav"], TEMPO_60)[".wav"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - 1.125 * size  # a growing buffer over-allocates by an eighth

    assert measure_overhead(60) < measure_overhead(6) + 10e6


def test_a_suite_is_one_recording_as_long_as_its_midi():
    documents = [
        make_duet(title=title, repeated=True) for title in ("Bourrée I", "Bourrée II", "Gigue")
    ]
    files = render_suite("Suite à deux", documents, ["mp3", "midi"], Playback(tempo=360))
    recording = soundfile.SoundFile(io.BytesIO(files[".mp3"]))
    seconds = 2 + 0.5 + 2 + 0.5 + 1 + 3 + 2
    assert read_midi(files[".mid"]).length == pytest.approx(seconds, abs=1e-3)
    assert recording.frames / SAMPLE_RATE == pytest.approx(seconds + mixing.TAIL_SECONDS)
    assert recording.title == "Suite à deux"
