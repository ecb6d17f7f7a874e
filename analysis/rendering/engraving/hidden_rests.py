"""Normalization of voices that a file pads with invisible rests."""

from itertools import groupby, pairwise

from lxml import etree

from analysis.io.musicxml.events import Element, Event, iter_part_events

TIMED_TAGS = ("note", "backup", "forward")


def normalize_hidden_rests(part: Element) -> None:
    if not part.xpath("measure/note[@print-object='no']/rest"):
        return
    for _, bar in groupby(list(iter_part_events(part)), key=lambda event: event.bar):
        events = list(bar)
        notes = [event for event in events if event.element.tag == "note"]
        rests = [note for note in notes if "rest" in note.children]
        hidden = [rest for rest in rests if rest.element.get("print-object") == "no"]
        padding = {rest.element for rest in hidden}
        visible = sorted((n for n in notes if n.element not in padding), key=lambda n: n.start)
        if hidden and _are_voices_alternating(visible, events):
            _merge_voices(visible, events)
        else:
            for rest in hidden:
                if any(_starts_during_rest(note, rest) for note in visible):
                    _convert_to_forward(rest.element)


def _are_voices_alternating(notes: list[Event], events: list[Event]) -> bool:
    """Return whether unbeamed notes of several voices fill the bar in sequence (bariolage)."""
    timed_rows = [row for row, event in enumerate(events) if event.element.tag in TIMED_TAGS]
    end = max(event.start + event.duration for event in events if event.element.tag == "note")
    return (
        len(timed_rows) == timed_rows[-1] - timed_rows[0] + 1
        and len({note.element.findtext("voice") for note in notes}) > 1
        and len({note.element.findtext("staff") for note in notes}) == 1
        and all(note.duration and "time-modification" not in note.children for note in notes)
        and any("beam" not in note.children for note in notes)
        and (notes[0].start, notes[-1].start + notes[-1].duration) == (0, end)
        and all(a.start + a.duration == b.start for a, b in pairwise(notes))
    )


def _merge_voices(notes: list[Event], events: list[Event]) -> None:
    """Merge `notes` into one voice, to be rebeamed. As separate voices their beams would cross."""
    first, *others = (event.element for event in events if event.element.tag in TIMED_TAGS)
    measure = next(first.iterancestors())
    index, voice = measure.index(first), notes[0].element.findtext("voice")
    measure[index : index + 1 + len(others)] = [note.element for note in notes]
    for note in notes:
        etree.strip_elements(note.element, "stem", "beam")
        for voice_element in note.element.iterchildren("voice"):
            voice_element.text = voice


def _starts_during_rest(note: Event, rest: Event) -> bool:
    same_voice = note.element.findtext("voice") == rest.element.findtext("voice")
    is_during = rest.start <= note.start < rest.start + rest.duration
    return same_voice and is_during and note.duration > 0


def _convert_to_forward(rest: Element) -> None:
    """Convert `rest` to `<forward>`.

    Verovio ignores a `<backup>` within a voice, and would draw the notes after the rest too late.
    """
    rest.tag = "forward"
    rest.attrib.clear()
    rest[:] = rest.xpath("duration | voice | staff")
