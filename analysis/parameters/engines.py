"""The registry of engines. Each is imported when first needed."""

from importlib import import_module
from typing import cast

import msgspec

from analysis.components import Json, convert_to_struct
from analysis.errors import UserError
lazy from analysis.figured_bass.engine import FiguringSettings
lazy from analysis.generation.engine import Engine

VOICE_ENGINES = frozendict(
    {
        "counterpoint": "analysis.generation.counterpoint.engine",
        "paper": "analysis.generation.paper.engine",
        "lowest-note": "analysis.generation.lowest_note",
    }
)
ENGINES = (*VOICE_ENGINES, "figures")


def get_voice_engine(name: str) -> Engine:
    if name not in VOICE_ENGINES:
        raise UserError(f"this parameter version is for `{name}` and writes no second voice")
    return cast("Engine", import_module(VOICE_ENGINES[name]).ENGINE)


def get_settings_type(engine: str) -> type[msgspec.Struct]:
    if engine not in ENGINES:
        raise UserError(f"unknown engine {engine!r}; the engines are {', '.join(ENGINES)}")
    return get_voice_engine(engine).settings if engine in VOICE_ENGINES else FiguringSettings


def complete_settings(engine: str, settings: Json) -> Json:
    """Validate `settings` and fill in every default, so that new defaults change no version."""
    settings_type = get_settings_type(engine)
    if unknown := sorted(set(settings) - set(settings_type.__struct_fields__)):
        valid_names = ", ".join(settings_type.__struct_fields__)
        raise UserError(f"the {engine} engine has no setting {unknown[0]!r}; it has {valid_names}")
    validated = convert_to_struct(settings, settings_type)
    return msgspec.json.decode(msgspec.json.encode(validated), type=Json)
