// Selection of a note and a bar range in a score, by pointer or arrow keys.

import { findElement } from "./page.js";
import { drawHighlight, findStaffLines } from "./score.js";

const MAX_CLICK_DISTANCE_PX = 18;

export class Selection extends EventTarget {
  note = null;
  anchor = null; // the measure index at the fixed end of the range
  head = null; // the measure index at the moving end

  constructor(score) {
    super();
    this.score = score;
    score.frame.addEventListener("click", (event) => score.sheet && this.#handleClick(event));
    score.frame.addEventListener("keydown", (event) => score.sheet && this.#handleKey(event));
    for (const name of ["turned", "failed"]) score.addEventListener(name, () => this.select(null));
  }

  get notes() {
    return this.score.sheet.voices[0];
  }

  /** The first and last measure indices, extended to include all of a bar that a repeat sign splits. */
  get span() {
    if (this.anchor === null) return null;
    const { bars } = this.score.sheet;
    const ends = [this.anchor, this.head].sort((a, b) => a - b);
    return [bars.indexOf(bars[ends[0]]), bars.lastIndexOf(bars[ends[1]])];
  }

  select(anchor, head = anchor, note = null) {
    Object.assign(this, { anchor, head, note });
    this.score.removeShapes(".chosen-bar, .chosen-note");
    const [first, last] = this.span ?? [0, -1];
    for (const measure of this.score.measures.slice(first, last + 1)) {
      drawHighlight(measure, findStaffLines(measure), "chosen-bar", { y: 260 });
    }
    if (note) this.highlightNote(note, "chosen-note", { x: 130, y: 160, radius: 260 });
    this.dispatchEvent(new Event("change"));
  }

  highlightNote(note, className, margins) {
    const noteElement = this.score.notesById.get(note.id);
    drawHighlight(noteElement, [findElement(".notehead", noteElement)], className, margins);
  }

  /** Selects `note` in `measure`, keeping the current range if it contains `measure`. */
  #selectMeasure(measure, note) {
    const [first, last] = this.span ?? [0, -1];
    if (first <= measure && measure <= last) this.select(this.anchor, this.head, note);
    else this.select(measure, measure, note);
  }

  #selectNote(note) {
    if (note) this.#selectMeasure(note.measure, note);
  }

  #handleClick({ clientX: x, clientY: y, shiftKey }) {
    const computeDistance = (shapes) => {
      const boxes = shapes.map((shape) => shape.getBoundingClientRect());
      const [top, bottom] = [boxes[0], boxes.at(-1)];
      return Math.hypot(Math.max(top.left - x, x - top.right, 0), Math.max(top.top - y, y - bottom.bottom, 0));
    };
    const findNearest = (items, getShapes) =>
      items.map((item) => ({ item, distance: computeDistance(getShapes(item)) })).sort((a, b) => a.distance - b.distance)[0];
    const { measures, notesById } = this.score;
    const measure = measures.indexOf(findNearest(measures, findStaffLines).item);
    const nearbyNotes = this.notes.filter((note) => Math.abs(note.measure - measure) < 16);
    const note = findNearest(nearbyNotes, ({ id }) => [findElement(".notehead", notesById.get(id))]);
    if (shiftKey && this.anchor !== null) this.select(this.anchor, measure);
    else if (note?.distance <= MAX_CLICK_DISTANCE_PX) this.#selectNote(note.item);
    else this.#selectMeasure(measure);
    this.#scrollIntoView();
  }

  #handleKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const { notes, head } = this;
    const { bars } = this.score.sheet;
    if (event.key === "Home" || event.key === "End") {
      this.#selectNote(notes.at(event.key === "Home" ? 0 : -1));
    } else if (!step) {
      return;
    } else if (event.shiftKey || event.key === "ArrowUp" || event.key === "ArrowDown") {
      const adjacent = step > 0 ? bars.lastIndexOf(bars[head]) + 1 : bars.indexOf(bars[head]) - 1;
      const next = Math.min(Math.max(adjacent, 0), bars.length - 1);
      this.select(event.shiftKey ? (this.anchor ?? next) : next, next);
    } else if (this.note) {
      this.#selectNote(notes[notes.indexOf(this.note) + step]);
    } else {
      this.#selectNote(notes.find((note) => note.measure >= (head ?? 0)) ?? notes.at(-1));
    }
    event.preventDefault();
    this.#scrollIntoView();
  }

  #scrollIntoView() {
    this.score.measures[this.head]?.scrollIntoView({ block: "nearest" });
  }
}
