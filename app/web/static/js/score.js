// An SVG score that is rendered again when its container's width changes.

import { getJson } from "./api.js";
import { capitalizeSentence, createElement, findElement, findElements } from "./page.js";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
// In narrower containers the SVG is scaled down, so that a bar of sixteenths fits on one system.
const MIN_WIDTH = 460;
const WIDTH_STEP = 40;
const MAX_PREVIEW_SYSTEMS = 5;

export function parseSvg(text) {
  return new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
}

/** Draws a rectangle behind `elements`, which are descendants of `parent`. */
export function drawHighlight(parent, elements, className, { x = 0, y = 0, radius = 0 }) {
  const boxes = elements.map((element) => element.getBBox());
  const left = Math.min(...boxes.map((box) => box.x)) - x;
  const top = Math.min(...boxes.map((box) => box.y)) - y;
  const width = Math.max(...boxes.map((box) => box.x + box.width)) + x - left;
  const height = Math.max(...boxes.map((box) => box.y + box.height)) + y - top;
  const shape = document.createElementNS(SVG_NAMESPACE, "rect");
  const attributes = { class: className, x: left, y: top, width, height, rx: radius };
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  parent.prepend(shape);
}

export const findStaffLines = (measure) => findElements(":scope > .staff > path", measure);

export class Score extends EventTarget {
  #latestRequestId = 0;
  measures = [];

  /** `frame` has the sheet's URL in `data-sheet`. Each render emits "drawn" or "failed". */
  constructor(frame) {
    super();
    this.frame = frame;
    this.path = frame.dataset.sheet;
    this.query = { page: Number(new URLSearchParams(location.search).get("page")) || 1 };
    let timer;
    addEventListener("resize", () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.#computeWidth() !== this.width && this.draw(), 250);
    });
  }

  #computeWidth() {
    return Math.max(MIN_WIDTH, Math.round((this.frame.clientWidth - 40) / WIDTH_STEP) * WIDTH_STEP);
  }

  /** Renders the sheet. Returns false on failure or if a later call superseded this one. */
  async draw() {
    const requestId = ++this.#latestRequestId;
    this.width = this.#computeWidth();
    this.frame.ariaBusy = "true";
    const sheet = await getJson(this.path, { ...this.query, width: this.width }).catch((error) => error);
    if (requestId !== this.#latestRequestId) return false;
    this.frame.ariaBusy = null;
    if (sheet instanceof Error) {
      this.#showFailure(sheet);
      return false;
    }
    const svg = parseSvg(sheet.svg);
    svg.ariaHidden = "true";
    this.frame.replaceChildren(svg);
    this.sheet = sheet;
    this.measures = findElements(".measure", svg);
    this.notesById = new Map(findElements(".note", svg).map((note) => [note.id, note]));
    this.#renderPageSelect();
    this.dispatchEvent(new Event("drawn"));
    return true;
  }

  /** Replaces the systems of measures `first` to `last` with the passage at `path`, until the next `draw`. */
  async preview(path, [first, last]) {
    const requestId = ++this.#latestRequestId;
    const systems = [...new Set(this.measures.slice(first, last + 1).map((measure) => measure.closest("svg > g")))];
    if (systems.length > MAX_PREVIEW_SYSTEMS) return;
    const measureIndices = systems
      .flatMap((system) => findElements(".measure", system))
      .map((measure) => this.measures.indexOf(measure));
    const { svg, marked } = await getJson(path, {
      page: this.query.page,
      width: this.width,
      first: measureIndices[0],
      last: measureIndices.at(-1),
    });
    const passage = parseSvg(svg);
    const newSystems = findElements(":scope > g", passage);
    if (requestId !== this.#latestRequestId || newSystems.length !== systems.length) return;
    for (const note of findElements(".note[id^=v]", passage))
      note.classList.add(marked.includes(note.id.split("-")[0]) ? "differs" : "second");
    systems[0].before(findElement("defs", passage));
    systems[0].parentNode.classList.add("previewed");
    systems.forEach((system, index) => system.replaceChildren(...newSystems[index].children));
  }

  #showFailure(error) {
    Object.assign(this, { sheet: null, measures: [], notesById: new Map() });
    const retryButton = createElement("button", "", "Try again");
    retryButton.addEventListener("click", () => this.draw());
    const message = createElement("p", "problem", `The score is not shown. ${capitalizeSentence(error.message)}`);
    this.frame.replaceChildren(createElement("div", "stack", message, createElement("p", "", retryButton)));
    this.dispatchEvent(new Event("failed"));
  }

  /** Adds classes to a note and to the notes tied to it. */
  addNoteClasses(id, ...classNames) {
    for (let tie = 1, note = this.notesById.get(id); note; note = this.notesById.get(`${id}-t${tie++}`)) {
      note.classList.add(...classNames);
    }
  }

  removeShapes(selector) {
    for (const shape of findElements(selector, this.frame)) shape.remove();
  }

  #renderPageSelect() {
    const pageSelect = findElement("#pages");
    const { page_labels: labels } = this.sheet;
    pageSelect.hidden = labels.length < 2;
    pageSelect.replaceChildren(...labels.map((label, index) => new Option(label, index + 1)));
    pageSelect.value = this.query.page;
    pageSelect.onchange = () => this.#showPage(Number(pageSelect.value));
  }

  /** Draws the page that contains `measure`, an index from the start of the piece. */
  showMeasure(measure) {
    return this.#showPage(this.sheet.page_starts.findLastIndex((start) => start <= measure) + 1);
  }

  #showPage(page) {
    const url = new URL(location);
    this.query.page = page;
    url.searchParams.set("page", page);
    history.replaceState(null, "", url);
    this.dispatchEvent(new Event("turned"));
    return this.draw();
  }
}
