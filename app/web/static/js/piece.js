// The piece page: its analysis, and the form that generates a second voice.

import { buildUrl, getJson, saveDownload, sendRequest } from "./api.js";
import { createElement, findElement, formatAccidentals, handleClick, handleSubmit, showError } from "./page.js";
import { drawHighlight, findStaffLines, Score } from "./score.js";
import { buildVoiceRequest, openDuet } from "./site.js";

const form = findElement("#write");
const score = new Score(findElement("#score"));
const keyStrip = findElement("#keys");

const getSpanMeasure = (span) => score.measures[span.measure - score.sheet.start];
const formatBarPosition = ({ bar, beat }) => `bar ${bar}, beat ${Number(beat.toFixed(2))}`;

/** Returns a button that highlights and scrolls to the first measure of `span`. */
function createSpanButton(span, className, ...content) {
  const button = createElement("button", className, ...content);
  button.addEventListener("click", async () => {
    if (!score.sheet || (!getSpanMeasure(span) && !(await score.showMeasure(span.measure)))) return;
    score.removeShapes(".chosen-bar");
    drawHighlight(getSpanMeasure(span), findStaffLines(getSpanMeasure(span)), "chosen-bar", { y: 260 });
    getSpanMeasure(span).scrollIntoView({ block: "center" });
  });
  return button;
}

function showKeys({ keys, home_key }) {
  const buttons = keys.map((span) => {
    const [tonic, mode] = span.key.split(" ");
    const button = createSpanButton(
      span,
      span.key === home_key ? `${mode} home` : mode,
      formatAccidentals(tonic) + (mode === "minor" ? "m" : ""),
    );
    button.title = button.ariaLabel = `${formatAccidentals(span.key)} (${span.key_numeral}), from ${formatBarPosition(span)}`;
    button.style.flexGrow = span.duration;
    return button;
  });
  keyStrip.replaceChildren(...buttons);
}

function showDifferences({ differences, chords, agreement }) {
  const list = findElement("#differences");
  if (agreement.key === undefined) return;
  const agreementText = `They agree on ${agreement.key.toFixed(0)}% of keys and ${agreement.root.toFixed(0)}% of roots`;
  findElement("summary", list).textContent = `${agreementText}${differences.length ? "; the rest is marked" : ""}`;
  const rows = differences.map((span) => {
    const { key, roman } = chords[span.chord];
    const comparisonText = formatAccidentals(`: ${roman} in ${key}, against ${span.other_roman} in ${span.other_key}`);
    return createElement("li", "", createSpanButton(span, "plain", formatBarPosition(span)), comparisonText);
  });
  findElement("ul", list).replaceChildren(...rows);
  list.hidden = false;
}

function markDifferences({ differences }) {
  for (const span of differences.filter((candidate) => score.sheet && getSpanMeasure(candidate))) {
    // A chord that repeats the one before has no numeral of its own.
    let numeral = null;
    for (let chord = span.chord; !numeral && chord >= 0; chord--) numeral = findElement(`.numeral-${chord}`, score.frame);
    if (!numeral || numeral.classList.contains("differs")) continue;
    numeral.classList.add("differs");
    drawHighlight(numeral, [findElement("text", numeral)], "disputed", { x: 60, y: 20, radius: 80 });
  }
}

handleSubmit(form, (fields) => {
  const analysis = fields.get("analysis") || undefined;
  return openDuet({ piece_ids: [Number(form.dataset.piece)], ...buildVoiceRequest(fields), analysis });
});

handleClick("[data-save]", async (dataset) => saveDownload(await sendRequest(dataset.save)));

handleClick("[data-restore]", async (dataset) => {
  const { analyst } = await (await sendRequest(dataset.restore, { method: "POST" })).json();
  location.assign(`?${new URLSearchParams({ analyst })}`);
});

handleSubmit(findElement("#attach"), async (fields) => {
  const url = buildUrl(findElement("#attach").dataset.api, { analyst: fields.get("analyst") });
  const { analyst } = await (await sendRequest(url, { method: "POST", body: fields.get("file") })).json();
  location.assign(`?${new URLSearchParams({ analyst, against: "" })}`);
});

if (keyStrip) Object.assign(score.query, { numerals: true, analyst: keyStrip.dataset.analyst });
score.draw();
const view = keyStrip && (await getJson(keyStrip.dataset.analysis).catch(showError));
if (view) {
  for (const render of [showKeys, showDifferences, markDifferences]) render(view);
  score.addEventListener("drawn", () => markDifferences(view));
}
