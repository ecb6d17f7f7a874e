"""A score's notes as rows, with their scale degrees and chord membership."""

from analysis.harmony import note_roles
from analysis.harmony.tables import Harmonies
from analysis.score.table import Score
from store.queries.columns import Columns, build_note_columns


def build_piece_note_columns(score: Score, harmonies: Harmonies | None) -> Columns:
    """Return the columns of `piece_notes`."""
    notes = score.notes
    columns = build_note_columns(score.bars, notes)
    next_rows = note_roles.find_next_notes(notes).tolist()
    for name, values in (("next_midi", notes.midi.tolist()), ("next_name", columns["name"])):
        columns[name] = [None if row == note_roles.NO_NOTE else values[row] for row in next_rows]
    if harmonies is not None:
        note_harmonies = harmonies[harmonies.at(notes.onset)]
        columns["degree"] = note_roles.compute_scale_degrees(notes.tpc, note_harmonies.tonic)
        columns["in_chord"] = note_roles.is_chord_tone(notes.midi, note_harmonies)
    notation_columns = {"part": notes.part + 1, "staff": notes.staff, "voice": notes.voice}
    return columns | notation_columns | {"fermata": notes.fermata}
