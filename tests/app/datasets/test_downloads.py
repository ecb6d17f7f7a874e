"""The real download code, against a server on loopback."""

import shutil
import unicodedata
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from analysis.errors import UserError
from app.datasets import corpora
from app.datasets.corpora import DOWNLOADABLE_CORPORA, fetch_published_scores
from tests.support.data import require_test_data
from tests.support.servers import serve_in_thread

DATA_DIRECTORIES = {"cello-suites": "dcml-bach-solo", "bcfb": "bcfb"}
TABLE_PATH = "notes/BWV1009_05_BourréeI.notes.tsv"


@pytest.fixture
def github_server(monkeypatch, tmp_path):
    """Serve the reference data on loopback, under GitHub's URL paths."""
    roots = {
        f"/{c.repository}/{c.commit}/": require_test_data(DATA_DIRECTORIES[c.name])
        for c in DOWNLOADABLE_CORPORA.values()
    }

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            root = next(root for root in roots if path.startswith(root))
            return str(roots[root] / unquote(path.removeprefix(root)))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with serve_in_thread(ThreadingHTTPServer, Handler) as port:
        monkeypatch.setattr(corpora, "GITHUB_RAW_URL", f"http://127.0.0.1:{port}")
        yield


@pytest.mark.parametrize(
    ("name", "file_count", "score_count"), [("cello-suites", 147, 42), ("bcfb", 143, 143)]
)
def test_a_download_matches_a_local_copy(github_server, name, file_count, score_count):
    steps = []
    downloaded = fetch_published_scores(
        name, directory=None, progress=lambda *step: steps.append(step)
    )
    assert len(downloaded) == score_count
    assert steps == [(done, file_count) for done in range(1, file_count + 1)]
    assert downloaded == fetch_published_scores(
        name, directory=require_test_data(DATA_DIRECTORIES[name])
    )


@pytest.fixture
def corpus_copy(tmp_path):
    return shutil.copytree(
        require_test_data("dcml-bach-solo"), tmp_path / "copy", copy_function=shutil.copyfile
    )


def test_missing_and_corrupt_files_are_reported_separately(corpus_copy):
    (corpus_copy / TABLE_PATH).write_text("mc\n")
    (corpus_copy / "chords").chmod(0o755)
    (corpus_copy / "chords/BWV1007_01_Prelude.chords.tsv").unlink()
    with pytest.raises(UserError, match=r"1 missing, such as chords/.*1 corrupt.*such as notes/"):
        fetch_published_scores("cello-suites", directory=corpus_copy)


def test_a_copy_with_nfd_names_and_crlf_is_accepted(corpus_copy):
    (corpus_copy / "notes").chmod(0o755)
    data = (corpus_copy / TABLE_PATH).read_bytes()
    (corpus_copy / TABLE_PATH).unlink()
    (corpus_copy / unicodedata.normalize("NFD", TABLE_PATH)).write_bytes(
        data.replace(b"\n", b"\r\n")
    )
    assert len(fetch_published_scores("cello-suites", directory=corpus_copy)) == 42


def test_the_notice_gives_credit_and_licence():
    assert all(
        word in DOWNLOADABLE_CORPORA["cello-suites"].notice
        for word in ("Hentschel", "CC BY-NC-SA 4.0")
    )
