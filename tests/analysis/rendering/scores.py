"""Scores for the rendering tests, and parsers of the rendered output."""

import io
import re
import subprocess
from collections import defaultdict
from functools import cache

import mido
import numpy as np
import soundfile
from lxml import etree
from PIL import Image

from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from analysis.io.musicxml.writer import add_part
from analysis.parameters.builtins import DEFAULT_VOICE, load_builtin
from analysis.rendering.formats import render_document
from analysis.rendering.options import DEFAULT_PLAYBACK
from analysis.rendering.written import iter_note_ids
from analysis.score.instruments import INSTRUMENTS
from tests.support.data import require_test_data
from tests.support.engines import run_voice_engine
from tests.support.servers import require_program
from tests.support.tunes import build_tune_xml

SOLO, BASS = "G3 B3 D4 | C4*3", "G2*3 | E2 A2 C3"
REPEAT = '<barline location="right"><repeat direction="backward"/></barline>'
# The step that each clef names, counted from C0, by its glyph at full and at reduced size.
CLEF_STEPS = {"E050": 32, "E07A": 32, "E05C": 28, "E07B": 28, "E062": 24, "E07C": 24}


def make_duet(solo=SOLO, bass=BASS, *, repeated=False, **options):
    document = parse_document(build_tune_xml(*filter(None, (solo, bass)), **options))
    if repeated:
        append_xml(document, "part/measure[last()]", REPEAT)
    return document


def append_xml(document, path, xml):
    """Append `xml` to every element at `path`."""
    for element in document.xpath(path):
        element.append(etree.fromstring(xml))


def insert_xml_before(document, path, xml):
    for element in document.xpath(path):
        element.addprevious(etree.fromstring(xml))


def list_movement_names(suite=""):
    return sorted(
        path.stem for path in require_test_data("cello-suites").glob(f"{suite}*.musicxml")
    )


@cache
def load_movement_duet(name):
    """Return a movement of the cello suites with its default second voice."""
    document = parse_document(require_test_data(f"cello-suites/{name}.musicxml").read_bytes())
    score, parameters = read_score(document), load_builtin(DEFAULT_VOICE)
    voice = run_voice_engine(score, parameters, seed=1)
    add_part(document, score, voice.notes, instrument=INSTRUMENTS["cello"])
    return document


def read_midi(content):
    return mido.MidiFile(file=io.BytesIO(content), charset="utf-8")


def parse_midi_notes(content):
    """Return the sorted (onset, pitch, duration), in quarters, of each track that has notes."""
    file, tracks = read_midi(content), []
    for track in file.tracks:
        tick, open_notes, notes = 0, defaultdict(list), []
        for message in track:
            tick += message.time
            if message.type == "note_on":
                assert not open_notes[message.note], "a pitch is struck while it sounds"
                open_notes[message.note].append(tick)
            elif message.type == "note_off":
                start = open_notes[message.note].pop(0)
                quarter = file.ticks_per_beat
                notes.append((start / quarter, message.note, (tick - start) / quarter))
        assert not any(open_notes.values())
        tracks.append(sorted(notes))
    return [notes for notes in tracks if notes]


def render_samples(document, playback=DEFAULT_PLAYBACK, audio_format="wav"):
    return soundfile.read(
        io.BytesIO(render_document(document, [audio_format], playback)[f".{audio_format}"])
    )


def get_written_pitches(document):
    """Return diatonic steps from C0, keyed by note id."""
    return {
        name: "CDEFGAB".index(note.findtext("*/step")) + 7 * int(note.findtext("*/octave"))
        for note, name in iter_note_ids(document)
        if note.find("pitch") is not None
    }


def read_engraved_pitches(svg):
    """Return steps from C0 by note id, from each note head's height and the preceding clef."""

    def get_xy(use):
        return tuple(map(int, re.findall(r"-?\d+", use.get("transform"))[:2]))

    pitches = {}
    for system in svg.iterfind(".//*[@class='system']"):
        staves = defaultdict(list)
        for measure in system.iterfind(".//*[@class='measure']"):
            for row, staff in enumerate(measure.iterfind("*[@class='staff']")):
                staves[row] += staff.xpath(".//*[@class='clef' or @class='notehead']/*[@href]")
        for glyphs in staves.values():
            for glyph in sorted(glyphs, key=get_xy):
                if glyph.getparent().get("class") == "clef":
                    step, clef_y = CLEF_STEPS[glyph.get("href")[1:5]], get_xy(glyph)[1]
                else:
                    pitches[glyph.xpath("../../@id")[0]] = step + (clef_y - get_xy(glyph)[1]) / 90
    return pitches


def run_poppler(tool, pdf, *arguments):
    command = [require_program(tool), *arguments]
    return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout


def rasterize_pages(content, *, dpi):
    """Return a boolean mask of the non-white pixels of each page of the PDF `content`."""
    pixels = run_poppler("pdftoppm", content, "-gray", "-r", str(dpi), "-")
    images = re.split(rb"(?=P5\n\d+ \d+\n255\n)", pixels)
    return [np.asarray(Image.open(io.BytesIO(image))) < 250 for image in images[1:]]


def find_by_class(svg, name):
    return etree.fromstring(svg).xpath(f"//*[* and starts-with(concat(@class, ' '), '{name} ')]")


def extract_page_texts(pdf):
    pages = run_poppler("pdftotext", pdf, "-", "-").decode().split("\f")[:-1]
    return [" ".join(page.split()) for page in pages]
