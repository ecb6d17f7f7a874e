"""Regression cases: small files and their expected values, from the reference data."""

import csv

from analysis.errors import UserError
from analysis.io.dcml.reader import NOTES_SUFFIX, read_movement
from analysis.io.load import ParsedPiece, read_pieces
from tests.analysis.io.snippets import (
    list_played_pitches,
    parse_figure_texts,
    parse_piece,
    to_quarters,
)
from tests.support.data import require_test_data


def compute_actual_value(check, path):
    data, name = path.read_bytes(), path.name
    if name.endswith(NOTES_SUFFIX):
        data, name = read_movement(path).document, "tables.musicxml"
    if check == "pieces":
        return str(sum(isinstance(piece, ParsedPiece) for piece in read_pieces(data, name)))
    score = parse_piece(data, name)
    notes = score.notes.drop_grace_notes()
    if check == "title":
        return score.title
    if check == "played":
        return " ".join(map(str, list_played_pitches(data, name)))
    if check == "absent":
        return notes.midi.tolist()
    pairs = sorted(zip(to_quarters(notes.onset), notes.midi.tolist(), strict=True))
    if check == "figures":
        pairs = parse_figure_texts(data, name).items()
    return " ".join(f"{round(float(time), 3):g}:{value}" for time, value in pairs)


def test_every_case_holds():
    table = require_test_data("../cases/cases.tsv")
    cases = list(csv.DictReader(table.read_text("utf-8").splitlines(), delimiter="\t"))
    wrong = {}
    for name, check, expected, may_refuse in map(dict.values, cases):
        try:
            value = compute_actual_value(check, table.with_name(name))
        except UserError as error:
            if may_refuse != "yes":
                wrong[name] = str(error)
            continue
        if int(expected) in value if check == "absent" else value != expected:
            wrong[name] = value
    assert cases
    assert not wrong, "\n".join(map(str, wrong.items()))
