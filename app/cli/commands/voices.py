"""The `voices` commands: listing, naming, starring and removing stored voices."""

from typing import Annotated

import typer

from app.cli.options import MAX_ID, FormatOption, VoiceIdArgument, YesOption
from app.cli.output import confirm_removal, print_records, print_status
lazy from app.services.connection import connect_database
lazy from app.services.library import find_unique_piece
lazy from app.services.voice_library import describe_voice_removal, label_voice, remove_voices
lazy from store.queries.library import list_voice_summaries
lazy from store.queries.paging import PageRange

commands = typer.Typer(
    name="voices", help="List, name, star or remove stored voices.", no_args_is_help=True
)

VoiceIdsArgument = Annotated[list[int], typer.Argument(metavar="VOICE", min=1, max=MAX_ID)]


@commands.command("list")
def list_voices(
    piece: Annotated[str | None, typer.Argument(help="Only this piece's.")] = None,
    starred: Annotated[bool, typer.Option("--starred", help="Only the starred ones.")] = False,
    row_format: FormatOption = "table",
) -> None:
    """The stored voices, newest first, with when they were made and what changed."""
    database = connect_database(create=False)
    piece_id = find_unique_piece(database, piece).id if piece else None
    with database.read() as connection:
        page = PageRange(limit=MAX_ID)
        summaries = list_voice_summaries(connection, page, piece_id=piece_id, starred=starred).items
    rows = []
    for voice in summaries:
        row = {
            "voice": voice.id,
            "piece": voice.piece,
            "name": voice.name,
            "starred": voice.starred,
            "params": voice.params,
            "options": voice.non_default_options,
            "made": voice.created_at.isoformat(),
            "parent": voice.parent_id,
            "change": voice.change,
        }
        if row_format == "table":
            row["starred"] = "*" * voice.starred
            row["made"] = f"{voice.created_at.astimezone():%Y-%m-%d %H:%M}"
        rows.append(row)
    print_records(rows, row_format)
    if not rows:
        print_status("No voices found.")


@commands.command("rename")
def rename_voice(
    voice_id: VoiceIdArgument, name: Annotated[str, typer.Argument(help='"" for none.')]
) -> None:
    """Give a voice a name."""
    _label_voices([voice_id], name=name)


@commands.command("star")
def star_voices(voice_ids: VoiceIdsArgument) -> None:
    """Mark voices as the ones to keep."""
    _label_voices(voice_ids, starred=True)


@commands.command("unstar")
def unstar_voices(voice_ids: VoiceIdsArgument) -> None:
    """Remove the star from voices."""
    _label_voices(voice_ids, starred=False)


@commands.command("remove")
def remove_voices_command(voice_ids: VoiceIdsArgument, skip_prompt: YesOption = False) -> None:
    """Remove voices. Edits that were made from them stay."""
    database = connect_database(create=False)
    removal = remove_voices(database, voice_ids, dry_run=True)
    edits_note = f" Later edits stay: {', '.join(map(str, removal.edits))}." * bool(removal.edits)
    confirm_removal(f"Remove {describe_voice_removal(removal)}?{edits_note}", skip_prompt)
    removal = remove_voices(database, voice_ids, dry_run=False)
    print_status(f"Removed {describe_voice_removal(removal)}.")


def _label_voices(
    voice_ids: list[int], *, name: str | None = None, starred: bool | None = None
) -> None:
    database = connect_database(create=False)
    for voice_id in voice_ids:
        label_voice(database, voice_id, name=name, starred=starred)
        print_status(f"Changed voice {voice_id}.")
