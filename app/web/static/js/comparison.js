// Shows several voices under one solo and plays the selected one.

import { findElement, findElements } from "./page.js";
import { Player } from "./player.js";
import { drawHighlight, findStaffLines, Score } from "./score.js";

const voiceInputs = findElements(".switch input");
const score = new Score(findElement("#score"));
const player = new Player(score, voiceInputs[0].value);
score.query.beside = voiceInputs.slice(1).map((input) => input.value);

const urlParams = new URLSearchParams(location.search);
let hasScrolledToBar = false;

/** Highlights `bar`. The first time, also loads its page and scrolls to it. */
function highlightBar(bar) {
  const { bars, pages } = score.sheet;
  const measures = score.measures.filter((_, index) => bars[index] === bar);
  for (const measure of measures) drawHighlight(measure, findStaffLines(measure), "chosen-bar", { y: 260 });
  if (hasScrolledToBar) return;
  const page = pages.findLastIndex((firstBar) => parseInt(firstBar) <= parseInt(bar)) + 1;
  if (!measures.length && page && page !== score.query.page && !urlParams.has("page")) {
    score.query.page = page;
    return score.draw();
  }
  hasScrolledToBar = true;
  measures[0]?.scrollIntoView({ block: "center" });
}

score.addEventListener("drawn", () => {
  score.sheet.voices.forEach((notes, index) => {
    for (const note of notes) if (note.differs) score.addNoteClasses(note.id, "differs", `voice-${index}`);
  });
  if (urlParams.has("bar")) highlightBar(urlParams.get("bar"));
});

for (const input of voiceInputs) {
  input.addEventListener("change", () => player.setVoice(input.value, input.dataset.prefix));
  if (input.checked) player.setVoice(input.value, input.dataset.prefix);
}
player.audio.addEventListener("playing", () => voiceInputs.forEach((input) => player.prefetchRecording(input.value)));

score.draw();
