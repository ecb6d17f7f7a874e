import pytest

from analysis.evaluation.figure_validation import is_excluded_chorale
from analysis.figured_bass.engine import get_figures_model
from analysis.parameters.builtins import load_builtin
from tests.analysis.figured_bass.scores import list_dataset_files, parse_example


@pytest.fixture(scope="session")
def dataset():
    """Every file of the dataset, by name."""
    return {path.stem: parse_example(path.read_bytes()) for path in list_dataset_files()}


@pytest.fixture(scope="session")
def chorales(dataset):
    """The subset of `dataset` that the paper uses."""
    return {name: example for name, example in dataset.items() if not is_excluded_chorale(name)}


@pytest.fixture(scope="session")
def default_model():
    return get_figures_model(load_builtin("continuo"))
