"""Raw MusicXML for the reader's tests, and note tables as plain lists."""

from fractions import Fraction

from analysis.figured_bass.musicxml import read_figures
from analysis.figured_bass.notation import format_stack_text
from analysis.io.load import convert_to_documents, parse_document
from analysis.io.musicxml.reader import read_score
from analysis.rendering.audio.performance import build_performance
from analysis.score.table import QUARTER
from analysis.theory.pitch import format_note_name

THREE_FOUR_ATTRIBUTES = (
    "<attributes><divisions>1</divisions>"
    "<time><beats>3</beats><beat-type>4</beat-type></time></attributes>"
)


def make_note(name="C4", duration=1, *, before="", after="", attributes=""):
    pitch = f"<pitch><step>{name[0]}</step><octave>{name[1:]}</octave></pitch>"
    length = "" if duration is None else f"<duration>{duration}</duration>"
    return f"<note {attributes}>{before}{pitch}{length}{after}</note>"


def make_barline(content, side="right"):
    return f'<barline location="{side}">{content}</barline>'


def make_document(*parts, opening=THREE_FOUR_ATTRIBUTES):
    """Return a MusicXML file. Each of `parts` is a list of the XML contents of its measures."""
    part_list = music = ""
    for number, measures in enumerate(parts, start=1):
        part_list += f'<score-part id="P{number}"><part-name>Viol {number}</part-name></score-part>'
        music += f'<part id="P{number}">'
        for row, content in enumerate(measures):
            music += f'<measure number="{row + 1}">{opening * (row == 0)}{content}</measure>'
        music += "</part>"
    return f"<score-partwise><part-list>{part_list}</part-list>{music}</score-partwise>".encode()


def parse_tree(data, name):
    data = data.encode() if isinstance(data, str) else data
    return parse_document(convert_to_documents(data, name)[0])


def parse_piece(data, name="piece.musicxml"):
    return read_score(parse_tree(data, name))


def to_quarters(ticks):
    return [Fraction(tick, QUARTER) for tick in ticks.tolist()]


def list_notes(notes):
    """Return (onset, duration, name) of each note, with times in quarter notes."""
    names = map(format_note_name, notes.midi.tolist(), notes.tpc.tolist(), strict=False)
    return list(zip(to_quarters(notes.onset), to_quarters(notes.duration), names, strict=True))


def select_columns(table, *names):
    return {name: getattr(table, name).tolist() for name in names}


def format_onsets(score):
    """Format the onsets and note names of `score` as "0:C4 1/2:D4"."""
    return " ".join(f"{onset}:{name}" for onset, _, name in list_notes(score.notes))


def list_played_pitches(data, name="piece.musicxml"):
    """Return the MIDI pitches in playback order, with repeats expanded."""
    return build_performance(parse_tree(data, name)).notes.midi.tolist()


def parse_figure_texts(data, name="piece.musicxml"):
    """Return the figures as text, keyed by onset in quarter notes."""
    root = parse_tree(data, name)
    stacks = read_figures(root, read_score(root).bars)
    return {Fraction(time, QUARTER): format_stack_text(stack) for time, stack in stacks.items()}
