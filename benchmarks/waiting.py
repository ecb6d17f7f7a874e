"""Workbench latencies in Chromium, compared with another installation.

python -m benchmarks.waiting BASELINE/bin/hidden-voices [--repeats N] [--bars N]
Each installation serves the bundled Prelude, repeated to a given length, from its own database.
Runs alternate between them, each with a voice that was never rendered. Results are medians.
"""

import argparse
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import EXECUTABLE, create_workspace, print_table_header, print_table_row
from benchmarks.inputs import build_long_solo
from tests.app.web.sites import ServerProcess
from tests.support.commands import Shell

SHORT_BARS, LONG_BARS = 16, 200
# `waitUntil` resolves to the page's time, in ms, at the first frame in which a condition is true.
INIT_SCRIPT = """
window.waitUntil = (condition) => new Promise((resolve) => {
  const poll = () => (condition() ? resolve(performance.now()) : requestAnimationFrame(poll));
  requestAnimationFrame(poll);
});
window.query = (selector) => document.querySelector(selector);
window.firstSystem = waitUntil(() => query("#score .note"));
window.wholeSheet = waitUntil(() => query("#score .note.second"));
"""
PLAY_SCRIPT = """async () => {
  const start = performance.now();
  const playing = new Promise((resolve) => query("audio").addEventListener("playing", resolve));
  query("#play").click();
  await playing;
  const elapsed = performance.now() - start;
  query("#play").click();
  return elapsed;
}"""
REWRITE_SCRIPT = """async () => {
  const [start, oldNote] = [performance.now(), query("#score #v0")];
  query("#rewrite").requestSubmit();
  const isNew = () => query("#score .differs") || query("#score #v0") !== oldNote;
  const end = await waitUntil(() => isNew() || query("#notice.failed:not([hidden])"));
  if (!isNew()) throw new Error(query("#notice").textContent);
  return end - start;
}"""


def time_request_ms(server: ServerProcess, path: str) -> float:
    start = time.perf_counter()
    with server.client.stream("GET", f"/api{path}") as response:
        for _ in response.raise_for_status().iter_raw():
            pass
    return 1000 * (time.perf_counter() - start)


def measure_latencies(
    server: ServerProcess, page: Page, piece_id: int, seed: int
) -> Iterator[tuple[str, float]]:
    voice_id, uncached_id = server.generate_voices(piece_id, seeds=f"{2 * seed}-{2 * seed + 1}")
    page.goto(f"{server.url}/voices/{voice_id}")
    yield "First system", page.evaluate("firstSystem")
    yield "Whole sheet", page.evaluate("wholeSheet")
    page.wait_for_timeout(500)  # simulates the user moving to the button
    yield "First sound", page.evaluate(PLAY_SCRIPT)
    if (source := page.evaluate("query('audio').src")).startswith(server.url):
        # Wait until the recording is fully rendered.
        time_request_ms(server, source.partition("/api")[2])
    for key in ("ArrowDown",) * 5 + ("Shift+ArrowDown",) * 3:
        page.locator("#score").press(key)
    yield "Rewrite of four bars", page.evaluate(REWRITE_SCRIPT)
    page.wait_for_selector("#score:not([aria-busy])")
    for name, path in (
        ("Sheet", "sheet"),
        ("Comparison", f"sheet?beside={voice_id}"),
        ("Recording", "recording?format=wav"),
    ):
        for attempt in ("uncached", "cached") if seed else ():
            yield f"{name}, {attempt}", time_request_ms(server, f"/voices/{uncached_id}/{path}")


def time_sheet_under_load(server: ServerProcess, short_id: int, long_id: int, seed: int) -> float:
    """Return the latency in ms of sheet `short_id`, requested just after four of `long_id`."""
    width = 600 + 10 * seed
    with ThreadPoolExecutor(4) as pool:
        for offset in range(4):
            pool.submit(time_request_ms, server, f"/pieces/{long_id}/sheet?width={width + offset}")
        time.sleep(0.2)
        return time_request_ms(server, f"/pieces/{short_id}/sheet?width={width}")


def measure_installations(
    programs: list[str], bar_count: int, repeats: int
) -> dict[str, list[list[float]]]:
    """Return each program's times in ms, by latency name. An uncounted round warms the servers."""
    times: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in programs])
    with ExitStack() as stack:
        chromium = stack.enter_context(sync_playwright()).chromium
        page = chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(INIT_SCRIPT)
        page.set_default_timeout(120_000)
        servers = []
        for program in programs:
            workspace = stack.enter_context(create_workspace())
            shell = Shell(workspace.directory, workspace.database_url)
            server = ServerProcess(shell, program=program)
            stack.callback(server.stop)
            page.goto(server.link)  # signs the browser in
            lengths = SHORT_BARS, LONG_BARS, bar_count
            piece_ids = [server.upload(build_long_solo(n), name=f"{n}.xml") for n in lengths]
            servers.append((server, piece_ids))
        for seed in range(1 + repeats):
            for column, (server, (short_id, long_id, piece_id)) in enumerate(servers):
                if not seed:  # the warm-up round uses only the short piece
                    long_id = piece_id = short_id
                latencies = dict(measure_latencies(server, page, piece_id, seed))
                under_load = time_sheet_under_load(server, short_id, long_id, seed)
                latencies["Short sheet under load"] = under_load
                for name, latency in latencies.items() if seed else ():
                    times[name][column].append(latency)
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", help="the executable of the installation to compare with")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--bars", type=int, default=200)
    arguments = parser.parse_args()
    programs = [arguments.baseline, EXECUTABLE]
    latencies = measure_installations(programs, arguments.bars, arguments.repeats)
    print_table_header(["Latency", "Baseline, ms", "Current, ms", "Current / baseline"])
    for name, columns in latencies.items():
        baseline_ms, current_ms = map(statistics.median, columns)
        ratio = current_ms / baseline_ms
        print_table_row([name, f"{baseline_ms:,.0f}", f"{current_ms:,.0f}", f"{ratio:.2f}"])
