// The transition heat map, and the engraved passages for a selected cell.

import { sendRequest } from "./api.js";
import {
  capitalizeSentence,
  createElement,
  findElement,
  findElements,
  pollWhileVisible,
  refreshLiveRegions,
  showError,
  showNotice,
} from "./page.js";
import { parseSvg } from "./score.js";

const ARROW_OFFSETS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const IMPORT_POLL_MS = 3000;

async function loadPassage(frame) {
  const { passage } = frame.dataset;
  delete frame.dataset.passage;
  try {
    const width = Math.max(460, Math.round(frame.clientWidth * 1.35));
    const { svg, marked, arriving } = await (await sendRequest(`${passage}&width=${width}`)).json();
    frame.replaceChildren(parseSvg(svg));
    for (const note of findElements(".note", frame)) {
      if (marked.includes(note.id)) note.classList.add("marked", arriving.includes(note.id) ? "arriving" : "leaving");
    }
  } catch (error) {
    frame.replaceChildren(createElement("p", "problem", capitalizeSentence(error.message)));
  }
}

const loadPendingPassages = () => findElements("[data-passage]").forEach(loadPassage);

// Roving tabindex: the heat map is one tab stop, and the arrow keys move within it.
document.addEventListener("keydown", (event) => {
  const offset = ARROW_OFFSETS[event.key];
  const cell = event.target.closest("#heat td");
  if (!offset || !cell || event.altKey || event.metaKey) return;
  event.preventDefault();
  let [row, column] = [cell.parentNode.rowIndex, cell.cellIndex];
  for (let next; (next = findElement("#heat").rows[(row += offset[0])]?.cells[(column += offset[1])]);) {
    const link = findElement("a", next);
    if (!link) continue;
    for (const other of findElements("#heat a")) other.tabIndex = other === link ? 0 : -1;
    return link.focus();
  }
});

document.addEventListener("click", async (event) => {
  const link = event.target.closest("#heat a, #occurrences nav a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  showNotice("");
  history.replaceState(null, "", link.href);
  findElement("#occurrences").ariaBusy = "true";
  await refreshLiveRegions().catch(showError);
  findElement("#status").textContent = findElement("#occurrences header").innerText;
  findElement("#occurrences header").scrollIntoView({ block: "nearest" });
  loadPendingPassages();
});

loadPendingPassages();
pollWhileVisible(
  () => refreshLiveRegions().then(loadPendingPassages),
  () => !findElement("#importing").hidden && IMPORT_POLL_MS,
);
