"""Parameter versions: an engine, its settings and its fitted components, as JSON data."""

import base64
import hashlib
from typing import Any

import msgspec
lazy import numpy as np
lazy from numpy.typing import NDArray

from analysis.errors import UserError

type Json = dict[str, Any]


class TrainingPiece(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    sha256: str
    licence: str = ""


class Provenance(msgspec.Struct, frozen=True):
    corpus: str
    pieces: list[TrainingPiece]
    settings: Json
    seed: int | None
    code_version: str


class Component(msgspec.Struct, frozen=True):
    """One fitted model. Engines read `data`; `report` holds the metrics of the fit."""

    kind: str  # boltzmann, phrases, transitions, line or figures
    data: Json
    report: Json
    provenance: Provenance


class Parameters(msgspec.Struct, frozen=True):
    engine: str
    settings: Json
    components: dict[str, Component]  # keyed by kind

    def get_component(self, kind: str) -> Component:
        if kind not in self.components:
            raise UserError(
                f"this parameter version has no {kind} model: add one with `fit {kind}`"
            )
        return self.components[kind]


def describe_setting(description: str) -> msgspec.Meta:
    """Return the help metadata of a setting, shown by `params show` and the workbench.

    Usage: `Annotated[float, describe_setting(...)]`.
    """
    return msgspec.Meta(description=description)


def compute_digest(value: object) -> str:
    """Return the SHA-256 of `value` encoded as JSON with sorted keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def convert_to_struct[T](values: object, struct_type: type[T]) -> T:
    """Convert `values` to `struct_type`; raise a `UserError` that names the invalid field."""
    try:
        return msgspec.convert(values, struct_type, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(str(error).replace("`$.", "`")) from error


def encode_array(array: NDArray[Any]) -> Json:
    """Encode a large numeric `array` as base64 in JSON. Small arrays are clearer as lists."""
    return {
        "dtype": array.dtype.str,
        "shape": list(array.shape),
        "base64": base64.b64encode(array.tobytes()).decode(),
    }


def decode_array(encoded: Json) -> NDArray[Any]:
    flat = np.frombuffer(base64.b64decode(encoded["base64"]), dtype=encoded["dtype"])
    return flat.reshape(encoded["shape"])
