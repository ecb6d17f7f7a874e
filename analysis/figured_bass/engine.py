"""The figures engine: four prediction methods that share figure selection and spelling."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from analysis.arrays import FloatArray
from analysis.components import Json, Parameters, convert_to_struct, describe_setting
from analysis.errors import UserError
from analysis.figured_bass import ensemble, paper_models
from analysis.figured_bass.choice import FigureChoice, choose_figures, compute_subset_probabilities
from analysis.figured_bass.texture import FiguredExample, Texture
from analysis.models.options import FiguringMethod

FIGURES_ALGORITHM_VERSION = 1  # increment when the same request would give different figures
MAX_SOLO_CHORD_FRACTION = 0.8  # of a solo's slices that are chords or double stops


class FiguringSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    method: Annotated[FiguringMethod, describe_setting("How the figures are predicted.")] = (
        "ensemble"
    )


def fit_figures_model(
    method: FiguringMethod, examples: Sequence[FiguredExample], *, seed: int
) -> Json:
    """Fit `method` to `examples` and return the data of a `figures` component."""
    if method == "rules":
        return {"method": method}
    fit_by_method = {
        "tree": paper_models.fit_paper_tree,
        "network": paper_models.fit_paper_network,
        "ensemble": ensemble.fit_ensemble,
    }
    return {"method": method, **fit_by_method[method](examples, seed=seed)}


def parse_figuring_settings(engine: str, settings: Json) -> FiguringSettings:
    if engine != "figures":
        raise UserError(f"this parameter version is for `{engine}` and writes no figures")
    return convert_to_struct(settings, FiguringSettings)


def get_figures_model(parameters: Parameters) -> Json:
    """Return the figures model of a parameter version."""
    method = parse_figuring_settings(parameters.engine, parameters.settings).method
    if method == "rules":
        return {"method": method}
    model = parameters.get_component("figures").data
    if model["method"] != method:
        raise UserError(
            f"this version's model is for {model['method']}: use `fit figures --method {method}`"
        )
    return model


def predict_figures(texture: Texture, model: Json) -> list[list[FigureChoice]]:
    """Return each slice's figure and runner-up. Only the ensemble forces resolutions.

    The paper's methods are left as published.
    """
    probabilities = _predict_subset_probabilities(texture, model)
    return choose_figures(texture, probabilities, resolve=model["method"] == "ensemble")


def has_probabilities(model: Json) -> bool:
    """Return whether `model` gives informative probabilities; the rules give only 0 or 1."""
    return bool(model["method"] != "rules")


def require_chords(texture: Texture) -> None:
    """Raise `UserError` if `texture` is a single line, with no notes above a bass to figure."""
    notes = texture.notes
    is_single_staff = np.ptp(notes.part) == 0 == np.ptp(notes.staff)
    if np.mean(texture.slices.size > 1) <= (MAX_SOLO_CHORD_FRACTION if is_single_staff else 0):
        raise UserError("this is a single line, with no bass under it: use `generate --figures`")


def _predict_subset_probabilities(texture: Texture, model: Json) -> FloatArray:
    match model["method"]:
        case "rules":
            by_degree = paper_models.predict_with_rules(texture).astype(float)
        case "tree":
            by_degree = paper_models.predict_with_tree(texture, model)
        case "network":
            by_degree = paper_models.predict_with_network(texture, model)
        case _:
            return ensemble.predict_with_ensemble(texture, model)
    return compute_subset_probabilities(by_degree)
