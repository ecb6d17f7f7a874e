"""The interface of the voice engines: their input, output and descriptor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from numpy.typing import NDArray

from analysis.arrays import FloatArray
from analysis.components import Json, Parameters
from analysis.errors import UserError
from analysis.generation.constraints import Edit, FixedNotes, build_fixed_notes
from analysis.generation.options import Options
from analysis.harmony.tables import Analysis
from analysis.implied_voices.separation import estimate_voices
from analysis.implied_voices.table import ImpliedVoices
from analysis.io.musicxml.marks import Mark
from analysis.models.network.prediction import Predictor
from analysis.score.table import Notes, Score


@dataclass(frozen=True, eq=False)
class EngineInput:
    solo: Score  # a single part
    analysis: Analysis  # of the piece that contains the solo
    parameters: Parameters
    predictor: Predictor  # the network of the default analysis
    options: Options = field(default_factory=Options)
    seed: int | None = None
    edit: Edit | None = None
    solo_marks: tuple[Mark, ...] = ()  # the solo's slurs, ornaments and other marks
    stored_streams: ImpliedVoices | None = None  # if stored, including the user's corrections

    def __post_init__(self) -> None:
        if not self.solo.notes.duration.any():
            raise UserError("the solo has only grace notes")

    @cached_property
    def implied_voices(self) -> ImpliedVoices:
        """The solo's implied voices: `stored_streams` if set, otherwise estimated."""
        return self.stored_streams or estimate_voices(
            self.solo, self.analysis.harmonies, self.predictor.predict(self.solo)
        )

    @cached_property
    def fixed(self) -> FixedNotes:
        """The notes and rests that the voice must contain. An invalid pin raises `UserError`."""
        return build_fixed_notes(self.solo, self.options, self.edit)


@dataclass(frozen=True, eq=False)
class Voice:
    """A second voice. `costs` and `details` hold one value for each note, under each name."""

    notes: Notes  # the notes of a double stop share an onset
    costs: Mapping[str, FloatArray] = field(default_factory=dict)  # weighted; they sum to the total
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # numbers or text
    marks: tuple[Mark, ...] = ()


@dataclass(frozen=True)
class Engine:
    """A module named in `analysis.parameters.engines` defines one of these as `ENGINE`."""

    algorithm_version: int  # increment when the same input would give a different voice
    settings: type[msgspec.Struct]  # each field's `Meta` describes it and gives its range
    generate: Callable[[EngineInput], Voice]
    components: tuple[str, ...] = ()  # the kinds of fitted model that it reads
    terms: Mapping[str, str] = field(default_factory=dict)  # description of each cost term
    describe: Callable[[Json], str] | None = None  # formats a note's details as a sentence
