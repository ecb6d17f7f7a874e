"""Time every workbench page and route, on a typical SQLite database and one ten times as large.

python -m benchmarks.web [--only 1x|10x]
The 1x database has the chorales, a solo of 200 bars, and a run with a job for every piece.
Each cell is the first request, then the median of three more. A route that queues a job is timed
until its response.
"""

import argparse
import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import create_workspace, print_table_header, print_table_row
from benchmarks.inputs import build_long_solo, duplicate_pieces
from store.database import open_database
from tests.app.web.sites import ServerProcess
from tests.support.commands import Shell

type Body = dict[str, Any]  # keyword arguments of `httpx.Client.request`

BAR_COUNTS = {"1x": 200, "10x": 2000}
REPEATS = 3
SQL_REQUEST = {"json": {"sql": "SELECT piece, bar, beat, roman FROM slices LIMIT 20000"}}
CHORD_PAIR_QUERY = "corpus=chorales&from=V7&to=I"
STREAMS_PATH = "/api/pieces/{piece_id}/implied-voices"
GET_PATHS = f"""
    / /?search=bach+bwv2 /pieces/{{piece_id}} /voices/{{voice_id}} /compare
    /compare?voice={{voice_id}}&voice={{other_id}}
    /runs /runs/{{run_id}} /runs/{{run_id}}?offset=400
    /runs/{{pair_run}}/comparison /parameters /parameters/{{reference}} /transitions /sql /api/docs
    /health /api/corpora /api/pieces?limit=500 /api/pieces/{{piece_id}}
    /api/pieces/{{piece_id}}/sheet /api/pieces/{{piece_id}}/passage?onset=9
    /api/voices /api/voices/{{voice_id}}
    /api/voices/{{voice_id}}/measures /api/voices/{{voice_id}}/notes?limit=500
    /api/voices/{{voice_id}}/notes/{{position}} /api/voices/{{voice_id}}/sheet
    /api/voices/{{voice_id}}/sheet?beside={{other_id}} /api/voices/{{voice_id}}/timemap
    /api/voices/{{voice_id}}/recording?format=wav /api/voices/{{voice_id}}/file?format=musicxml
    /api/voices/{{voice_id}}/playback /api/voices/{{voice_id}}/passage?first=0&last=3
    /pieces/{{piece_id}}/edit /voices/{{voice_id}}/edit /corpora/chorales/edit
    /api/voices/{{voice_id}}/plot /api/runs /api/runs/{{run_id}} /api/runs/{{run_id}}/jobs
    /api/runs/{{run_id}}/results /api/runs/{{pair_run}}/comparison /api/parameters
    /api/parameters/{{reference}} /api/parameters/{{reference}}/file
    /api/parameters/{{reference}}/plots/{{plot}} /api/transitions?corpus=chorales&mode=minor
    /api/transitions/occurrences?{CHORD_PAIR_QUERY} /api/cookbook
    /api/pieces/{{piece_id}}/versions /api/pieces/{{piece_id}}/label-states
    /api/pieces/{{piece_id}}/analyses /api/pieces/{{piece_id}}/analysis
    /api/pieces/{{piece_id}}/analysis/file /api/agreement?corpus=files
    /pieces/{{piece_id}}/revealed {STREAMS_PATH} {STREAMS_PATH}/sheet
    {STREAMS_PATH}/timemap {STREAMS_PATH}/playback
    {STREAMS_PATH}/recording?format=wav&only=bass {STREAMS_PATH}/file?format=musicxml
""".split()
# Each of these requests can be sent only once.
ONE_TIME_REQUESTS = (
    ("PATCH", "/api/voices/{voice_id}", {"starred": True}),
    ("PATCH", "/api/pieces/{piece_id}", {"title": "Timed"}),
    ("DELETE", "/api/voices/{voice_id}", None),
    ("DELETE", "/api/pieces/{piece_id}/analyses/{analyst}", None),
    ("DELETE", "/api/pieces/{piece_id}", None),
    ("DELETE", "/api/corpora/{name}?dry_run=true", None),
    ("PATCH", "/api/corpora/{name}", {"name": "timed"}),
)
ONE_TIME_PATH_VALUES = {"name": "chorales", "analyst": "timed"}


