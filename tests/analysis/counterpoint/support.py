"""Helpers that build an explicit analysis of a solo and the engine's inputs for it."""

import re
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np

from analysis.generation.counterpoint.context.builder import build_context
from analysis.generation.counterpoint.divisions import Divisions
from analysis.generation.counterpoint.engine import build_request_role
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.engine import EngineInput
from analysis.generation.options import Options
from analysis.harmony.tables import NO_PEDAL, Analysis, Cadences, Harmonies, Phrases
from analysis.parameters.builtins import load_builtin, load_default_predictor
from analysis.score.frames import SLOTS_PER_FRAME
from analysis.score.slices import find_top_pitches
from analysis.score.table import QUARTER
from analysis.theory.chords import QUALITIES, Chord
from analysis.theory.pitch import format_note_name, parse_tpc

SYMBOLS = [quality.symbol for quality in QUALITIES]
default_version = cache(lambda: load_builtin("counterpoint"))


def parse_chord_chart(text, *, tonic="G", confidence=0.9):
    """Build an analysis from chord symbols such as "G*2 D7/F# | C/G G*2:PAC".

    A bass outside the chord, or after "//", is a pedal.
    """
    rows, cadences, onset, key = [], [], 0, parse_tpc(tonic)
    for token in text.replace("|", " ").split():
        match = re.fullmatch(r"([A-G][#b]?)(\w*)(/*)([A-G][#b]?)?(?:\*([\d/]+))?(?::(\w+))?", token)
        root, symbol, slashes, bass, length, cadence = match.groups()
        chord, bass = Chord(parse_tpc(root), SYMBOLS.index(symbol)), parse_tpc(bass or root)
        is_inversion = bass in chord.tones and slashes != "//"
        bass_fields = (chord.tones.index(bass), NO_PEDAL) if is_inversion else (0, bass)
        duration = int(Fraction(length or 1) * QUARTER)
        rows.append((onset, duration, key, chord.root, chord.quality, *bass_fields))
        cadences += [(onset, cadence)] if cadence else []
        onset += duration
    times, durations, tonics, *chords = np.array(rows).T
    minor = np.full(len(rows), tonic.islower())
    arrivals = np.array([time for time, _ in cadences], dtype=int)
    kinds = np.array([kind for _, kind in cadences], dtype=str)
    return Analysis(
        Harmonies(times, durations, tonics, minor, *chords, np.full(len(rows), float(confidence))),
        Cadences(arrivals, kinds, tonics[: len(kinds)], minor[: len(kinds)]),
        Phrases(np.array([0]), np.array([onset])),
    )


def make_engine_input(solo, analysis, *, seed=None, edit=None, marks=(), **options):
    return EngineInput(
        solo,
        analysis,
        default_version(),
        load_default_predictor(),
        Options(**options),
        seed,
        edit,
        marks,
    )


def make_rule_context(engine_input):
    return build_context(
        engine_input,
        load_default_predictor().predict(engine_input.solo),
        build_request_role(engine_input, penalty_factor=1),
    )


def to_divisions(context, voice):
    """Return one division per segment. Notes and rests of `voice` must begin on its slots."""
    segments = context.segments
    pitch = find_top_pitches(voice, segments.times.ravel()).clip(0).reshape(-1, SLOTS_PER_FRAME)
    is_boundary = np.isin(segments.times, np.r_[voice.onset, voice.end]) & (
        segments.slot_fraction > 0
    )
    midi = np.column_stack([np.where(is_boundary, pitch, FREE)[:-1], pitch[1:, 0]])
    midi[:, 0] = pitch[:-1, 0]
    rows = np.arange(len(segments))
    origin = np.maximum.accumulate(rows * (is_boundary[:, 0] | (pitch[:, 0] == 0)))
    indices = rows[:-1]
    return Divisions(
        indices,
        0 * indices,
        0 * indices,
        midi,
        np.column_stack([origin[:-1], origin[1:]]),
        indices < 0,
    )


def with_fermata(solo, row):
    return replace(solo, notes=replace(solo.notes, fermata=np.arange(len(solo.notes)) == row))


def list_note_rows(notes):
    return np.column_stack([notes.onset, notes.duration, notes.midi, notes.tpc]).tolist()


def format_beat_notes(voice, beats):
    """Return the note names, without octaves, at `beats` (in quarter notes); "r" for a rest."""
    names = [format_note_name(*note)[:-1] for note in zip(voice.midi, voice.tpc, strict=True)]
    times = np.array(beats) * QUARTER
    row = np.searchsorted(voice.onset, times, side="right") - 1
    sounding = find_top_pitches(voice, times) > 0
    return " ".join(names[n] if is_note else "r" for n, is_note in zip(row, sounding, strict=True))
