// JSON API client. An error response becomes an Error with the server's `detail` message.

export const SERVER_UNREACHABLE_MESSAGE = "The server does not answer. Is it still running?";
const MAX_POLL_INTERVAL_MS = 700;
const MAX_PROBLEMS_SHOWN = 5;

export async function sendRequest(url, options = {}) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(SERVER_UNREACHABLE_MESSAGE);
  });
  if (response.status === 401) {
    location.assign(`/sign-in?${new URLSearchParams({ next: location.pathname + location.search + location.hash })}`);
  }
  // A reverse proxy returns 502 when the server is down.
  if (response.status === 502) throw new Error(SERVER_UNREACHABLE_MESSAGE);
  if (!response.ok) {
    const body = await response.json().catch(() => ({}));
    throw new Error(body.detail ?? `The server answered with status ${response.status}.`);
  }
  return response;
}

export function buildUrl(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => value != null && value !== "")
      .map((value) => [name, value]),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export function buildJsonRequest(body) {
  return { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

export async function getJson(path, query) {
  return (await sendRequest(buildUrl(path, query))).json();
}

export async function postJson(path, body = {}) {
  return (await sendRequest(path, buildJsonRequest(body))).json();
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Polls `run` until it ends and returns its results. Throws its problems if it produced nothing. */
export async function waitForRunResults(run, onProgress = () => {}) {
  for (let intervalMs = 40; run.queued + run.running; intervalMs = Math.min(intervalMs * 1.3, MAX_POLL_INTERVAL_MS)) {
    onProgress(run);
    await sleep(intervalMs);
    run = await getJson(`/api/runs/${run.id}`);
  }
  const results = await getJson(`/api/runs/${run.id}/results`);
  if (results.problems.length && !results.voice_ids.length && !results.piece_ids.length) {
    const omittedCount = results.problems.length - MAX_PROBLEMS_SHOWN;
    const overflowLines = omittedCount > 0 ? [`And ${omittedCount} more: see run ${run.id} under Jobs.`] : [];
    throw new Error([...results.problems.slice(0, MAX_PROBLEMS_SHOWN), ...overflowLines].join("\n"));
  }
  return results;
}

/** Saves `response` as a download, under the filename in its Content-Disposition header. */
export async function saveDownload(response) {
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
