"""Seeded mutations of a valid file of each format give a score or a one-line `UserError`."""

import random
import re

import pytest

from analysis.errors import UserError
from analysis.io.dcml.reader import read_corpus_movements
from tests.analysis.io import test_mei
from tests.analysis.io.snippets import make_document, make_note
from tests.analysis.io.test_bad_files import get_import_error, make_zip
from tests.analysis.io.test_dcml_signs import build_tables
from tests.analysis.io.test_formats import ABC, KERN, MEI, MUSICXML
from tests.analysis.io.test_midi import AIR, make_midi

MUTATION_COUNT = 60
TOKEN_PATTERN = re.compile(rb"[A-Za-z.]+|\d+|(?s:.)")
# In XML, only values are mutated, so that most mutants are well-formed.
XML_TOKEN_PATTERN = re.compile(rb'(?<==")[^"<>]*(?=")|(?<=>)[^<>\s]+(?=<)')
EXTREME_VALUES = (b"", b"0", b"-1", b"0.5", b"1/0", b"99", b"9" * 25, b"nan", b"x", "é".encode())
MOVEMENTS = ("scordatura", "stopped harmonic", "cue layer", "span", "two bars", "octave line")
TABLES = build_tables(
    "end|fine",
    "|segno",
    "||segno|fine",
    notes=("1|0|0|62|2|1|1|0|grace16|1/16|4", "1|0|1/2|60|0|1|1|1", "2|1/4|1/2|48|0|2|1|2"),
    chords=("1|0|1|6|5", "2|3/8|2|#"),
)
SAMPLES = {
    "a.xml": MUSICXML if isinstance(MUSICXML, bytes) else MUSICXML.encode(),
    "a.mxl": make_zip({"a.xml": make_document([make_note()])}),
    "a.mei": MEI.encode(),
    "work.mei": test_mei.make_work(*((n, test_mei.NOTE_CASES[n][0]) for n in MOVEMENTS)).encode(),
    "a.abc": ABC.encode() + b'V:2\nP:A\n|:"G7"{/d}(3GAB [C!style=harmonic!F]2-C>D|1 z6:|2 Z|\n',
    "a.krn": KERN.encode(),
    "a.mid": make_midi(AIR),
    "a.rntxt": b"Time Signature: 3/4\nm0 b3 g: V\nm1 i b2.5 iio6 :||\nm2 = m1\nm3a F: V7 b3 NC\n",
    **TABLES,
}


def mutate_tokens(data, rng):
    """Replace up to three tokens with an extreme value or another token of `data`."""
    pattern = XML_TOKEN_PATTERN if data.startswith(b"<") and rng.random() < 0.9 else TOKEN_PATTERN
    for _ in range(rng.randint(1, 3)):
        tokens = list(pattern.finditer(data))
        target = rng.choice(tokens)
        value = rng.choice([rng.choice(EXTREME_VALUES), rng.choice(tokens)[0]])
        data = data[: target.start()] + value + data[target.end() :]
    return data


def get_parse_error(data, name):
    if name in TABLES:
        try:
            data, name = read_corpus_movements(TABLES | {name: data})[0].document, "a.xml"
        except UserError as error:
            return str(error)
    return get_import_error(data, name)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_file_is_read_or_gives_a_one_line_error(name):
    assert get_parse_error(SAMPLES[name], name) is None
    rng = random.Random(name)
    for _ in range(MUTATION_COUNT):
        data = mutate_tokens(SAMPLES[name], rng)
        message = get_parse_error(data, name)
        assert message is None or re.fullmatch(r".{8,240}[^\s:,]", message), data
