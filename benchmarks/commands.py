"""Time the commands that have no baseline, at 1x and 10x input size, on both databases.

python -m benchmarks.commands [--only sqlite|postgresql]
The 1x input is 409 chorales, the 42 movements with one seed, and a solo of 200 bars.
"""

import argparse
from contextlib import closing

from analysis.io.chorales import list_chorale_files
from benchmarks.harness import DATA_DIRECTORY, create_workspace, print_table_header, print_table_row
from benchmarks.inputs import SCALE_FACTOR, build_long_solo
from tests.support.servers import Postgres

COMMANDS = """
    import chorales --corpus chorales
    corpus list chorales
    fit boltzmann --corpus chorales --name fitted
    fit phrases --corpus chorales --name fitted --max-states 3 --restarts 1
    figure --corpus chorales
    import suites --corpus suites
    generate --corpus suites --seed {seeds}
    export 6 --out exported
    evaluate --corpus suites --seed {seeds}
    compare counterpoint paper --corpus suites --seed {seeds}
    generate long.musicxml
    generate long.musicxml --realize
    generate long.musicxml --to pdf,midi
    regenerate 1 --bars 5-8
    params export counterpoint --out exported.json
    params import exported.json --name again
    jobs show 1
""".strip().splitlines()


def time_commands(database_url: str | None, copy_count: int) -> list[str]:
    with create_workspace(database_url) as workspace:
        (workspace.directory / "suites").symlink_to(DATA_DIRECTORY / "cello-suites")
        (workspace.directory / "long.musicxml").write_bytes(build_long_solo(200 * copy_count))
        (workspace.directory / "chorales").mkdir()
        for copy in range(copy_count):
            for path in list_chorale_files():
                (workspace.directory / "chorales" / f"{copy}-{path.name}").symlink_to(path)
        workspace.time_cli("migrate")
        commands = (command.format(seeds=f"1-{copy_count}").split() for command in COMMANDS)
        timings = [workspace.time_cli(*command) for command in commands]
    return [f"{timing.seconds:.1f} s, {timing.megabytes:.0f} MB" for timing in timings]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    only = parser.parse_args().only
    columns: dict[str, list[str]] = {}
    if only != "postgresql":
        columns |= {f"SQLite, {scale}×": time_commands(None, scale) for scale in (1, SCALE_FACTOR)}
    if only != "sqlite":
        with closing(Postgres()) as server:
            for scale in (1, SCALE_FACTOR):
                columns[f"PostgreSQL, {scale}×"] = time_commands(server.new_database(), scale)
    print_table_header(["Command", *columns])
    for command, *cells in zip(COMMANDS, *columns.values(), strict=True):
        print_table_row([f"`{command.strip().format(seeds='1-N')}`", *cells])


if __name__ == "__main__":
    main()
