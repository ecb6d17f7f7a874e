"""Conversion between RomanText numerals and chords, using music21's interpretation."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

lazy from music21.exceptions21 import Music21Exception
lazy from music21.roman import Minor67Default, RomanNumeral

from analysis.errors import UserError
from analysis.harmony.annotations.romans import format_roman, list_suspensions
from analysis.harmony.annotations.tables import Label
from analysis.theory.chords import CHORD_FIFTHS, FIGURES, QUALITIES, Chord, find_nearest_quality
from analysis.theory.keys import Key
from analysis.theory.pitch import compute_tpc, format_tpc

# music21 parses almost any text as a chord, so this pattern rejects typos first.
_ROOT = r"[#b-]{0,3}(IV|VI{0,2}|I{1,3}|iv|vi{0,2}|i{1,3}|N)"
_FIGURE = r"(/?o|[ø°+Md#b-]|maj|/?\d|\[((no|add)?[#b-]*\d\d?|(no\d\d?){2,4})\])"
NUMERAL_PATTERN = re.compile(
    rf"({_ROOT}|It|Ger|Fr|Sw|Cad){_FIGURE}{{0,12}}(?P<targets>(/{_ROOT}o?){{0,3}})"
)
MINOR_THIRD_QUALITIES = ("minor", "diminished", "half-diminished")
# For the root, third, fifth and seventh: the steps above the root that can substitute for it.
SUBSTITUTE_STEPS = ((0,), (2, 3, 1), (4, 5, 3), (6,))


@lru_cache(maxsize=4096)
def parse_numeral(
    text: str, key: Key, sixth: str = "cautionary", seventh: str = "cautionary"
) -> Label:
    """Parse `text` in `key`; a chord that is not a triad or seventh gets the nearest quality.

    `sixth` and `seventh` name the music21 `Minor67Default` for those degrees in minor.
    """
    if not (match := NUMERAL_PATTERN.fullmatch(text)):
        raise UserError(f"{text[:40]!r} is not a Roman numeral")
    name = format_tpc(key.tonic)
    tonic = name[0] + name[1:].replace("b", "-")
    numeral = RomanNumeral(
        text,
        tonic.lower() if key.minor else tonic,
        sixthMinor=Minor67Default[sixth.upper()],
        seventhMinor=Minor67Default[seventh.upper()],
    )
    root, bass, *sounding = (
        compute_tpc(pitch.step, int(pitch.alter))
        for pitch in (numeral.root(), numeral.bass(), *numeral.pitches)
    )
    steps = {(tone - root) * 4 % 7: tone for tone in sounding}
    if 0 not in steps and (neighbour := re.search(r"\[add[#b-]*([27])\]", text)):
        steps[0] = steps.pop(int(neighbour[1]) - 1, root)  # a suspension replaces the root
    third = -3 if numeral.impliedQuality in MINOR_THIRD_QUALITIES else 4
    fifth = -6 if numeral.impliedQuality.endswith("diminished") else 1
    intervals = [0, steps.get(2, root + third) - root, steps.get(4, root + fifth) - root]
    quality = find_nearest_quality([*intervals, steps[6] - root] if 6 in steps else intervals)
    default_tones = (root + CHORD_FIFTHS[quality]).tolist()[: 3 + (6 in steps)]
    tones = tuple(
        next((steps.pop(step) for step in substitutes if step in steps), tone)
        for tone, substitutes in zip(default_tones, SUBSTITUTE_STEPS, strict=False)
    )
    chord = Chord(root, quality, tones.index(bass) if bass in tones else 0)
    return Label(key, chord, tones, text, _parse_targets(match["targets"][1:], key, sixth, seventh))


@lru_cache(maxsize=4096)
def format_numeral(chord: Chord, tones: tuple[int, ...], key: Key, applied_to: str) -> str:
    """Return the first spelling that music21 parses back to `chord` with the same `tones`.

    `applied_to` is the part of the numeral after its slash, or "". The program's own numeral can
    fail because music21 takes the seventh from the scale, so that IV7 is not always a dominant
    seventh. A suspension that has no spelling is written as its resolution.
    """
    target = (key, *_parse_targets(applied_to, key))[-1]
    suffix = f"/{applied_to}" if applied_to else ""
    for spelling in _generate_spellings(chord, target):
        if _is_spelling_of(spelling + suffix, chord, chord.tones, key):
            texts = (spelling + changes + suffix for changes in _generate_changes(chord, tones))
            matches = (text for text in texts if _is_spelling_of(text, chord, tones, key))
            return next(matches, spelling + suffix)
    if applied_to:
        return format_numeral(chord, tones, key, "")
    raise UserError(f"RomanText has no numeral for {chord.name} in {key.name}")


def _parse_targets(applied_to: str, key: Key, *minor_degrees: str) -> tuple[Key, ...]:
    """Return the keys that `applied_to`, such as "V/ii", names in `key`, outermost first."""
    if not applied_to:
        return ()
    label = parse_numeral(applied_to, key, *minor_degrees)
    return *label.targets, Key(label.chord.root, QUALITIES[label.chord.quality].tones[1] != 4)


def _is_spelling_of(text: str, chord: Chord, tones: tuple[int, ...], key: Key) -> bool:
    try:
        label = parse_numeral(text, key)
    except UserError, Music21Exception:
        return False
    # An altered third or fifth changes the quality that is read back, so tones are compared.
    return label.tones == tones and label.chord._replace(quality=chord.quality) == chord


def _generate_changes(chord: Chord, tones: tuple[int, ...]) -> Iterator[str]:
    """Yield candidate spellings of the suspensions in `tones`, such as "[no3][add4]"."""
    suspensions = list_suspensions(chord, tones)
    omissions = "".join(f"[no{omitted}]" for omitted, _, _ in suspensions)
    additions = ([f"[add{sign}{added}]" for sign in ("", "b", "#")] for _, added, _ in suspensions)
    for choice in product(*additions):
        yield omissions + "".join(choice)


def _generate_spellings(chord: Chord, key: Key) -> Iterator[str]:
    yield (roman := format_roman(chord, chord.tones, (key,)))
    yield roman.replace("M", "maj").replace("It", "It53")
    quality, degree = QUALITIES[chord.quality], chord.format_degree(key)
    sign = "".join(letter for letter in quality.sign if letter in "oø+")
    figure = FIGURES[len(quality.tones)][chord.inversion]
    prefixes = dict.fromkeys((degree.rstrip("IViv"), "", "b", "#", "bb", "##"))
    alterations = ("", "[b7]", "[#7]", "[bb7]", "[##7]", "[b3]", "[b5]", "[b3][b7]", "[b5][b7]")
    for prefix, alteration in product(prefixes, alterations):
        yield f"{prefix}{degree.lstrip('#b')}{sign}{figure}{alteration}"
