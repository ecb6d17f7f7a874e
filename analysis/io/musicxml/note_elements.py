"""Format a `<note>` and its children. Every note that the package writes comes from here."""

from collections.abc import Iterable

from analysis.theory.pitch import get_alter, get_letter

REST = "<rest/>"
WHOLE_BAR_REST = '<rest measure="yes"/>'


def format_note(
    pitch_or_rest: str,
    duration: int | None,
    voice: int,
    note_type: str,
    *,
    note_id: str = "",
    hidden: bool = False,
    slashed: bool = False,
    is_cue: bool = False,
    in_chord: bool = False,
    ties: str = "",
    accidental: str = "",
    time_modification: str = "",
    stem: str = "",
    notehead: str = "",
    staff: int = 0,
    beams: str = "",
    notations: str = "",
    lyrics: str = "",
) -> str:
    """Return a `<note>` with its children in schema order; a `duration` of None is a grace note.

    `accidental`, `stem` and `notehead` are element text, `notations` holds the children of
    `<notations>`, and the other strings except `note_id` are complete elements.
    """
    attributes = (note_id and f' id="{note_id}"') + ' print-object="no"' * hidden
    grace = '<grace slash="yes"/>' if slashed else "<grace/>"
    children = (
        grace if duration is None else "",
        "<cue/>" * is_cue,
        "<chord/>" * in_chord,
        pitch_or_rest,
        "" if duration is None else format_duration(duration),
        "" if is_cue else ties,
        f"<voice>{voice}</voice>",
        note_type,
        accidental and f"<accidental>{accidental}</accidental>",
        time_modification,
        stem and f"<stem>{stem}</stem>",
        notehead and f"<notehead>{notehead}</notehead>",
        f"<staff>{staff}</staff>" if staff else "",
        beams,
        notations and f"<notations>{notations}</notations>",
        lyrics,
    )
    return f"<note{attributes}>{''.join(children)}</note>"


def format_pitch(tpc: int, octave: int, *, write_zero_alter: bool = False) -> str:
    alter = f"<alter>{get_alter(tpc)}</alter>" if get_alter(tpc) or write_zero_alter else ""
    return f"<pitch><step>{get_letter(tpc)}</step>{alter}<octave>{octave}</octave></pitch>"


def format_duration(divisions: float) -> str:
    text = divisions if isinstance(divisions, int) else f"{divisions:.12g}"
    return f"<duration>{text}</duration>"


def format_cursor_move(divisions: float, *, voice: int = 0) -> str:
    """Return a `<forward>` if `divisions` is positive, else a `<backup>`."""
    tag = "forward" if divisions > 0 else "backup"
    voice_element = f"<voice>{voice}</voice>" if voice else ""
    return f"<{tag}>{format_duration(abs(divisions))}{voice_element}</{tag}>"


def format_note_type(name: str, dots: int = 0) -> str:
    return f"<type>{name}</type>" + "<dot/>" * dots


def format_ties(tag: str, *, stop: bool, start: bool) -> str:
    """Return the ties of a note; `tag` is "tie" for the sound or "tied" for the notation."""
    return f'<{tag} type="stop"/>' * stop + f'<{tag} type="start"/>' * start


def format_time_modification(actual: int, normal: int, normal_type: str = "") -> str:
    unit = normal_type and f"<normal-type>{normal_type}</normal-type>"
    counts = f"<actual-notes>{actual}</actual-notes><normal-notes>{normal}</normal-notes>"
    return f"<time-modification>{counts}{unit}</time-modification>"


def format_beams(types: Iterable[str]) -> str:
    return "".join(f'<beam number="{level}">{text}</beam>' for level, text in enumerate(types, 1))
