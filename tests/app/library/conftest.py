import pytest

from tests.support.commands import InProcessShell
from tests.support.tunes import MENUET, build_tune_xml

CORRECTED = MENUET.replace("C4 E4 C4", "C4 E4 D4")
OTHER_TUNE = "E3 E3 F3 | C#3 C#3 D#3 | E3*3 | G#3 F3 E3 | E3*3"


class LibraryShell(InProcessShell):
    def save(self, path, notes=MENUET, **headings):
        file = self.directory / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(build_tune_xml(notes, **headings))
        return path

    def add(self, path, notes=MENUET, *options, corpus="mine"):
        return self.run("import", self.save(path, notes), "--corpus", corpus, *options).stderr

    def run_query(self, query):
        """Run `query` in this process; the `sql` command starts a subprocess on SQLite."""
        with self.database.read() as connection:
            return [tuple(row) for row in connection.exec_driver_sql(query)]

    def names(self):
        return sorted(name for (name,) in self.run_query("SELECT name FROM pieces"))

    def voice(self, piece):
        return self.read_rows("generate", piece, "--params", "paper")[0]["voice"]


@pytest.fixture
def library(database, database_url, tmp_path):
    """An in-process shell on each database backend."""
    shell = LibraryShell(tmp_path, database_url)
    shell.database = database
    return shell


# Marks tests that do not depend on the database backend.
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
