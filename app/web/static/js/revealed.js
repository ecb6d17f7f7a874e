// The implied-voices page: shows the streams, solos or mutes them, and moves a note to another stream.

import { buildUrl, getJson, postJson, saveDownload, sendRequest, waitForRunResults } from "./api.js";
import { findElement, findElements, formatAccidentals, handleClick, showError } from "./page.js";
import { Player } from "./player.js";
import { drawHighlight, Score } from "./score.js";

const MAX_CLICK_DISTANCE_PX = 24;
const STREAMS = ["bass", "tenor", "alto", "soprano"];

const score = new Score(findElement("#score"));
const { api } = score.frame.dataset;
const urlParams = new URLSearchParams(location.search);
const viewQuery = Object.fromEntries(["view", "voice", "part"].map((name) => [name, urlParams.get(name)]));
Object.assign(score.query, viewQuery);

let selectedPosition = null; // the selected note's position in the solo
let moveCount = 0; // sent in the query, so that each move invalidates cached recordings

const getPressedStreams = (kind) =>
  findElements(`[data-hear="${kind}"][aria-pressed="true"]`).map((b) => b.parentNode.dataset.line);
const buildMuteQuery = () => ({ only: getPressedStreams("only"), mute: getPressedStreams("mute") });

class StreamPlayer extends Player {
  getSource() {
    return [api, { ...viewQuery, ...buildMuteQuery(), moves: moveCount }];
  }
}

const player = new StreamPlayer(score);
player.mute.hidden = true;

const findNote = (position) => score.sheet.notes.find((note) => note.position === position);
const findNoteIds = (position) => Object.keys(score.sheet.positions).filter((id) => score.sheet.positions[id] === position);
const formatBarPosition = ({ bar, beat }) => `bar ${bar}, beat ${Number(beat.toFixed(2))}`;

function describeNote(note) {
  const previous = findNote(note.continues);
  const description = previous
    ? `It continues the ${note.line} from ${previous.name} at ${formatBarPosition(previous)}`
    : `It begins the ${note.line}`;
  const beats = Number(note.held.toFixed(2));
  return formatAccidentals(
    beats ? `${description}, and is held for ${beats} ${beats === 1 ? "beat" : "beats"}.` : `${description}.`,
  );
}

function highlightNote(position, className) {
  for (const noteElement of findNoteIds(position)
    .map((id) => score.notesById.get(id))
    .filter(Boolean)) {
    drawHighlight(noteElement, [findElement(".notehead", noteElement)], className, { x: 130, y: 160, radius: 260 });
  }
}

function selectNote(position) {
  const note = findNote(position);
  selectedPosition = note ? position : null;
  score.removeShapes(".chosen-note, .continued");
  findElement("#inspector").classList.toggle("open", Boolean(note));
  findElement("#unchosen").hidden = Boolean(note);
  findElement("#chosen").hidden = !note;
  if (!note) return;
  highlightNote(position, "chosen-note");
  highlightNote(note.continues, "continued");
  findElement("#name").textContent = formatAccidentals(note.name);
  findElement("#place").textContent = formatBarPosition(note).replace("b", "B");
  findElement("#story").textContent = describeNote(note);
  findElement("#status").textContent = `${formatAccidentals(note.name)}, ${formatBarPosition(note)}. ${describeNote(note)}`;
  for (const button of findElements("[data-move].slim")) button.ariaPressed = button.dataset.move === note.line;
  for (const movedNotice of findElements("#moved")) {
    movedNotice.hidden = note.line === note.found_line;
    findElement("span", movedNotice).textContent = `Moved from the ${note.found_line}.`;
  }
}

async function moveNote(stream) {
  await postJson(`${api}/notes/${selectedPosition}`, { line: stream || null });
  moveCount++;
  player.setVoice();
  await score.draw();
}

function moveSelection(offset) {
  const positions = [...new Set(Object.values(score.sheet.positions))].sort((a, b) => a - b);
  selectNote(positions[selectedPosition === null ? 0 : positions.indexOf(selectedPosition) + offset] ?? selectedPosition);
  score.notesById
    .get(findNoteIds(selectedPosition).find((id) => score.notesById.has(id)))
    ?.closest(".measure")
    .scrollIntoView({ block: "nearest" });
}

function shiftStream(offset) {
  const stream =
    selectedPosition !== null && findElement("[data-move]") && STREAMS[STREAMS.indexOf(findNote(selectedPosition).line) + offset];
  if (stream) moveNote(stream).catch(showError);
}

const playFromSelection = () => player.play(findNoteIds(selectedPosition)[0]);

score.addEventListener("drawn", () => {
  for (const row of findElements("[data-line]")) row.hidden = ![...score.sheet.lines, "second"].includes(row.dataset.line);
  selectNote(selectedPosition);
});

score.frame.addEventListener("click", ({ clientX, clientY }) => {
  if (!score.sheet) return;
  let nearest = { distance: MAX_CLICK_DISTANCE_PX };
  for (const [id, noteElement] of score.notesById) {
    const { positions } = score.sheet;
    const position = positions[id] ?? positions[id.replace(/-t\d+$/, "")];
    const { x, y, width, height } = findElement(".notehead", noteElement)?.getBoundingClientRect() ?? {};
    const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
    if (position !== undefined && distance < nearest.distance) nearest = { distance, position };
  }
  selectNote(nearest.position);
});

score.frame.addEventListener("keydown", (event) => {
  const action = {
    ArrowLeft: () => moveSelection(-1),
    ArrowRight: () => moveSelection(1),
    ArrowUp: selectedPosition !== null && (() => shiftStream(1)),
    ArrowDown: selectedPosition !== null && (() => shiftStream(-1)),
    " ": () => player.toggle(),
    Enter: playFromSelection,
    Escape: () => selectNote(null),
  }[event.key];
  if (!action || !score.sheet || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
});

handleClick("[data-hear]", (_, button) => {
  const isPressed = button.ariaPressed !== "true";
  for (const other of findElements("[data-hear]", button.parentNode)) other.ariaPressed = isPressed && other === button;
  player.setVoice();
});
handleClick("[data-move]", ({ move: stream }) => moveNote(stream));
handleClick("#play-here", playFromSelection);
handleClick("#close", () => selectNote(null));
handleClick("[data-download]", async ({ download, player: performer }) => {
  const { practice } = player;
  const isAudio = ["mp3", "midi"].includes(download);
  const tempo = isAudio && practice.speed !== 1 ? (await getJson(`${api}/playback`, viewQuery)).tempo * practice.speed : null;
  const audioQuery = isAudio && { ...practice.buildQuery(), tempo };
  await saveDownload(
    await sendRequest(
      buildUrl(`${api}/file`, { ...viewQuery, ...buildMuteQuery(), ...audioQuery, format: download, player: performer }),
    ),
  );
});
handleClick("#write-texture", async ({ piece }) => {
  const request = { piece_ids: [Number(piece)], part: viewQuery.part ?? undefined };
  const { voice_ids } = await waitForRunResults(await postJson("/api/voices", request));
  location.assign(buildUrl(location.pathname, { view: "texture", voice: voice_ids[0] }));
});

score.draw();
