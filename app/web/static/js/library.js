// The home page: uploads score files dropped anywhere on it and opens their duet.

import { buildUrl, getJson, postJson, sendRequest, waitForRunResults } from "./api.js";
import { createElement, findElement, refreshLiveRegions, runWithBusyState, showNotice } from "./page.js";
import { createProgressReporter } from "./site.js";

const dropZone = findElement("#drop");
const button = findElement("button", dropZone);
const fileInput = findElement("input[type=file]", dropZone);
const report = findElement("#intake");
const uploadQueue = [];

/** Uploads `file`. Returns the run id, `piece_ids`, the `voice_ids` of an edited part, `remarks` and `problems`. */
async function uploadFile(file) {
  const maxMegabytes = Number(dropZone.dataset.megabytes);
  if (file.size > maxMegabytes * 1e6) throw new Error(`${file.name} is larger than ${maxMegabytes} MB.`);
  const upbeat = /\.midi?$/i.test(file.name) ? findElement("#upbeat").value.trim() : null;
  const response = await sendRequest(buildUrl("/api/pieces", { name: file.name, upbeat }), { method: "POST", body: file });
  const run = await response.json();
  return { run: run.id, ...(await waitForRunResults(run, createProgressReporter(`Reading ${file.name}`))) };
}

function buildResultUrl({ run, voice_ids: [voice], piece_ids: [piece] }) {
  return voice ? buildUrl(`/voices/${voice}`, { run }) : `/pieces/${piece}`;
}

function formatImportCounts({ added, updated, unchanged }) {
  const total = added + updated + unchanged;
  const outcomes = [[added, "stored"], [updated, "updated"], [unchanged, "there already"]].filter(([count]) => count);
  const formatOutcome = ([count, outcome]) => (total > 1 ? `${count} ${count > 1 ? "pieces" : "piece"} ${outcome}` : outcome);
  return outcomes.map(formatOutcome).join(", ") || "stored";
}

function reportResult(file, result) {
  if (result.run) {
    const link = Object.assign(createElement("a", "", file.name), { href: buildResultUrl(result) });
    const summary = result.voice_ids.length ? "stored as a voice" : formatImportCounts(result.imported);
    report.append(
      createElement("li", "", link, `: ${summary}.`),
      ...result.remarks.map((remark) => createElement("li", "remark", remark)),
    );
  }
  report.append(...result.problems.map((problem) => createElement("li", "problem", problem)));
}

/** Returns the URL of a solo's latest duet, generating one if needed, or the piece page of a multi-part score. */
async function resolveRedirectUrl(result) {
  const { voice_ids, piece_ids } = result;
  if (voice_ids.length || (await getJson(`/api/pieces/${piece_ids[0]}`)).parts > 1) return buildResultUrl(result);
  const [latest] = (await getJson("/api/voices", { piece_id: piece_ids[0], limit: 1 })).items;
  const generateVoice = async () =>
    waitForRunResults(await postJson("/api/voices", { piece_ids }), createProgressReporter("Writing the second voice"));
  return `/voices/${latest && !latest.superseded ? latest.id : (await generateVoice()).voice_ids[0]}`;
}

async function processUploadQueue() {
  report.replaceChildren();
  const rejectedNames = [];
  for (let fileCount = 1; uploadQueue.length; fileCount++) {
    const file = uploadQueue.shift();
    const result = await uploadFile(file).catch((error) => ({ problems: [error.message] }));
    reportResult(file, result);
    if (!result.run) rejectedNames.push(file.name);
    // A voice's page shows its remarks; a piece's remarks appear only here.
    const hasNoMessages = !result.problems.length && (result.voice_ids.length || !result.remarks.length);
    const shouldRedirect = fileCount === 1 && !uploadQueue.length && hasNoMessages && result.piece_ids.length < 2;
    const reportError = (error) => reportResult(file, { problems: [error.message] });
    const nextUrl = shouldRedirect && (await resolveRedirectUrl(result).catch(reportError));
    if (uploadQueue.length) continue;
    if (nextUrl) location.assign(nextUrl);
    else await refreshLiveRegions().catch(reportError);
  }
  const rejectedLabel = rejectedNames.length > 1 ? `${rejectedNames.length} files` : rejectedNames[0];
  showNotice(rejectedLabel ? `Could not read ${rejectedLabel}.` : "", { failed: true });
}

/** Queues `files`. Uploads run one at a time. */
function enqueueFiles(files) {
  uploadQueue.push(...files);
  fileInput.value = "";
  if (uploadQueue.length) runWithBusyState(button, processUploadQueue);
}

button.addEventListener("click", () => fileInput.click());
fileInput.addEventListener("change", () => enqueueFiles(fileInput.files));

for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    dropZone.classList.toggle("over", name === "dragover");
    if (name === "drop") enqueueFiles(event.dataTransfer.files);
  });
}
