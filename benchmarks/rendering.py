"""Time Suite 1 as MP3 and PDF against baseline commands, then report each format's cost.

python -m benchmarks.rendering [REPEATS]
The baselines need Debian's fluidsynth, timgm6mb-soundfont, lame and musescore3.
"""

import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from analysis.io.load import parse_document, serialize_xml
from analysis.rendering.engraving.part_extraction import keep_parts
from analysis.rendering.options import FORMATS
from benchmarks import harness
from benchmarks.harness import Timing, Workspace, print_table_header, print_table_row

SOUND_FONT = "/usr/share/sounds/sf2/TimGM6mb.sf2"
MIN_MP3_BYTES = 10_000_000  # a smaller file is truncated
COLUMNS = (*harness.COMPARISON_COLUMNS[:4], "CPU, s", "Baseline CPU, s", "CPU ratio")


def time_export(workspace: Workspace, *options: str) -> Timing:
    shutil.rmtree(workspace.directory / "out", ignore_errors=True)
    return workspace.time_cli("export", 1, *options)


def time_fluidsynth_and_lame(workspace: Workspace) -> Timing:
    """Time FluidSynth piped into LAME, so that each program has its own core."""
    (midi,) = (workspace.directory / "midi").iterdir()
    pipeline = 'fluidsynth -niq -T raw -F - "$0" "$1" | lame --quiet -r - baseline.mp3'
    timing = workspace.time_command(shutil.which("sh"), "-c", pipeline, SOUND_FONT, midi)
    if (size := (workspace.directory / "baseline.mp3").stat().st_size) < MIN_MP3_BYTES:
        raise RuntimeError(f"baseline.mp3 has {size:,} bytes; the minimum is {MIN_MP3_BYTES:,}")
    return timing


def write_musescore_job(workspace: Workspace) -> Path:
    """Write one batch job for all scores and second parts, so that MuseScore starts only once."""
    for score in sorted((workspace.directory / "duets").iterdir()):
        document = parse_document(score.read_bytes())
        keep_parts(document, document.findall("part")[-1:])
        score.with_suffix(".part.musicxml").write_bytes(serialize_xml(document))
    scores = sorted((workspace.directory / "duets").iterdir())
    job = workspace.directory / "job.json"
    job.write_text(json.dumps([{"in": str(path), "out": f"{path}.pdf"} for path in scores]))
    return job


def compare_timings(
    label: str, run_cli: Callable[[], Timing], run_baseline: Callable[[], Timing], repeats: int
) -> None:
    pairs = [(run_cli(), run_baseline()) for _ in range(repeats)]
    timing, baseline = map(harness.compute_median, zip(*pairs, strict=True))
    wall = timing.seconds, baseline.seconds, baseline.seconds / timing.seconds
    cpu = timing.cpu_seconds, baseline.cpu_seconds, baseline.cpu_seconds / timing.cpu_seconds
    print_table_row([label, *(f"{value:.2f}" for value in (*wall, *cpu))])


def main(repeats: int) -> None:
    with harness.create_workspace() as workspace:
        suite = sorted(harness.SUITES_DIRECTORY.glob("BWV1007*"))
        workspace.time_cli("generate", *suite, "--out", "duets")
        workspace.time_cli("export", 1, "--book", "--to", "midi", "--out", "midi")
        job = write_musescore_job(workspace)

        musescore = shutil.which("env"), "QT_QPA_PLATFORM=offscreen", "musescore3", "-j", job
        time_musescore = partial(workspace.time_command, *musescore)

        print_table_header(COLUMNS)
        compare_timings(
            "One MP3, against FluidSynth and LAME",
            lambda: time_export(workspace, "--book", "--to", "mp3"),
            lambda: time_fluidsynth_and_lame(workspace),
            repeats,
        )
        for label, options in ("7 scores and 7 parts", ()), ("The same as two books", ("--book",)):
            time_pdf = partial(time_export, workspace, "--to", "pdf", *options)
            compare_timings(f"{label}, against MuseScore 3", time_pdf, time_musescore, repeats)
        print()
        print_table_header(["Input", *FORMATS])
        timings = (time_export(workspace, "--book", "--to", name) for name in FORMATS)
        cells = (f"{t.cpu_seconds:.1f} s, {t.megabytes:.0f} MB" for t in timings)
        print_table_row(["Whole suite", *cells])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
