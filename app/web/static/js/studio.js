// The duet page: playback, note explanations, pins, rewrites and downloads.

import { buildUrl, postJson, sendRequest, waitForRunResults } from "./api.js";
import { patchJson } from "./curating.js";
import { initDownloadDialog } from "./download.js";
import { showExplanation } from "./explanation.js";
import {
  createElement,
  findElement,
  findElements,
  formatAccidentals,
  handleClick,
  handleSubmit,
  refreshLiveRegions,
  showError,
  showNotice,
} from "./page.js";
import { getPinPosition, Pins } from "./pins.js";
import { Player } from "./player.js";
import { Score } from "./score.js";
import { Selection } from "./selection.js";

// The URL is the single source of truth for the current voice id.
const getVoiceId = () => location.pathname.split("/").at(-1);

const score = new Score(findElement("#score"));
const player = new Player(score, getVoiceId());
const selection = new Selection(score);
const rangeForm = findElement("#rewrite");
let pins = null; // the Pins of the rendered voice
let isEditing = false;
let isSyncingFromFields = false; // true while the range fields update the selection, to prevent the reverse update

const getSelectedBars = () => selection.span.map((measure) => score.sheet.bars[measure]);
const formatSelectedBars = () => [...new Set(getSelectedBars())].join("-");

function createPinButton(pin) {
  const [position, name] = pin.split(/[=*]/);
  const label = `${formatAccidentals(name)} at ${position}`;
  const button = Object.assign(createElement("button", "slim", `${label} ×`), { ariaLabel: `Unpin ${label}` });
  button.dataset.unpin = pin;
  return createElement("li", "", button);
}

function showPins() {
  score.removeShapes(".pin");
  findElement("#pins").hidden = !score.sheet;
  if (!score.sheet) return;
  const { pendingNotes } = pins;
  const pinned = [...selection.notes.filter((note) => note.pinned), ...pendingNotes];
  for (const note of pinned) selection.highlightNote(note, "pin", { x: 50, y: 70, radius: 30 });
  const allPins = [...score.sheet.pins, ...pendingNotes.map((note) => pins.formatPin(note))];
  findElement("#pins").hidden = !allPins.length;
  findElement("#pins ul").replaceChildren(...allPins.map(createPinButton));
  const isPinned = pinned.includes(selection.note);
  Object.assign(findElement("#pin"), { ariaPressed: isPinned, textContent: isPinned ? "Unpin" : "Pin" });
}

function showSelection() {
  const { note, span } = selection;
  findElement("#inspector").classList.toggle("open", Boolean(span));
  findElement("#unchosen").hidden = Boolean(span);
  findElement("#chosen").hidden = !span;
  for (const element of findElements("[data-of-note]")) element.hidden = !note;
  showPins();
  showExplanation(pins?.voice, note?.position);
  if (!span) return;
  const [first, last] = getSelectedBars();
  const bars = first === last ? `Bar ${first}` : `Bars ${first}–${last}`;
  const positionText = note ? `Bar ${score.sheet.bars[note.measure]}, beat ${Number(note.beat.toFixed(2))}` : "";
  findElement("#name").textContent = note ? formatAccidentals(note.name) : bars;
  findElement("#place").textContent = positionText;
  findElement("#status").textContent = note ? `${formatAccidentals(note.name)}, ${positionText}.` : `${bars}.`;
  if (isSyncingFromFields) return;
  [rangeForm.first.value, rangeForm.last.value] = [first, last];
  if (note) findElement("#pitch").pitch.value = note.name;
}

function selectTypedBars() {
  const { bars } = score.sheet;
  const entered = [rangeForm.first, rangeForm.last].map((input) => input.value.trim());
  const missing = entered.find((bar) => !bars.includes(bar));
  if (missing !== undefined) throw new Error(`There is no bar ${missing} here: the bars are ${bars[0]} to ${bars.at(-1)}.`);
  if (getSelectedBars().every((bar, end) => bar === entered[end])) return;
  isSyncingFromFields = true;
  selection.select(...entered.map((bar) => bars.indexOf(bar)), selection.note);
  isSyncingFromFields = false;
}

/** Stores an edit as a new voice and opens it, unless the user has since navigated to another voice. */
async function submitEdit(request) {
  if (isEditing) throw new Error("The last change is still being written.");
  const [parentPins, { span }] = [pins, selection];
  isEditing = true;
  try {
    const [voice] = (await waitForRunResults(await postJson(`/api/voices/${parentPins.voice}/edits`, request))).voice_ids;
    parentPins.copyPendingTo(voice, request.pins ?? []);
    if (getVoiceId() !== parentPins.voice)
      return showNotice(`The change to voice ${parentPins.voice} is stored as voice ${voice}.`);
    history.pushState(null, "", buildUrl(`/voices/${voice}`, { page: score.query.page > 1 ? score.query.page : null }));
    // A preview failure recurs when the sheet loads, which offers a retry.
    if (request.bars) await score.preview(`/api/voices/${voice}/passage`, span).catch(() => {});
    return await loadVoice();
  } finally {
    isEditing = false;
  }
}