def prepare_requests(server: ServerProcess, bar_count: int) -> Iterator[tuple[str, str, Body]]:
    """Populate `server` with test data, then yield each request's name, URL and body."""
    solo = build_long_solo(bar_count)
    piece_id = server.upload(solo, name="long.musicxml")
    labels: Body = {"content": server.client.get(f"/api/pieces/{piece_id}/analysis/file").content}
    server.client.post(f"/api/pieces/{piece_id}/analyses?analyst=timed", **labels)
    pair_run = server.post("/voices", piece_ids=[piece_id], params=["counterpoint", "paper"])
    voice_id, other_id = server.wait_for_results(pair_run)["voice_ids"]
    duet = server.client.get(f"/api/voices/{voice_id}/file").content
    corpus_request = {"corpus": "chorales", "part": "1", "params": ["paper"]}
    run_id = server.post("/voices", **corpus_request)["id"]
    server.post(f"/runs/{run_id}/cancel")
    path_values = {"piece_id": piece_id, "voice_id": voice_id, "other_id": other_id, "position": 5}
    path_values |= {"run_id": run_id, "pair_run": pair_run["id"]}
    path_values |= {"name": "demo", "reference": "counterpoint", "plot": "bic"}
    path_values["state"] = server.get(f"/pieces/{piece_id}/label-states")[0]["state"]
    derived_params = {"base": "paper", "name": "timed"}
    get_bodies: dict[str, Body] = {path: {} for path in GET_PATHS}
    # Requests that queue background jobs come last.
    post_bodies: dict[str, Body] = {
        "/api/sql": SQL_REQUEST,
        "/api/sql/csv": SQL_REQUEST,
        "/api/parameters": {"json": derived_params | {"changes": {"lambda1": 1}}},
        STREAMS_PATH + "/notes/{position}": {"json": {"line": "alto"}},
        "/api/pieces/{piece_id}/analyses?analyst=timed": labels,
        "/api/pieces/{piece_id}/label-states/{state}/restore": {},
        "/api/runs/{run_id}/retry": {},
        "/api/runs/{run_id}/cancel": {},
        "/api/corpora/{name}": {},
        "/api/pieces?name=long.musicxml": {"content": solo},
        "/api/voices/{voice_id}/edits": {"json": {"bars": "5-8"}},
        "/api/revisions?name=duet.musicxml&voice={voice_id}": {"content": duet},
        "/api/comparisons": {
            "json": {"piece_ids": [piece_id], "params": ["counterpoint", "paper"]}
        },
        "/api/voices": {"json": corpus_request},
        "/api/analyses": {"json": {"params": "counterpoint", "corpus": "files"}},
        "/api/fits": {"json": derived_params | {"kind": "boltzmann", "corpus": "files"}},
    }
    for method, bodies in (("GET", get_bodies), ("POST", post_bodies)):
        for path, body in bodies.items():
            yield f"{method} {path}", path.format(**path_values), body
    for method, path, changes in ONE_TIME_REQUESTS:
        url = path.format(**path_values | ONE_TIME_PATH_VALUES)
        yield f"{method} {path}", url, {"json": changes}


def time_requests(server: ServerProcess, bar_count: int) -> dict[str, str]:
    def time_request(method: str, url: str, body: Body) -> float:
        start = time.perf_counter()
        server.client.request(method, url, **body).raise_for_status()
        return time.perf_counter() - start

    timings = {}
    for name, url, body in prepare_requests(server, bar_count):
        method = name.split()[0]
        timings[name] = f"{1000 * time_request(method, url, body):,.0f}"
        if method in ("GET", "POST"):
            seconds = statistics.median(time_request(method, url, body) for _ in range(REPEATS))
            timings[name] += f" / {1000 * seconds:,.0f}"
    return timings


def benchmark_routes(size: str) -> dict[str, str]:
    with create_workspace() as workspace:
        workspace.time_cli("corpus", "add", "chorales")
        if size == "10x":
            duplicate_pieces(open_database(workspace.database_url))
        server = ServerProcess(Shell(workspace.directory, workspace.database_url))
        try:
            timings = time_requests(server, BAR_COUNTS[size])
            peak = read_peak_memory_mb(server.process.pid)
        finally:
            server.stop()
    return timings | {"Peak memory of the largest process, MB": str(peak)}


def read_peak_memory_mb(pid: int) -> int:
    """Return the highest peak resident memory, in MB, among process `pid` and its children."""
    child_pids = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    pids = pid, *" ".join(child_pids).split()
    status_paths = (Path(f"/proc/{process_id}/status") for process_id in pids)
    peaks = re.findall(r"VmHWM:\s*(\d+)", "".join(path.read_text() for path in status_paths))
    return max(map(int, peaks)) // 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(BAR_COUNTS))
    only = parser.parse_args().only
    columns = {size: benchmark_routes(size) for size in BAR_COUNTS if only in (None, size)}
    print_table_header(["Request", *(f"{size}: first / repeated, ms" for size in columns)])
    for name in next(iter(columns.values())):
        print_table_row([name, *(column[name] for column in columns.values())])
