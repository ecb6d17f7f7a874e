"""Query results: streamed CSV, full-precision numbers, and errors that name the cause."""

import csv
import io
import tracemalloc

import pytest

from analysis.errors import UserError
from app.rows import format_csv
from app.services.sql import run_sql, stream_csv
from tests.store.sql.test_readonly import INFINITE_CTE
from tests.support.commands import InProcessShell


@pytest.fixture
def inline_shell(sql_shell, sql_database):
    return InProcessShell(sql_shell.directory, sql_shell.url)


def test_a_long_csv_takes_little_memory(sql_database):
    query = f"{INFINITE_CTE} SELECT i, '{'x' * 5000}' AS text FROM n LIMIT 8000"
    assert run_sql(sql_database, "SELECT 1").rows  # warm up, so that imports are not counted
    tracemalloc.start()
    line_count = sum(chunk.count("\n") for chunk in stream_csv(sql_database, query))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert line_count == 8001
    assert peak_bytes < 16e6, "the file has 40 MB"


def test_an_infinite_csv_streams_immediately_and_can_be_closed(sql_database):
    chunks = stream_csv(sql_database, INFINITE_CTE + "SELECT i FROM n")
    assert next(chunks).startswith("i\r\n1\r\n2\r\n")
    chunks.close()
    with pytest.raises(UserError, match="time limit"):
        list(stream_csv(sql_database, INFINITE_CTE + "SELECT i FROM n", timeout_seconds=0.2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('SELECT "romna" FROM slices', "romna"),
        ('SELECT bar FROM slices /* it\'s */ WHERE key = "G major"', "G major"),
        ("SELCT 1", "syntax error at 'SELCT'"),
    ],
)
def test_a_typo_is_named(sql_database, text, message):
    with pytest.raises(UserError, match=message):
        run_sql(sql_database, text)


def test_valid_quoting_is_preserved(sql_database):
    text = """SELECT "a ""b"" `c`", '"x"' AS "it's" FROM (SELECT 1 AS "a ""b"" `c`") t -- "y" """
    assert run_sql(sql_database, text) == (['a "b" `c`', "it's"], [(1, '"x"')], False)


def test_only_spreadsheet_formulas_are_escaped():
    plain = ["-1 -2 0 7", "-1 . 2", "-3", "+6", "-", "a=1", "6 4"]
    formulas = [
        "=1",
        "=-1 -2",
        "+A1",
        "-A1",
        "@SUM(1)",
        "-1+cmd|' /C x'!A0",
        "-1 -A2",
        " =1",
        "\t=1",
    ]
    (row,) = csv.reader(io.StringIO(format_csv(None, [plain + formulas])))
    assert row == plain + [f"'{text}" for text in formulas]


def test_the_command_prints_numbers_at_full_precision(inline_shell):
    query = "SELECT 1234567.25 AS a, 0.123456789 AS b, 9007199254740993 AS c, '-1 -2 0' AS d"
    expected = ["1234567.25", "0.123456789", "9007199254740993", "-1", "-2", "0"]
    assert inline_shell.run("sql", query).stdout.splitlines()[-1].split() == expected
    assert inline_shell.run("sql", query, "--format", "csv").stdout.endswith("740993,-1 -2 0\n")
    assert inline_shell.run("sql", "SELECT x FROM slices", "--format", "csv", status=1).stdout == ""


def test_a_recipe_with_no_rows_explains_how_to_get_its_data(inline_shell):
    for output_format in ("table", "csv"):
        stderr = inline_shell.run(
            "sql", "--recipe", "suspensions", "--format", output_format
        ).stderr
        assert "hidden-voices corpus add bcfb" in stderr
