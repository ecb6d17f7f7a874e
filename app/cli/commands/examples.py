"""The `examples` command: copies the score files that the manual's examples use."""

import shutil
from pathlib import Path

import typer

from analysis.io.bundled import list_demo_files
from analysis.io.chorales import list_chorale_files
from app.cli.options import OutputOption
from app.cli.output import print_status

# Taking every 17th chorale gives a corpus of 25, which imports and fits in seconds.
CHORALE_STEP = 17

commands = typer.Typer()


@commands.command("examples")
def copy_examples(output_path: OutputOption = Path("examples")) -> None:
    """Copy some scores to try things on: solos and chorales. Needs no network."""
    examples = {"solos": list_demo_files(), "chorales": list_chorale_files()[::CHORALE_STEP]}
    for kind, files in examples.items():
        directory = output_path / kind
        directory.mkdir(parents=True, exist_ok=True)
        missing_files = [file for file in files if not (directory / file.name).exists()]
        for file in missing_files:
            shutil.copyfile(file, directory / file.name)
        print_status(f"{directory}: copied {len(missing_files)} of {len(files)} scores")
