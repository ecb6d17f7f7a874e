"""The bundled and downloadable corpora that can be added by name."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from analysis.errors import UserError
from analysis.io.bundled import list_demo_files
from analysis.io.chorales import list_chorale_files, list_paper_chorale_files
from app.services.corpus import ImportBatch, ScoreFile
from store.database import Database
from store.queries.pieces import list_corpus_pieces
from store.queries.sources import load_source
lazy from app.datasets.corpora import DOWNLOADABLE_CORPORA, fetch_published_scores

PAPER_CHORALES = "paper-chorales"
DEMO_CORPUS = "demo"
MUSIC21_LICENCE = "music21 corpus: see its license.txt"
BUNDLED_CORPORA = frozendict(
    {
        DEMO_CORPUS: (list_demo_files, "Public domain"),
        "chorales": (list_chorale_files, MUSIC21_LICENCE),
        PAPER_CHORALES: (list_paper_chorale_files, MUSIC21_LICENCE),
    }
)


def get_licence_notice(name: str) -> str | None:
    """Return the licence notice to show before a download, or None for a bundled corpus."""
    return None if name in BUNDLED_CORPORA else DOWNLOADABLE_CORPORA[name].notice


def import_published_corpus(
    database: Database,
    name: str,
    *,
    directory: Path | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> ImportBatch:
    """Return the import batch of corpus `name`. `directory` is a local copy of a download."""
    if name not in BUNDLED_CORPORA:
        scores = fetch_published_scores(name, directory=directory, progress=progress)
        stored_documents = _load_stored_documents(database, name)
        files = [
            ScoreFile(item, stored_documents.get(item, document), labels=labels)
            for item, document, labels in scores
        ]
        licence = DOWNLOADABLE_CORPORA[name].licence
    elif directory:
        raise UserError(f"{name} is installed with the product; use `import` for your own files")
    else:
        list_paths, licence = BUNDLED_CORPORA[name]
        files = [ScoreFile(path.name, path.read_bytes()) for path in list_paths()]
    is_paper_corpus = name == PAPER_CHORALES
    batch = ImportBatch(
        database, name, slicing="paper" if is_paper_corpus else "onsets", licence=licence
    )
    # The paper's corpus has some pieces in two formats, so piece names keep their suffixes.
    batch.add_contents(item._replace(name=item.label * is_paper_corpus) for item in files)
    return batch


def _load_stored_documents(database: Database, corpus: str) -> dict[str, bytes]:
    """Return the stored MusicXML documents of `corpus`, keyed by file name.

    A later release may convert the same tables slightly differently. Reusing the stored documents
    avoids a new version of every piece.
    """
    with suppress(UserError), database.read() as connection:
        return {
            f"{piece.stem}.musicxml": load_source(connection, piece.source)
            for piece in list_corpus_pieces(connection, corpus)
            if piece.source == piece.document
        }
    return {}
