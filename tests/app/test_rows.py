import json
from decimal import Decimal

from app.cli.output import print_rows
from app.files import sanitize_stem


def capture_rows(capsys, columns, rows, output_format):
    print_rows(columns, rows, output_format)
    return capsys.readouterr().out


def test_text_cannot_become_a_formula_but_numbers_stay_numbers(capsys):
    assert capture_rows(capsys, ["a", "b"], [["=1+1", -2]], "csv") == "a,b\n'=1+1,-2\n"


def test_control_characters_are_removed_from_tables(capsys):
    table = capture_rows(capsys, ["title", "n"], [["[red]\x1b[2Ja\nb", 10]], "table")
    assert table.splitlines()[2:] == ["[red] [2Ja b  10"]


def test_json_keeps_duplicate_column_names(capsys):
    rows = json.loads(capture_rows(capsys, ["n", "n"], [[1, Decimal("2.5")]], "json"))
    assert rows == [{"n": 1, "n_2": 2.5}]


def test_a_title_cannot_escape_the_output_directory():
    assert sanitize_stem("../a\\b: c") == "_a_b_ c"
    assert sanitize_stem("..") == "untitled"
    assert len(sanitize_stem("é" * 500).encode()) <= 200
