"""Example queries for musicians, each a SQL file that runs on SQLite and PostgreSQL.

A file is named `NN-name.sql`. Its leading comment lines hold the title, then a description of the
result. An optional last line, `needs: KEY`, selects an entry of `PREREQUISITES` (default:
chorales).
"""

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from analysis.errors import UserError
from store.cookbook.prerequisites import PREREQUISITES, Prerequisite

DEFAULT_CORPUS_FILTER = "corpus = 'chorales'"


class Recipe(NamedTuple):
    name: str
    title: str
    description: str
    sql: str
    needs: Prerequisite

    @property
    def has_corpus(self) -> bool:
        return DEFAULT_CORPUS_FILTER in self.sql

    def about(self, corpus: str) -> str:
        """Return the SQL with its corpus filter set to `corpus`."""
        if not self.has_corpus:
            raise UserError(f"{self.name} asks about no single corpus")
        escaped = corpus.replace("'", "''")
        return self.sql.replace(DEFAULT_CORPUS_FILTER, f"corpus = '{escaped}'")


def list_recipes() -> list[Recipe]:
    return [_read_recipe(path) for path in sorted(Path(__file__).parent.glob("*.sql"))]


def find_recipe(name: str) -> Recipe:
    recipes_by_name = {recipe.name: recipe for recipe in list_recipes()}
    if name not in recipes_by_name:
        raise UserError(f"the cookbook has no {name!r}; it has {', '.join(recipes_by_name)}")
    return recipes_by_name[name]


def _read_recipe(path: Path) -> Recipe:
    lines = path.read_text(encoding="utf-8").splitlines()
    header = [line[3:] for line in takewhile(lambda line: line.startswith("-- "), lines)]
    sql = "\n".join(lines[len(header) :]).strip()
    description, _, prerequisite_key = " ".join(header[1:]).partition(" needs: ")
    name = path.stem.partition("-")[2]
    return Recipe(name, header[0], description, sql, PREREQUISITES[prerequisite_key or "chorales"])
