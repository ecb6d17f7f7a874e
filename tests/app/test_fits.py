"""The base version of a fit, and the settings and components that it inherits."""

import pytest

from analysis.errors import UserError
from app.services import parameters
from app.services.connection import connect_database
from app.services.fits import prepare_fits
from tests.support.commands import InProcessShell

FIT_PHRASES = (
    "fit",
    "phrases",
    "--corpus",
    "few",
    "--max-states",
    2,
    "--restarts",
    1,
    "--iterations",
    3,
)
FIT_BOLTZMANN = ("fit", "boltzmann", "--corpus", "few")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('fits')}/store.db"


@pytest.fixture(scope="module")
def shell(url, tmp_path_factory):
    shell = InProcessShell(tmp_path_factory.mktemp("fits"), url)
    shell.run("examples")
    shell.run("import", *sorted(shell.directory.glob("examples/chorales/*"))[:6], "--corpus", "few")
    return shell


def get_training_corpora(version):
    return {kind: component["corpus"] for kind, component in version["components"].items()}


def test_a_second_fit_continues_from_the_first(shell):
    shell.run(*FIT_BOLTZMANN, "--name", "mine")
    shell.run(*FIT_PHRASES, "--name", "mine")
    first, second = (shell.read_rows("params", "show", f"mine@{number}") for number in (1, 2))
    assert (
        get_training_corpora(second)["boltzmann"]
        == get_training_corpora(second)["phrases"]
        == "few"
    )
    assert second["settings"] == first["settings"]
    assert second["lineage"][0] == "mine@1"


def test_fits_queued_together_are_both_applied(shell):
    queued = [
        shell.run(*fit, "--name", "both", "--no-wait").stdout
        for fit in (FIT_BOLTZMANN, FIT_PHRASES)
    ]
    for run in queued:
        shell.run("jobs", "wait", run.strip())
    corpora = get_training_corpora(shell.read_rows("params", "show", "both"))
    assert corpora["boltzmann"] == corpora["phrases"] == "few"


def test_a_fit_takes_its_defaults_from_the_version(shell, url):
    shell.run("params", "derive", "paper", "--name", "other", "--set", "curve=sethares")
    stderr = shell.run(*FIT_BOLTZMANN, "--name", "other", "--limit", 200).stderr
    assert "Keeping --curve sethares from other@1" in stderr
    database = connect_database(url)
    assert parameters.describe_version(database, "other@2")["settings"]["curve"] == "sethares"
    refit = prepare_fits(database, {"boltzmann": {"curve": "table-1"}}, name="other", base=None)
    assert (refit.options["boltzmann"].limit, refit.options["boltzmann"].curve) == (200, "table-1")
    default_fit = prepare_fits(database, {"phrases": {}}, name="other", base=None)
    assert default_fit.options["phrases"].restarts == 4


def test_a_model_that_no_engine_reads_is_reported(shell, url):
    database = connect_database(url)
    (remark,) = prepare_fits(database, {"transitions": {}}, name="chain", base=None).remarks
    assert "No engine reads" in remark
    with pytest.raises(UserError, match="with no line model"):
        prepare_fits(database, {"line": {}}, name="chain", base="paper")
