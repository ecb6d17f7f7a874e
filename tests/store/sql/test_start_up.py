"""A query starts quickly."""

import subprocess
import sys

from app.services.connection import connect_database

QUERY_SCRIPT = """
import sys
from app.services.connection import connect_database
from app.services.sql import run_sql
run_sql(connect_database(sys.argv[1]), "SELECT count(*) FROM notes")
print(*sys.modules)
"""


def test_a_query_on_a_current_store_loads_no_analysis(tmp_path):
    connect_database(url := f"sqlite:///{tmp_path}/store.db")
    loaded = subprocess.check_output([sys.executable, "-c", QUERY_SCRIPT, url], text=True).split()
    assert "store.queries.stale" in loaded
    assert not {"numpy", "lxml"} & set(loaded)
