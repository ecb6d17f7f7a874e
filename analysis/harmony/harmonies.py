"""Keys and chords: decode the network's prediction, then add basses, spelling and confidence."""

from dataclasses import replace

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, find_run_starts, label_runs
from analysis.harmony.decoder import Decoder
from analysis.harmony.spelling import spell_chord_roots, spell_tonics
from analysis.harmony.surface import Surface
from analysis.harmony.tables import NO_PEDAL, Harmonies
from analysis.models.network.prediction import Prediction
from analysis.score.staves import is_solo
from analysis.theory.chords import CHORD_FIFTHS, CHORD_TONES, DIMINISHED, DOMINANT_7, MAJOR
from analysis.theory.pitch import get_pitch_class, spell_pitch_near

LOWEST_TONE_LOGIT = 2.0  # analysts tend to take a solo's lowest chord tone for its bass
MAX_CONFIDENCE = 0.99  # 1 is reserved for analysts' labels
# For each quality, in fifths above the tonic: the middle of the roots that it usually has.
ROOT_CENTRES = np.array([0, 1, 5, 1, 1, 5, -1, 5])


def find_harmonies(surface: Surface, prediction: Prediction, decoder: Decoder) -> Harmonies:
    """Return the key and chord of each step of `surface`, one row per step."""
    key, chord_number = decoder.decode(surface, prediction)
    quality, root = np.divmod(chord_number, 12)
    confidence = compute_root_confidence(surface, prediction, root, decoder.temperature)
    if is_solo(surface.slices.notes):
        is_rootless = _find_rootless_dominants(surface, root, quality)
        quality, root = np.where(is_rootless, DIMINISHED, quality), (root + 4 * is_rootless) % 12
    elif surface.is_hymn:
        steps = np.arange(len(root))
        is_played = _find_played_intervals(surface, root, steps)[:, 10]
        run = label_runs(root + 12 * surface.phrase)
        has_seventh = np.maximum.accumulate(np.where(is_played, run, -1)) == run
        is_major = np.isin(quality, (MAJOR, DOMINANT_7))
        quality = np.where(is_major, np.where(has_seventh, DOMINANT_7, MAJOR), quality)
    triad = root + 12 * (CHORD_FIFTHS[quality, 1:3] @ [1, 16])
    chord = label_runs(label_runs(triad) + surface.phrase)  # runs of one triad within a phrase
    starts = find_run_starts(chord)
    key = _drop_brief_keys(key[(starts + np.append(starts[1:], len(key))) // 2])[chord]
    tonic = spell_tonics(surface, key)
    harmonies = Harmonies(
        onset=surface.onset,
        duration=np.diff(surface.onset, append=surface.bars.end[-1]),
        tonic=tonic,
        minor=key >= 12,
        root=spell_pitch_near(root, tonic + ROOT_CENTRES[quality]),
        quality=quality,
        inversion=_choose_inversions(surface, prediction, root, quality, chord),
        pedal=np.full_like(root, NO_PEDAL),
        confidence=confidence,
    )
    harmonies = spell_chord_roots(surface, harmonies, chord)
    return replace(harmonies, pedal=_find_pedals(surface, harmonies, chord))


def compute_root_confidence(
    surface: Surface, prediction: Prediction, root: IntArray, temperature: float
) -> FloatArray:
    """Return the network's probability of each step's `root`, softened by `temperature`.

    A solo needs no softening: the network trained on solos whose harmony was as uncertain.
    """
    log_probabilities = prediction.chord[surface.step_frame, surface.step_eighth]
    by_root = np.exp(log_probabilities, dtype=np.float64).reshape(len(root), -1, 12).sum(axis=1)
    odds = by_root if is_solo(surface.slices.notes) else by_root ** (1 / temperature)
    confidence: FloatArray = odds[np.arange(len(root)), root] / odds.sum(axis=1)
    return confidence.clip(None, MAX_CONFIDENCE)


def _drop_brief_keys(keys: IntArray) -> IntArray:
    """Return `keys`, one per chord, with a key that lasts one chord replaced by the one before."""
    run = label_runs(keys)
    is_lasting = np.bincount(run)[run] > 1
    return keys[np.maximum.accumulate(np.arange(len(keys)) * is_lasting)]


def _find_rootless_dominants(surface: Surface, root: IntArray, quality: IntArray) -> BoolArray:
    """Return a mask of the dominants whose third and seventh are played, but not their root.

    The network infers the whole texture's chord. Analysts name what the solo plays: vii°.
    """
    is_played = _find_played_intervals(surface, root, label_runs(root))
    is_rootless: BoolArray = ~is_played[:, 0] & is_played[:, 4] & is_played[:, 10]
    return is_rootless & np.isin(quality, (MAJOR, DOMINANT_7))


def _find_played_intervals(surface: Surface, root: IntArray, group: IntArray) -> BoolArray:
    """Return a (steps, 12) mask of the semitones above `root` that sound in each step's `group`."""
    slices = surface.slices
    row, column = np.nonzero(slices.sounding)
    step = surface.step[row]
    is_played = np.zeros((group[-1] + 1, 12), dtype=bool)
    is_played[group[step], (slices.notes.midi[slices.members[row, column]] - root[step]) % 12] = 1
    return is_played[group]


def _choose_inversions(
    surface: Surface, prediction: Prediction, root: IntArray, quality: IntArray, chord: IntArray
) -> IntArray:
    """Return each step's likeliest inversion.

    Within a chord it can change at a bar line, and where a written bass has a new note that is
    not part of a figure such as an Alberti bass.
    """
    logits = prediction.inversion[surface.step_frame, root, surface.step_eighth].astype(np.float64)
    logits[CHORD_FIFTHS[quality, 3] == 0, 3] = -np.inf
    slices = surface.slices
    is_start = np.diff(chord + surface.frames.bar[surface.step_frame], prepend=-1) > 0
    tones = (root[:, None] + CHORD_TONES[quality]) % 12
    if is_solo(slices.notes):
        starts = np.flatnonzero(is_start)
        heights = np.where(
            surface.lowest[:, None] % 12 == tones[surface.step], surface.lowest[:, None], 128
        )
        heights = np.minimum.reduceat(heights, surface.first_slice[starts])
        logits = np.add.reduceat(logits, starts) / np.diff(starts, append=len(root))[:, None]
        logits += LOWEST_TONE_LOGIT * (heights == heights.min(axis=1, keepdims=True))
    else:
        bass = slices.notes[slices.lowest[surface.first_slice]]
        is_sustained = bass.duration >= surface.frames.length[surface.step_frame]
        is_start |= (bass.onset == surface.onset) & (is_sustained | surface.is_hymn)
        if surface.is_hymn:  # the bass decides, unless it is a passing note
            is_bass = bass.midi[:, None] % 12 == tones
            logits[~is_bass & is_bass.any(axis=1, keepdims=True)] = -np.inf
        logits = logits[is_start]
    inversion: IntArray = logits.argmax(axis=1)[np.cumsum(is_start) - 1]
    # A seventh chord in its last inversion may lose its seventh before the next start.
    return np.where(CHORD_FIFTHS[quality, inversion] == 0, 0, inversion)


def _find_pedals(surface: Surface, harmonies: Harmonies, chord: IntArray) -> IntArray:
    """Return each step's pedal: a tonic or dominant that stays under a chord that lacks it."""
    starts = find_run_starts(chord)
    lowest = np.minimum.reduceat(surface.lowest, surface.first_slice[starts])
    is_initial = surface.lowest[surface.first_slice[starts]] == lowest
    previous, following = np.r_[-1, lowest[:-1]], np.r_[lowest[1:], -1]
    # A bass that falls a step is a suspension, unless it has lasted two chords already.
    falls = np.isin(lowest - following, (1, 2)) & (np.r_[-1, previous[:-1]] != lowest)
    is_held: BoolArray = (is_initial & (lowest == previous) & ~falls)[chord]
    bass = lowest[chord]
    is_held &= (bass[:, None] % 12 != harmonies.pitch_classes).all(axis=1)
    is_held &= np.isin((bass - get_pitch_class(harmonies.tonic)) % 12, (0, 7))
    return np.where(is_held, spell_pitch_near(bass, harmonies.tonic), NO_PEDAL)
