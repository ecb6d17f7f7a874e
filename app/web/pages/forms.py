"""Form fields shared by several pages."""

from pydantic import BaseModel

from analysis.generation.options import DEFAULT_CHOICES, Difficulty, Style
from analysis.score.instruments import InstrumentName
from app.web.dependencies import Text


class VoiceFields(BaseModel):
    """The voice options of a form, as entered."""

    instrument: InstrumentName = DEFAULT_CHOICES.instrument
    style: Style = DEFAULT_CHOICES.style
    difficulty: Difficulty = DEFAULT_CHOICES.difficulty
    seeds: Text = ""
    part: Text = "1"
    analysis: Text = ""
