"""The headings and movements of a printed score or part."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering.engraving.part_extraction import extract_part
from analysis.rendering.options import Cues, Layout
from analysis.rendering.roles import get_solo_index, resolve_part_names
from analysis.rendering.tempo import format_metronome_mark
from analysis.rendering.titles import find_da_capo_movements, read_credits, split_title
from analysis.score.table import Score


@dataclass(frozen=True)
class PrintedMovement:
    heading: str  # empty if the title already names the movement
    document: Element
    score: Score  # with all parts, even when `document` is a single part
    tempo_mark: str
    closing_text: str  # such as "Menuet I da capo"
    in_pair: bool
    ends_pair: bool


@dataclass(frozen=True)
class PrintContents:
    title: str
    subtitle: str
    composer: str
    part_name: str  # empty in a full score
    rights: str
    movements: list[PrintedMovement]

    @property
    def name(self) -> str:
        return " · ".join(filter(None, (self.subtitle, self.title, self.part_name)))


def build_full_score(
    title: str | None, documents: Sequence[Element], tempo: float | None
) -> PrintContents:
    """Return a book of movements named `title`, or a single piece if `title` is None."""
    scores = [read_score(document) for document in documents]
    works, names = zip(*map(split_title, scores), strict=True)
    da_capo_flags = find_da_capo_movements(names)
    movements = [
        PrintedMovement(
            heading="" if title is None else names[index] or str(index + 1),
            document=documents[index],
            score=scores[index],
            tempo_mark=format_metronome_mark(documents[index], scores[index], tempo),
            closing_text=f"{names[index - 1]} da capo" if is_second else "Fine" * is_first,
            in_pair=is_first or is_second,
            ends_pair=is_second,
        )
        for index, (is_second, is_first) in enumerate(pairwise([*da_capo_flags, False]))
    ]
    composer, rights = read_credits(documents)
    return PrintContents(
        title=names[0] if title is None else title,
        subtitle=works[0] if title is None else "",
        composer=composer,
        part_name="",
        rights=rights,
        movements=movements,
    )


def list_score_and_parts(
    full_score: PrintContents, layout: Layout
) -> Iterator[tuple[str, PrintContents]]:
    """Yield (file name suffix before ".pdf", contents) for each PDF that `layout` selects."""
    reference = max(full_score.movements, key=lambda movement: len(movement.score.parts))
    score, solo = reference.score, get_solo_index(reference.document)
    part_count = len(score.parts)
    suffixes: set[str] = set()
    if "score" in layout.part_names or part_count == 1:
        yield "", full_score
    if part_count == 1:
        return
    names = [name for name in layout.part_names if name != "score"]
    selected = range(part_count) if "all" in names else resolve_part_names(score, solo, names)
    for part in sorted(selected):
        role = "second" if part == part_count - 1 else "solo" if part == solo else str(part + 1)
        slug = "-".join(re.findall(r"\w+", score.parts[part].name.lower()))[:40]
        suffix = {"second": "part", "solo": "solo"}.get(role, slug)
        if role.isdecimal() and suffix in {"", "part", "solo", *suffixes}:
            suffix = f"{suffix or 'part'}-{role}"
        suffixes.add(suffix)
        yield f".{suffix}", _build_part_contents(full_score, role, layout.cues)


def _build_part_contents(full_score: PrintContents, role: str, cues: Cues) -> PrintContents:
    movements, names = [], []
    for movement in full_score.movements:
        document, score = movement.document, movement.score
        if len(score.parts) > 1:
            part = max(resolve_part_names(score, get_solo_index(document), [role]))
            names.append(score.parts[part].name)
            document = extract_part(document, score, part, cues)
        movements.append(replace(movement, document=document))
    default_name = {"second": "Second voice", "solo": "Solo"}.get(role, f"Part {role}")
    name = ", ".join(dict.fromkeys(filter(None, names))) or default_name
    return replace(full_score, part_name=name, movements=movements)
