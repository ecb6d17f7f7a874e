"""Cadences: the peaks of the network's probabilities that the decoded chords bear out."""

from dataclasses import replace

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, find_run_starts, label_runs
from analysis.harmony.surface import Surface
from analysis.harmony.tables import NO_PEDAL, Cadences, Harmonies
from analysis.models.network.forward import CADENCE_FAMILIES
from analysis.models.network.prediction import Prediction
from analysis.score.staves import is_solo
from analysis.theory.pitch import get_pitch_class

AUTHENTIC, HALF, DECEPTIVE, PLAGAL = range(len(CADENCE_FAMILIES))
MIN_LOG_ODDS = np.array([-0.2, -1.2, -0.5, -0.5])  # of each family
PHRASE_END_LOG_ODDS = 6.0  # for a cadence in the key at a fermata or the end of a section
MIN_CADENCE_GAP_BEATS = 3


def find_cadences(
    surface: Surface, prediction: Prediction, harmonies: Harmonies
) -> tuple[Cadences, Harmonies]:
    """Return the cadences, and `harmonies` (one row per step) made consistent with them.

    The two chords of a perfect cadence take its key. In a solo, whose bass is only implied, they
    are also put in root position.
    """
    root, frame = get_pitch_class(harmonies.root), surface.step_frame
    run = label_runs(root + 12 * surface.phrase)
    starts = find_run_starts(run)
    previous = harmonies[(starts - 1).clip(0)[run]]  # the chord before
    margins = prediction.cadence[frame, :, root] - MIN_LOG_ODDS
    is_in_key = np.ones_like(margins, dtype=bool)
    is_in_key[:, AUTHENTIC] = harmonies.root == harmonies.tonic
    is_in_key[:, HALF] = harmonies.root == harmonies.tonic + 1
    is_marked = np.logical_or.reduceat(surface.ends_phrase, starts)[run]
    margins += PHRASE_END_LOG_ODDS * is_in_key * is_marked[:, None]
    margins[~is_marked & (harmonies.inversion > 1), HALF] = -np.inf
    if not (solo := is_solo(surface.slices.notes)):  # a passing bass does not close a phrase
        margins[~is_marked & (previous.inversion > 1), AUTHENTIC] = -np.inf
    margins[~_find_possible_families(harmonies, previous) | (run == 0)[:, None]] = -np.inf
    family, margin = margins.argmax(axis=1), margins.max(axis=1)
    steps = _select_peaks(np.flatnonzero(margin > 0), margin, frame, run)

    arrival, dominant, family = harmonies[steps], previous[steps], family[steps]
    is_perfect = prediction.perfect[frame[steps], root[steps]] > 0
    has_dominant = dominant.root == arrival.root + 1
    if solo:
        is_perfect |= surface.highest[surface.first_slice[steps]] % 12 == root[steps]
        is_perfect &= has_dominant | (arrival.root == arrival.tonic)
    else:
        is_perfect &= (arrival.bass == arrival.root) & (dominant.bass == arrival.root + 1)
    is_perfect &= family == AUTHENTIC
    # A cadence has the key that its arrival chord implies, however brief that key is.
    implied = [arrival.root, arrival.root - 1]
    tonic = np.select([family == AUTHENTIC, family == HALF], implied, arrival.tonic)
    is_minor_triad = (
        tonic - arrival.tonic + 3 * arrival.minor >= 2
    )  # ii, vi or iii of the signature
    is_minor = np.where(family == AUTHENTIC, ~arrival.has_major_third, is_minor_triad)
    cadences = Cadences(
        arrival.onset,
        np.where(is_perfect, "PAC", np.array([kinds[-1] for kinds in CADENCE_FAMILIES])[family]),
        tonic,
        np.where(tonic == arrival.tonic, arrival.minor, is_minor),
    )
    cadence_of_run = np.full(len(starts), -1)
    for mask, offset in ((is_perfect & has_dominant, 1), (is_perfect, 0)):
        cadence_of_run[run[steps[mask]] - offset] = np.flatnonzero(mask)
    return cadences, _conform_chords(harmonies, cadences, cadence_of_run[run], solo=solo)


def _find_possible_families(chord: Harmonies, previous: Harmonies) -> BoolArray:
    """Return a (steps, families) mask of the cadences whose definitions each step satisfies."""
    degree = get_pitch_class(chord.root - chord.tonic)
    motion = get_pitch_class(chord.root - previous.root)
    return np.column_stack(
        [
            ~chord.is_diminished & (np.isin(motion, (1, 5)) | (degree == 0)),
            chord.has_major_third & (degree != 0),
            previous.has_major_third & (previous.root == chord.tonic + 1) & (degree != 0),
            (degree == 0) & np.isin(motion, (7, 10)),
        ]
    )


def _select_peaks(steps: IntArray, margin: FloatArray, frame: IntArray, run: IntArray) -> IntArray:
    """Return the `steps` with no likelier one nearby or in the same chord; of equals, the first."""
    is_blocked = np.zeros(frame[-1] + MIN_CADENCE_GAP_BEATS, dtype=bool)
    peaks: dict[int, int] = {}
    for step in steps[np.argsort(-margin[steps], kind="stable")].tolist():
        beat = int(frame[step])
        if not is_blocked[beat] and run[step] not in peaks:
            peaks[run[step]] = step
            is_blocked[max(beat - MIN_CADENCE_GAP_BEATS + 1, 0) : beat + MIN_CADENCE_GAP_BEATS] = 1
    return np.array(sorted(peaks.values()), dtype=np.int64)


def _conform_chords(
    harmonies: Harmonies, cadences: Cadences, cadence_rows: IntArray, *, solo: bool
) -> Harmonies:
    """`cadence_rows` has, for each step, the row of its perfect cadence, or -1."""
    is_member = cadence_rows >= 0
    tonic, minor = harmonies.tonic.copy(), harmonies.minor.copy()
    members = cadences[cadence_rows[is_member]]
    tonic[is_member], minor[is_member] = members.tonic, members.minor
    inversion = np.where(is_member & solo, 0, harmonies.inversion)
    pedal = np.where(is_member & solo, NO_PEDAL, harmonies.pedal)
    return replace(harmonies, tonic=tonic, minor=minor, inversion=inversion, pedal=pedal)
