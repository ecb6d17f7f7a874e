"""Extraction, both fits and generation as one run."""

import shutil

from analysis.io.chorales import list_chorale_files
from app.services.connection import connect_database
from app.services.fits import prepare_fits
from app.services.pipeline import plan_pipeline, prepare_training_corpus
from app.services.voices import VoiceRequest
from tests.support.tunes import MENUET, build_tune_xml

FAST_FIT_OPTIONS = ("--restarts", 1, "--iterations", 2)


def test_workers_take_files_through_both_fits_to_exported_voices(service):
    directory = service.directory
    (directory / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    (directory / "four").mkdir()
    for file in list_chorale_files()[100:108]:
        shutil.copy(file, directory / "four")
    request = (
        "menuet.musicxml",
        "--name",
        "mine",
        "--params",
        "paper",
        "--seed",
        "1-2",
        *FAST_FIT_OPTIONS,
    )
    queued = service.inline_shell.run(
        "pipeline", *request, "--train", "few", "--train-files", "four", "--no-wait"
    )
    run = queued.stdout.strip()
    assert set(service.load_states()) == {"queued"}
    service.start_worker(2)
    service.inline_shell.run("jobs", "wait", run)
    exported = service.inline_shell.read_rows("export", run, "--out", "duets")
    expected = [(params, seed) for params in ("mine@1", "paper@2") for seed in (1, 2)]
    assert sorted((row["params"], row["seed"]) for row in exported) == expected
    assert len(list((directory / "duets").iterdir())) == 4
    fits = {job.result["kind"] for job in service.load_jobs() if job.kind.startswith("fit_")}
    assert fits == {"boltzmann", "phrases"}
    (training,) = (job for job in service.load_jobs() if job.kind == "select_pieces")
    assert len(training.result["training_ids"]) == 8


def test_a_failed_fit_fails_only_its_dependent_voices(embedded):
    shell = embedded.inline_shell
    (shell.directory / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    request = (
        "menuet.musicxml",
        "--name",
        "mine",
        "--params",
        "paper",
        "--train",
        "solo",
        *FAST_FIT_OPTIONS,
    )
    assert "no corpus 'solo'" in shell.read_error("pipeline", *request)
    result = shell.run("pipeline", *request, "--train-files", "menuet.musicxml", status=1)
    assert "no transitions between four-voice chords" in result.stderr
    assert "paper@2" in result.stdout
    failed = shell.read_rows("jobs", "show", 1, "--state", "failed")
    (voice,) = (job for job in failed if job["kind"] == "generate")
    assert "mine" in voice["label"]
    assert voice["error"].startswith("needs job")


def test_a_published_corpus_that_is_not_stored_is_read_in_the_run(tmp_path):
    database = connect_database(f"sqlite:///{tmp_path}/store.db")
    training = prepare_training_corpus(database, "chorales", [], print)
    assert len(training.jobs) == len(list_chorale_files())
    fits = prepare_fits(database, {"boltzmann": {}}, name="mine", base=None)
    plan = plan_pipeline(database, fits, training, VoiceRequest(corpus="demo"), print)
    assert {job.kind for voice in plan.jobs[1:] for job in voice.after} == {"extract", "assemble"}
    assert plan.problems == []
