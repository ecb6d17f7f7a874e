// Playback settings: speed, muted parts, loop, count-in and so on.

import { createElement, findElement, findElements } from "./page.js";

// The player repeats the middle pass; the first is the lead-in and the last holds the decay.
const LOOP_PASS_COUNT = 3;

/** Identifies a part by role if possible, since a download may insert a keyboard part before the second voice. */
const getMuteName = ({ role, number }) => (["solo", "second"].includes(role) ? role : String(number));

export class Practice extends EventTarget {
  bars = null; // the looped range, such as "9-16"
  #summary = null;

  /** Emits "change" when the settings require another recording. */
  constructor() {
    super();
    Object.assign(this, { form: findElement("#practice"), mute: findElement("#mute") });
    this.form.addEventListener("change", () => this.#emitChange());
    this.mute.addEventListener("change", () => {
      this.#syncCheckboxes();
      this.#emitChange();
    });
    findElement("#speed").addEventListener("change", () => this.#render());
    findElement("#looping").addEventListener("click", () => this.setLoop(null));
  }

  get speed() {
    return Number(findElement("#speed").value);
  }

  /** Returns the query parameters of a recording and its timing, except `mute`. */
  buildQuery() {
    const loop = this.bars && { bars: this.bars, loop: LOOP_PASS_COUNT, steady: true };
    return { ...Object.fromEntries(new FormData(this.form)), ...loop };
  }

  setLoop(bars) {
    this.bars = bars;
    this.#emitChange();
  }

  getMutedParts() {
    return this.#checkboxes.length
      ? this.#checkboxes.filter((checkbox) => !checkbox.checked).map((checkbox) => checkbox.value)
      : this.mute.value;
  }

  /** Returns the parts that `preset` mutes, leaving only the solo or only the second voice audible. */
  getPartsMutedBy(preset, parts = this.#summary.parts) {
    const audibleRole = { second: "solo", solo: "second" }[preset];
    return parts.filter(({ role }) => audibleRole && role !== audibleRole).map(getMuteName);
  }

  /** Stores the `/playback` response `summary` and updates the controls. */
  setPlaybackSummary(summary) {
    const partsChanged = JSON.stringify(summary.parts) !== JSON.stringify(this.#summary?.parts);
    this.#summary = summary;
    // A page that hides the mute selector has its own controls.
    if (partsChanged) this.#renderPartList(summary.parts.length > 2 && !this.mute.hidden ? summary.parts : []);
    this.#render();
  }

  get #checkboxes() {
    return findElements("#heard input");
  }

  #renderPartList(parts) {
    const previousMuted = String(this.getMutedParts());
    const labels = parts.map(({ number, name, role }) => {
      const checkbox = Object.assign(createElement("input"), { type: "checkbox", value: getMuteName({ role, number }) });
      const isDuplicateName = parts.filter((part) => part.name === name).length > 1;
      const suffix = { solo: " (solo)", second: " (second voice)" }[role] ?? (isDuplicateName ? ` (part ${number})` : "");
      return createElement("label", "check", checkbox, (name || `Part ${number}`) + suffix);
    });
    findElement("#heard").replaceChildren(...labels);
    findElement("#heard").hidden = !parts.length;
    this.mute.options[0].text = parts.length ? "All parts" : "Both voices";
    this.#syncCheckboxes();
    if (String(this.getMutedParts()) !== previousMuted) this.#emitChange();
  }

  #syncCheckboxes() {
    for (const checkbox of this.#checkboxes) checkbox.checked = !this.getPartsMutedBy(this.mute.value).includes(checkbox.value);
  }

  #emitChange() {
    this.#render();
    this.dispatchEvent(new Event("change"));
  }

  #render() {
    const loop = this.bars?.includes("-") ? `bars ${this.bars.replace("-", "–")}` : `bar ${this.bars}`;
    Object.assign(findElement("#looping"), { hidden: !this.bars, textContent: `Looping ${loop} ×` });
    if (!this.#summary) return;
    const { tempo, parts } = this.#summary;
    const muted = [this.getMutedParts()].flat();
    findElement("#tempo").value = `♩ = ${Math.round(tempo * this.speed)}`;
    if (this.#checkboxes.length) {
      this.mute.value = ["", "second", "solo"].find((preset) => `${this.getPartsMutedBy(preset)}` === `${muted}`) ?? "some";
    }
    const findAudiblePart = (role) => parts.find((part) => part.role === role && !muted.includes(getMuteName(part)));
    const bass = this.#checkboxes.length && findAudiblePart("second") && findAudiblePart("bass");
    findElement("#own-bass").hidden = !bass;
    if (bass)
      findElement("#own-bass").textContent =
        `The score’s own bass, ${bass.name || `part ${bass.number}`}, is playing beside the second voice.`;
  }
}
