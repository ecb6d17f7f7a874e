"""The SQL pages of the docs against the schema and the cookbook's files."""

import re

from sqlalchemy import inspect

from store.cookbook import list_recipes
from tests.support.data import REPOSITORY

DOCS = REPOSITORY / "docs"


def test_every_view_and_column_is_documented(sql_database):
    documented = {}
    for name, section in re.findall(
        r"### `(\w+)`\n(.*?)(?=\n##|\Z)", (DOCS / "reference/sql.md").read_text(), re.S
    ):
        first_cells = "".join(re.findall(r"^(?:\||Shared:)([^|]*)", section, re.MULTILINE))
        documented[name] = sorted(re.findall(r"`(\w+)`", first_cells))
    schema = inspect(sql_database.engine)
    assert documented == {
        name: sorted(column["name"] for column in schema.get_columns(name))
        for name in [*schema.get_view_names(), "jobs"]
    }


def test_the_cookbook_page_lists_the_shipped_recipes():
    documented = re.findall(
        r"^- `(.*?)`: (.*)",
        (DOCS / "how-to/cookbook.md").read_text(),
        re.MULTILINE,
    )
    assert documented == [(recipe.name, recipe.title) for recipe in list_recipes()]
