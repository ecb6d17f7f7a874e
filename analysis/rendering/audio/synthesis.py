"""Source-filter synthesis of an instrument: string tones, body resonance and room reverb.

A tone is the string's vibration, generated once per pitch as an onset and a seamless loop. The body
filter is applied afterwards, so that vibrato sweeps each harmonic across the body's resonances and
modulates its amplitude independently, as on a real instrument.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import FloatArray, IntArray
from analysis.rendering.audio.timbres import Timbre

type Samples = NDArray[np.float32]

SAMPLE_RATE = 32_000
ONSET_SAMPLES = SAMPLE_RATE // 2
LOOP_SAMPLES = 2 * SAMPLE_RATE
WAVETABLE_SIZE = 4096
BODY_FILTER_SAMPLES = 2048
RESPONSE_SAMPLES = 3 * SAMPLE_RATE // 2
REVERBERATION_SECONDS = 1.3
REVERB_LEVEL = 0.3
CLICK_SAMPLES = SAMPLE_RATE // 20
MIDDLE_C_HERTZ = 261.6


def midi_to_hertz(midi: IntArray, a4_hertz: float) -> FloatArray:
    """Return the frequencies of the MIDI pitches, with A4 tuned to `a4_hertz`."""
    return np.asarray(a4_hertz * 2 ** ((midi - 69) / 12))


def synthesize_note(
    timbre: Timbre, hertz: float, *, length: int, slurred: bool, variant: int, span: range
) -> Samples:
    """Return the samples in `span` of a note that is held for `length` samples, then released."""
    tone = _synthesize_tone(timbre, hertz, variant % 2)
    # Under a slur the string is already vibrating, so skip the start of the onset.
    skipped = ONSET_SAMPLES // 4 if slurred and timbre.decay is None else 0
    first, stop = span.start + skipped, span.stop + skipped
    if stop > len(tone):
        position = np.arange(first, stop)
        looped = ONSET_SAMPLES + (position - ONSET_SAMPLES) % LOOP_SAMPLES
        tone = tone[np.where(position < ONSET_SAMPLES, position, looped)]
    else:
        tone = tone[first:stop]
    decay = timbre.decay and timbre.decay * (MIDDLE_C_HERTZ / hertz) ** 0.5
    compute_envelope = _compute_cached_envelope if len(span) <= ONSET_SAMPLES else _compute_envelope
    return tone * compute_envelope(timbre, length, slurred, decay, span)


def _compute_envelope(
    timbre: Timbre, length: int, slurred: bool, decay: float | None, span: range
) -> Samples:
    time = np.arange(span.start, span.stop, dtype=np.float32) / SAMPLE_RATE
    held_seconds = length / SAMPLE_RATE
    attack = min(timbre.attack * (0.5 if slurred else 1), held_seconds / 3)
    rise = np.minimum(time / attack, 1)
    fall = np.clip(1 - (time - held_seconds) / timbre.release, 0, 1)
    envelope: Samples = rise * rise * (3 - 2 * rise) * fall * fall * fall
    if decay is None:
        # A bow stroke swells and then decays; the depth grows with the note's duration.
        progress = np.minimum(time / held_seconds, 1)
        envelope *= 1 + min(held_seconds, 1) * progress * (0.9 - 1.3 * progress)
    else:
        envelope *= 1.6 * np.exp(-np.minimum(time / decay, 20))
    return envelope


# Cached, because most notes of a movement have one of a few short durations.
_compute_cached_envelope = lru_cache(maxsize=32)(_compute_envelope)


@lru_cache
def synthesize_click(is_downbeat: bool) -> Samples:
    """Return a wood-block metronome click, higher and louder if `is_downbeat`."""
    hertz, level = (1900, 0.5) if is_downbeat else (1400, 0.35)
    time = np.arange(CLICK_SAMPLES) / SAMPLE_RATE
    return (level * np.sin(2 * np.pi * hertz * time) * np.exp(-time / 0.008)).astype(np.float32)


def compute_impulse_response(timbre: Timbre, pan: float) -> FloatArray:
    """Return the stereo impulse response of the body and room, shape (2, RESPONSE_SAMPLES)."""
    rng = np.random.default_rng(round(100 * (pan + 1)))
    time = np.arange(RESPONSE_SAMPLES - BODY_FILTER_SAMPLES) / SAMPLE_RATE
    hertz = np.fft.rfftfreq(RESPONSE_SAMPLES, 1 / SAMPLE_RATE)
    reflections = rng.standard_normal((2, len(time))) * np.clip((time - 0.015) / 0.02, 0, 1)
    envelopes = (1e-3 ** (time / (REVERBERATION_SECONDS * fraction)) for fraction in (0.45, 1))
    early, late = (np.fft.rfft(reflections * envelope, RESPONSE_SAMPLES) for envelope in envelopes)
    # High frequencies decay faster, as walls absorb them more.
    low_pass = 1 / (1 + (hertz / 2500) ** 2)
    reverb = low_pass * late + (1 - low_pass) * early
    reverb *= REVERB_LEVEL / np.sqrt(np.mean(np.abs(reverb[:, hertz < 2000]) ** 2))
    angle = (pan + 1) * np.pi / 4
    direct = np.array([[np.cos(angle)], [np.sin(angle)]])
    stereo = direct + reverb * (0.3 + 0.7 * direct)
    return np.fft.irfft(stereo * np.fft.rfft(_build_body_filter(timbre), RESPONSE_SAMPLES))


@lru_cache
def _compute_body_gains(timbre: Timbre) -> tuple[FloatArray, FloatArray]:
    hertz = np.fft.rfftfreq(BODY_FILTER_SAMPLES, 1 / SAMPLE_RATE).clip(1)
    decibels = np.zeros_like(hertz)
    for centre, width, gain in timbre.resonances:
        decibels += gain * np.exp(-0.5 * (np.log2(hertz / centre) / width) ** 2)
    noise = np.random.default_rng(timbre.program).standard_normal(len(hertz))
    ripple = np.convolve(noise, np.hanning(7), "same")
    decibels += timbre.ripple_db * ripple / ripple.std() * np.clip(hertz / 800, 0, 1.3)
    band_pass = 1 / np.sqrt((1 + (hertz / timbre.cutoff) ** 5) * (1 + (35 / hertz) ** 4))
    return hertz, 10 ** (decibels / 20) * band_pass


def _build_body_filter(timbre: Timbre) -> FloatArray:
    """Return the minimum-phase impulse response of the body's gains, so onsets are not delayed."""
    cepstrum = np.fft.irfft(np.log(_compute_body_gains(timbre)[1].clip(1e-3)))
    cepstrum[1 : BODY_FILTER_SAMPLES // 2] *= 2
    cepstrum[BODY_FILTER_SAMPLES // 2 + 1 :] = 0
    return np.fft.irfft(np.exp(np.fft.rfft(cepstrum)))


@lru_cache(maxsize=192)
def _synthesize_tone(timbre: Timbre, hertz: float, variant: int) -> Samples:
    """Return `ONSET_SAMPLES + LOOP_SAMPLES` samples, with unit power after the body filter."""
    rng = np.random.default_rng([round(hertz), variant, timbre.program])
    harmonics = np.arange(1, min(int(0.47 * SAMPLE_RATE / hertz), WAVETABLE_SIZE // 16) + 1)
    if not len(harmonics):
        return np.zeros(ONSET_SAMPLES + LOOP_SAMPLES, dtype=np.float32)
    notch = np.abs(np.sin(np.pi * harmonics * timbre.contact_point * (1 + 0.12 * variant)))
    notch_gains = np.where(harmonics * timbre.contact_point < 0.5, 1, 0.3 + 0.7 * notch)
    bright = harmonics**-timbre.slope * notch_gains
    body_gains = np.interp(harmonics * hertz, *_compute_body_gains(timbre))
    bright /= np.sqrt(np.sum((bright * body_gains) ** 2) / 2)
    dull = bright / (1 + ((harmonics - 1) / 6) ** 2)

    time = np.arange(ONSET_SAMPLES + LOOP_SAMPLES, dtype=np.float32) / SAMPLE_RATE
    transient = np.maximum(1 - time * (SAMPLE_RATE / ONSET_SAMPLES), 0)
    cycles = _compute_phase(timbre, hertz, rng)
    table_index = (cycles * WAVETABLE_SIZE).astype(np.int64) % WAVETABLE_SIZE
    brightness = 1 - 0.8 * transient**10 if timbre.decay is None else 0.35 + 0.65 * transient**2
    dull_wave = _build_wavetable(dull)[table_index]
    bright_wave = _build_wavetable(bright)[table_index]
    tone = dull_wave + brightness * (bright_wave - dull_wave)
    # Bow noise peaks at each string slip, and is strongest during the attack.
    slip_gain = 0.4 + 1.6 * (table_index < WAVETABLE_SIZE // 5)
    white_noise = rng.standard_normal(len(time), dtype=np.float32)
    bow_noise = white_noise * slip_gain * (1 + 5 * transient**12)
    tone = tone + timbre.noise * bright[0] * bow_noise
    return np.asarray(tone * (1 + timbre.vibrato / 400 * _generate_drift(rng)), dtype=np.float32)


def _compute_phase(timbre: Timbre, hertz: float, rng: np.random.Generator) -> FloatArray:
    """Return the cumulative phase of each sample, in cycles. The loop spans a whole number."""
    time = np.arange(ONSET_SAMPLES + LOOP_SAMPLES, dtype=np.float32) / SAMPLE_RATE
    vibrato_phase = 2 * np.pi * 5.5 * time + rng.uniform(0, 2 * np.pi)
    oscillation = np.sin(vibrato_phase + 0.5 * _generate_drift(rng))
    depth = np.clip((time - 0.08) / 0.3, 0, 1)
    cents = timbre.vibrato * (depth * oscillation + 0.15 * _generate_drift(rng))
    cycles = np.cumsum(1 + cents * (np.log(2) / 1200), dtype=np.float64) * hertz / SAMPLE_RATE
    loop_cycles = cycles[-1] - cycles[ONSET_SAMPLES - 1]
    # Spread the fractional cycle over the loop only, so that short notes stay in tune.
    loop_progress = ((time * SAMPLE_RATE - ONSET_SAMPLES) / LOOP_SAMPLES).clip(0)
    return np.asarray(cycles + (round(loop_cycles) - loop_cycles) * loop_progress)


def _generate_drift(rng: np.random.Generator) -> Samples:
    """Return slowly varying noise of about unit amplitude, with period `LOOP_SAMPLES`."""
    knots = np.arange(16) * LOOP_SAMPLES / 16
    values = rng.standard_normal(len(knots))
    one_loop = np.interp(np.arange(LOOP_SAMPLES), knots, values, period=LOOP_SAMPLES)
    return np.resize(one_loop.astype(np.float32), ONSET_SAMPLES + LOOP_SAMPLES)


def _build_wavetable(amplitudes: FloatArray) -> Samples:
    """Return one period with the harmonics in sine phase, as on a bowed string."""
    spectrum = np.append(0, amplitudes) * -0.5j * WAVETABLE_SIZE
    return np.fft.irfft(spectrum, WAVETABLE_SIZE).astype(np.float32)
