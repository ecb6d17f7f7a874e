"""Jinja environment, filters and page rendering, with autoescaping enabled."""

import re
from pathlib import Path
from typing import get_args
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from analysis.generation import options
from analysis.rendering import options as export_options
from analysis.score.instruments import InstrumentName

METRIC_LABELS = frozendict(
    coverage=("Sounding", "Beats on which the voice sounds"),
    doubling=("Doubling", "Beats at the unison or octave with the solo"),
    clashes=("Clashes", "Beats at a second, fourth, tritone or seventh"),
    parallels=("Parallels", "Moves in parallel fifths or octaves"),
    beat_parallels=("Beat parallels", "The same, from beat to beat"),
    above=("Above the solo", "Notes higher than the solo's top note"),
    steps=("Steps", "Moves of a tone or a semitone"),
    repeats=("Repeated notes", "Moves to the same pitch"),
    wide=("Wide leaps", "Moves of more than an octave"),
    syncopation=("Syncopation", "Notes struck off the beat and held across the next"),
    rocking=("Rocking", "Steps that turn straight back"),
    cadence=("Cadences", "Perfect cadences taken from dominant to tonic"),
    over=("Over chords", "The solo’s chords at which it lies above their lowest note"),
    sequence=("Sequences", "The solo’s sequences that it answers with one of its own"),
    silent=("Silent", "Beats on which it rests"),
    grinds=("Grinds", "Notes that hold a low second against the solo"),
    twice=("Twice", "Notes that follow the same note, in any octave"),
)


def capitalize_sentence(text: str) -> str:
    """Capitalize `text` if it begins with a lowercase word followed by a space."""
    return text[0].upper() + text[1:] if re.match("[a-z]+ ", text) else text


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    if isinstance(value, bool):
        return str(value).lower()
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def format_percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}%"


def format_signed(value: float) -> str:
    return f"{value:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def label_option(option: str) -> tuple[str, str]:
    return option, option.replace("-", " ").capitalize()


def format_duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    minutes, remainder = divmod(int(seconds), 60)
    return f"{minutes} min {remainder} s" if minutes else f"{seconds:.1f} s"


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    capitalize_sentence=capitalize_sentence,
    format_count=format_count,
    format_value=format_value,
    format_percent=format_percent,
    format_signed=format_signed,
    label_option=label_option,
    format_duration=format_duration,
    zip=zip,
)
TEMPLATES.globals.update(
    METRIC_LABELS=METRIC_LABELS,
    DEFAULT_CHOICES=options.DEFAULT_CHOICES,
    EXPORT_OPTIONS=export_options,
    INSTRUMENTS=get_args(InstrumentName),
    STYLES=get_args(options.Style),
    DIFFICULTIES=get_args(options.Difficulty),
)


def render_template(
    request: Request, template: str, /, *, status: int = 200, **context: object
) -> HTMLResponse:
    def build_query_url(**changes: object) -> str:
        """Return the current query string with `changes` applied; None removes a parameter."""
        query = {**request.query_params, **changes}
        return "?" + urlencode({name: value for name, value in query.items() if value is not None})

    common_context = {"build_query_url": build_query_url, "status": status}
    return HTMLResponse(TEMPLATES.get_template(template).render(common_context | context), status)
