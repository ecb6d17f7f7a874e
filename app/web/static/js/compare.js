// The form that compares parameter versions on one piece or over a corpus. Its state is stored in the URL.

import { buildUrl, postJson, waitForRunResults } from "./api.js";
import { findElement, handleSubmit, refreshLiveRegions, showError, showNotice } from "./page.js";
import { buildVoiceRequest, createProgressReporter } from "./site.js";

const form = findElement("#choose");
let pendingRefresh;

form?.addEventListener("change", ({ target }) => {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
  if (["corpus", "piece", "params"].includes(target.name)) pendingRefresh = refreshLiveRegions().catch(showError);
});

async function compareOverCorpus(fields, request) {
  const run = await postJson("/api/comparisons", { corpus: fields.get("corpus"), ...request });
  await waitForRunResults(run, createProgressReporter(`Run ${run.id}, which goes on under Jobs if you leave`));
  return `/runs/${run.id}/comparison`;
}

async function compareOnPiece(fields, request) {
  const voiceIds = fields.getAll("keep");
  const versionCount = voiceIds.length + request.params.length;
  if (versionCount < 2 || versionCount > 4) throw new Error("Choose two to four versions.");
  if (/[,-]/.test(request.seeds ?? "")) throw new Error("Give one seed to compare on a piece.");
  if (request.params.length) {
    const run = await postJson("/api/voices", { piece_ids: [Number(fields.get("piece"))], ...request });
    const results = await waitForRunResults(run, createProgressReporter("Writing the voices"));
    if (results.problems.length) throw new Error(results.problems[0]);
    voiceIds.push(...results.voice_ids);
  }
  return buildUrl("/compare", { voice: voiceIds });
}

handleSubmit(form, async (_, button) => {
  await pendingRefresh;
  const fields = new FormData(form);
  const request = buildVoiceRequest(fields);
  const baseline = fields.get("baseline");
  request.params.sort((a, b) => (b === baseline) - (a === baseline));
  const nextUrl = await (button.value === "corpus" ? compareOverCorpus : compareOnPiece)(fields, request);
  showNotice("");
  location.assign(nextUrl);
});
