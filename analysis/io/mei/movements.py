"""Join the movements of an MEI work into one draft."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from analysis.io.draft import Draft, StaffBar
from analysis.io.musicxml import signs
from analysis.score.limits import MAX_BARS, MAX_PARTS, check_limit

# MusicXML has no sign for the start of a movement; other programs ignore this one.
MOVEMENT_SIGN = '<sound><play><other-play type="movement"/></play></sound>'


def join_movements(movements: list[Draft], titles: list[str]) -> Draft:
    """Return `movements` in sequence, each with a heading and a final bar line.

    A movement whose entry in `titles` is empty is headed by its number.
    """
    if len(movements) == 1:
        return movements[0]
    work = Draft()
    has_expansion = any(movement.playback_order for movement in movements)
    transposed_staves: set[Hashable] = set()
    for number, (movement, title) in enumerate(zip(movements, titles, strict=True), start=1):
        offset = len(work.bars)
        check_limit(offset + len(movement.bars), MAX_BARS, "bars")
        _merge_staves(work, movement)
        first_bar = movement.bars[0]
        first_bar.starts_movement, movement.bars[-1].style = True, "light-heavy"
        for staff in movement.staves:  # a key or transposition does not outlast its movement
            content = first_bar.staves[staff]
            content.keys.insert(0, (0, 0))
            if staff in transposed_staves:
                content.signs.insert(0, (0, signs.format_transposition(0)))
            staff_signs = (sign for bar in movement.bars for _, sign in bar.staves[staff].signs)
            if any("<transpose>" in sign for sign in staff_signs):
                transposed_staves.add(staff)
        heading = signs.format_words(title or f"Movement {number}")
        first_bar.staves[next(iter(work.staves))].signs.insert(0, (0, heading + MOVEMENT_SIGN))
        work.bars += movement.bars
        sections = movement.playback_order or [range(len(movement.bars))]
        for rows in sections if has_expansion else ():
            work.playback_order.append(range(rows.start + offset, rows.stop + offset))
            if rows in movement.repeating_sections or not movement.playback_order:
                work.repeating_sections.add(work.playback_order[-1])
    return work


def _merge_staves(work: Draft, movement: Draft) -> None:
    """Add the staves of `movement` to `work`, and give them the ids that they have there.

    A staff continues the one of the same name, else the one of the same number.
    """
    name_counts = Counter(work.staves.values()) | Counter(movement.staves.values())
    ids_by_name = {name: staff for staff, name in work.staves.items() if name_counts[name] == 1}
    ids = {s: ids_by_name[n] for s, n in movement.staves.items() if n and n in ids_by_name}
    for staff, name in movement.staves.items():
        if staff not in ids:
            ids[staff] = (staff, len(work.bars)) if staff in ids.values() else staff
        if ids[staff] not in work.staves and staff in movement.braces:
            work.braces[ids[staff]] = movement.braces[staff]
        work.staves[ids[staff]] = work.staves.get(ids[staff]) or name
    check_limit(len(work.staves), MAX_PARTS, "parts")
    movement.staves = {ids[staff]: name for staff, name in movement.staves.items()}
    for bar in movement.bars:
        bar.staves = defaultdict(StaffBar, {ids[s]: c for s, c in bar.staves.items() if s in ids})
