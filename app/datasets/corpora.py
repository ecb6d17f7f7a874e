"""Downloadable corpora. `NAME.sha256` in this directory lists each one's files and checksums."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from analysis.errors import NotFoundError
from analysis.io.load import read_file
from app.datasets.fetch import ProgressCallback, download_files, read_verified_files
from store.names import normalize_unicode
lazy from analysis.io.dcml.reader import read_corpus_movements

GITHUB_RAW_URL = "https://raw.githubusercontent.com"
# Analysts' labels. A local copy may have more or fewer files than the checksum list.
LABELS_GLOB = "harmonies/*.harmonies.tsv"


class PublishedScore(NamedTuple):
    file_name: str
    document: bytes  # MusicXML
    labels: bytes = b""


@dataclass(frozen=True)
class DownloadableCorpus:
    name: str
    repository: str  # on GitHub
    commit: str
    credit: str
    licence: str
    terms: str
    build_scores: Callable[[DownloadableCorpus, Mapping[str, bytes]], list[PublishedScore]]

    @property
    def notice(self) -> str:
        return (
            f"{self.credit} Source: github.com/{self.repository} at {self.commit[:12]}.\n"
            f"Licence: {self.licence}. {self.terms}"
        )

    @property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file, keyed by repository path."""
        lines = Path(__file__).with_name(f"{self.name}.sha256").read_text("utf-8").splitlines()
        return {path: digest for digest, path in (line.split(maxsplit=1) for line in lines)}


def _build_scores_from_tables(
    corpus: DownloadableCorpus, files: Mapping[str, bytes]
) -> list[PublishedScore]:
    rights = f"After github.com/{corpus.repository} (Hentschel et al. 2025), with corrections."
    movements = read_corpus_movements(files, rights=f"{rights} {corpus.licence}")
    return [PublishedScore(f"{name}.musicxml", *contents) for name, *contents in movements]


def _build_scores_from_files(
    _: DownloadableCorpus, files: Mapping[str, bytes]
) -> list[PublishedScore]:
    return [PublishedScore(PurePosixPath(path).name, data) for path, data in files.items()]


DOWNLOADABLE_CORPORA = frozendict(
    {
        corpus.name: corpus
        for corpus in (
            DownloadableCorpus(
                name="cello-suites",
                repository="DCMLab/bach_solo",
                commit="dce67f753ced46b43dbfb16779fe3a19233893da",
                credit="Bach's cello suites, from the tables of Hentschel, Rammos, Neuwirth and "
                "Rohrmeier (2025).",
                licence="CC BY-NC-SA 4.0",
                terms="Give credit, make no commercial use, and share what you make from them "
                "on the same terms: https://creativecommons.org/licenses/by-nc-sa/4.0/",
                build_scores=_build_scores_from_tables,
            ),
            DownloadableCorpus(
                name="bcfb",
                repository="juyaolongpaul/Bach_chorale_FB",
                commit="431c5c019aeea198c0128a05dd1d2a7364c2d786",
                credit="Bach Chorales Figured Bass, by Ju, Margot, McKay, Dahn and "
                "Fujinaga (2020).",
                licence="CC BY 4.0",
                terms="Give credit: https://creativecommons.org/licenses/by/4.0/",
                build_scores=_build_scores_from_files,
            ),
        )
    }
)


def fetch_published_scores(
    name: str, *, directory: Path | None, progress: ProgressCallback = lambda done, total: None
) -> list[PublishedScore]:
    """Return the scores of corpus `name`, from GitHub or from a local copy in `directory`.

    All checksums are verified before any score is returned.
    """
    if name not in DOWNLOADABLE_CORPORA:
        raise NotFoundError(
            f"no corpus to download is called {name!r}; there are {', '.join(DOWNLOADABLE_CORPORA)}"
        )
    corpus = DOWNLOADABLE_CORPORA[name]
    if directory is None:
        base_url = f"{GITHUB_RAW_URL}/{corpus.repository}/{corpus.commit}/"
        return corpus.build_scores(corpus, download_files(base_url, corpus.checksums, progress))
    score_checksums = {
        path: checksum
        for path, checksum in corpus.checksums.items()
        if not fnmatch(path, LABELS_GLOB)
    }
    files = read_verified_files(directory, score_checksums, progress)
    for path in directory.glob(LABELS_GLOB):
        files[normalize_unicode(path.relative_to(directory).as_posix())] = read_file(path)
    return corpus.build_scores(corpus, files)