/** Rewrites the selected bars. If `name` is given, pins the selected note to that pitch or "rest". */
async function rewriteBars(name) {
  selectTypedBars();
  const [first, last] = selection.span;
  const pendingPins = pins.pendingNotes
    .filter(({ measure }) => first <= measure && measure <= last)
    .map((note) => pins.formatPin(note));
  const requestedPins = name ? [...pendingPins, pins.formatPin(selection.note, name)] : pendingPins;
  const pinsByPosition = new Map(requestedPins.map((pin) => [getPinPosition(pin), pin]));
  if (await submitEdit({ bars: formatSelectedBars(), pins: [...pinsByPosition.values()] }))
    findElement("#status").textContent = "Rewritten.";
}

async function removePin(pin) {
  if (pins.pending.includes(pin) && !score.sheet.pins.map(getPinPosition).includes(getPinPosition(pin))) pins.toggle(pin);
  else await submitEdit({ unpins: [getPinPosition(pin)] });
  showPins();
}

function loadVoice() {
  score.path = `/api/voices/${getVoiceId()}/sheet`;
  const drawing = score.draw();
  player.setVoice(getVoiceId());
  refreshLiveRegions().catch(() => {}); // retried after the sheet is drawn
  return drawing;
}

score.addEventListener("drawn", () => {
  pins = new Pins(getVoiceId(), score.sheet);
  for (const note of selection.notes) score.addNoteClasses(note.id, note.differs ? "differs" : "second");
  const { anchor, head, note: previous } = selection;
  selection.select(
    anchor,
    head,
    selection.notes.find((n) => n.measure === previous?.measure && n.beat === previous.beat),
  );
  if (findElement("#heading").dataset.voice !== getVoiceId()) refreshLiveRegions().catch(showError);
});
selection.addEventListener("change", showSelection);
addEventListener("popstate", () => (getVoiceId() !== player.voice || isEditing) && loadVoice());
addEventListener("storage", showPins);

score.frame.addEventListener("keydown", (event) => {
  const { note, span } = selection;
  const action = {
    " ": () => player.toggle(),
    enter: () => findElement("#play-here").click(),
    escape: () => selection.select(null),
    l: () => span && findElement("#loop").click(),
    p: () => note && findElement("#pin").click(),
    r: () => span && rangeForm.requestSubmit(),
  }[event.key.toLowerCase()];
  if (!action || !score.sheet || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
});

findElement("#close").addEventListener("click", () => {
  selection.select(null);
  score.frame.focus({ preventScroll: true });
});

findElement("#play-here").addEventListener("click", () => {
  const id = selection.note?.id ?? findElement(".note", score.measures[selection.span?.[0] ?? 0])?.id;
  if (player.practice.bars && !(selection.span && player.practice.bars === formatSelectedBars())) player.practice.setLoop(null);
  player.play(id);
});

handleClick("#loop", () => {
  selectTypedBars();
  player.practice.setLoop(formatSelectedBars());
  player.play();
});

handleClick("#pin", async () => {
  const { note } = selection;
  if (note.pinned) return removePin(pins.formatPin(note));
  pins.toggle(pins.formatPin(note));
  showPins();
  findElement("#status").textContent = pins.pendingNotes.includes(note) ? "Pinned." : "Unpinned.";
});
handleClick("[data-unpin]", (dataset) => removePin(dataset.unpin));

rangeForm.addEventListener("change", () => {
  if ([rangeForm.first, rangeForm.last].every(({ value }) => score.sheet.bars.includes(value.trim()))) selectTypedBars();
});
handleSubmit(rangeForm, () => rewriteBars());
handleClick("#rest", () => rewriteBars("rest"));
handleSubmit(findElement("#pitch"), (fields) => {
  const entered = fields.get("pitch").trim().replaceAll("♯", "#").replaceAll("♭", "b");
  return rewriteBars(/^rest$/i.test(entered) ? "rest" : entered[0].toUpperCase() + entered.slice(1));
});

handleClick("#star", async (_, button) => {
  await patchJson(`/api/voices/${getVoiceId()}`, { starred: button.ariaPressed !== "true" });
  await refreshLiveRegions();
});

handleSubmit(findElement("#revise"), async (fields) => {
  const file = fields.get("file");
  const response = await sendRequest(buildUrl("/api/revisions", { name: file.name, voice: getVoiceId() }), {
    method: "POST",
    body: file,
  });
  const run = await response.json();
  location.assign(buildUrl(`/voices/${(await waitForRunResults(run)).voice_ids[0]}`, { run: run.id }));
});

initDownloadDialog(player);
score.draw();
