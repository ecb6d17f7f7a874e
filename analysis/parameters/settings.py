"""Descriptions of an engine's settings, and parsing of user-entered values."""

import math
from dataclasses import dataclass
from typing import Any

from msgspec import inspect

from analysis.components import Json
from analysis.errors import UserError
from analysis.models.options import FITTED_WEIGHTS
from analysis.parameters.engines import get_settings_type


@dataclass(frozen=True)
class Setting:
    description: str
    default: Any
    type: str  # "number", "integer", "boolean" or "choice"
    lowest: float | None = None
    highest: float | None = None
    choices: tuple[str, ...] = ()

    @property
    def allowed(self) -> str:
        """A description of the valid values, such as "a number from 0 to 100"."""
        if self.choices:
            return " or ".join(self.choices)
        kind = {"number": "a number", "integer": "a whole number"}.get(self.type, "true or false")
        if self.lowest is None or self.highest is None:
            return kind
        return f"{kind} from {self.lowest:g} to {self.highest:g}"


def describe_settings(engine: str) -> dict[str, Setting]:
    type_info = inspect.type_info(get_settings_type(engine))
    assert isinstance(type_info, inspect.StructType)
    return {field.name: _describe_field(field) for field in type_info.fields}


def parse_engine_settings(engine: str, raw_values: Json) -> Json:
    """Parse values from a command line or form, such as ".5". Unknown names pass through."""
    settings = describe_settings(engine)
    return {
        name: _parse_value(name, settings[name], value) if name in settings else value
        for name, value in raw_values.items()
    }


def _describe_field(field: inspect.Field) -> Setting:
    field_type, description = field.type, ""
    if isinstance(field_type, inspect.Metadata):
        description = (field_type.extra_json_schema or {}).get("description", "")
        field_type = field_type.type
    if isinstance(field_type, inspect.LiteralType):
        choices = tuple(map(str, field_type.values))
        return Setting(description, field.default, "choice", choices=choices)
    if isinstance(field_type, inspect.FloatType | inspect.IntType):
        type_name = "integer" if isinstance(field_type, inspect.IntType) else "number"
        # Only a fit may produce a negative weight, which turns a cost into a reward.
        minimum = 0 if field.name in FITTED_WEIGHTS else field_type.ge
        return Setting(description, field.default, type_name, minimum, field_type.le)
    return Setting(description, field.default, "boolean")


def _parse_value(name: str, setting: Setting, value: object) -> object:
    text = str(value).strip()
    if text in setting.choices:
        return text
    if setting.type == "boolean" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if setting.type in ("number", "integer"):
        try:
            number = float(text.replace("−", "-"))
        except ValueError:
            number = math.nan
        minimum = -math.inf if setting.lowest is None else setting.lowest
        maximum = math.inf if setting.highest is None else setting.highest
        in_range = math.isfinite(number) and minimum <= number <= maximum
        if in_range and setting.type == "number":
            return number
        if in_range and number.is_integer():
            return int(number)
    raise UserError(f"{name} takes {setting.allowed}, not {text!r}")
