// Actions available on every page: adding a corpus, and generating a duet in one click.

import { getJson, postJson, waitForRunResults } from "./api.js";
import { findElement, handleClick, showNotice } from "./page.js";

export async function openDuet(request) {
  showNotice("Writing the second voice…");
  const { voice_ids } = await waitForRunResults(await postJson("/api/voices", request));
  showNotice("");
  location.assign(`/voices/${voice_ids[0]}`);
}

/** Converts the fields of the `voice_fields` template macro to a request body. */
export function buildVoiceRequest(fields) {
  const getField = (name) => fields.get(name) || undefined;
  return {
    params: fields.getAll("params"),
    seeds: getField("seeds"),
    part: getField("part"),
    instrument: getField("instrument"),
    style: getField("style"),
    difficulty: getField("difficulty"),
    analysis: getField("analysis"),
  };
}

export function createProgressReporter(label) {
  return ({ done, jobs }) => showNotice(jobs > 1 ? `${label}: ${done} of ${jobs}` : `${label}…`);
}

async function addCorpus(name) {
  const title = name === "demo" ? "the bundled pieces" : `the ${name.replace("-", " ")}`;
  showNotice(`Fetching ${title}…`);
  const run = await postJson(`/api/corpora/${name}`);
  const { problems } = await waitForRunResults(run, createProgressReporter(`Reading ${title}`));
  if (problems.length) throw new Error(`${problems[0]}\nSee run ${run.id} under Jobs.`);
}

findElement("#notice button").addEventListener("click", () => showNotice(""));

handleClick("[data-write]", ({ write: pieceId }) => openDuet({ piece_ids: [Number(pieceId)] }));

handleClick("[data-corpus]", async ({ corpus, then: nextUrl }) => {
  await addCorpus(corpus);
  showNotice("");
  location.assign(nextUrl ?? location.pathname);
});

handleClick("[data-bundled]", async ({ bundled: pieceName }) => {
  await addCorpus("demo");
  const { items } = await getJson("/api/pieces", { corpus: "demo", search: pieceName });
  await openDuet({ piece_ids: [items.find((piece) => piece.name === pieceName).id] });
});
