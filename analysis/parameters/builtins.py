"""The parameter versions that ship with the product.

`builtin/versions/NAME.json` holds a `Builtin`. Its components are files in `builtin/components`,
as `params export --component` writes them, so that versions can share one.
"""

from functools import cache
from pathlib import Path

import msgspec

from analysis.components import Component, Json, Parameters
from analysis.parameters.engines import complete_settings
lazy from analysis.models.network.prediction import Predictor

BUILTIN_DIRECTORY = Path(__file__).parent / "builtin"
COMPONENT_DIRECTORY = BUILTIN_DIRECTORY / "components"
DEFAULT_VOICE = "counterpoint"
DEFAULT_FIGURES = "continuo"


class Builtin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    number: int  # incremented whenever the content changes
    description: str
    engine: str
    settings: Json
    components: dict[str, str]  # kind: file name


@cache
def read_builtin_versions() -> dict[str, Builtin]:
    return {
        path.stem: msgspec.json.decode(path.read_bytes(), type=Builtin)
        for path in sorted((BUILTIN_DIRECTORY / "versions").glob("*.json"))
    }


def load_builtin(name: str) -> Parameters:
    builtin = read_builtin_versions()[name]
    components = {
        kind: msgspec.json.decode((COMPONENT_DIRECTORY / filename).read_bytes(), type=Component)
        for kind, filename in builtin.components.items()
    }
    settings = complete_settings(builtin.engine, builtin.settings)
    return Parameters(engine=builtin.engine, settings=settings, components=components)


@cache
def load_default_predictor() -> Predictor:
    """Return the shipped network, which the default analysis and the implied voices use."""
    return Predictor(load_builtin(DEFAULT_VOICE).get_component("line").data)
