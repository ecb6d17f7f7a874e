// A voice's pins. Pending pins, which no rewrite has stored yet, are in localStorage, keyed by voice id.

const formatDecimal = (number) => String(Number(number.toFixed(5)));

export const getPinPosition = (pin) => pin.split("=")[0];

export class Pins {
  constructor(voice, sheet) {
    Object.assign(this, { voice, sheet });
  }

  /** Returns the pin string of `note`, such as "12:1=G2*0.5". */
  formatPin(note, name = note.name) {
    return `${this.sheet.bars[note.measure]}:${formatDecimal(note.beat)}=${name}*${formatDecimal(note.beats)}`;
  }

  get pending() {
    return JSON.parse(localStorage.getItem(`pins of voice ${this.voice}`)) ?? [];
  }

  set pending(pins) {
    if (pins.length) localStorage.setItem(`pins of voice ${this.voice}`, JSON.stringify([...new Set(pins)]));
    else localStorage.removeItem(`pins of voice ${this.voice}`);
  }

  /** The sheet's notes that have a pending pin. A pin that matches no current note is ignored. */
  get pendingNotes() {
    const { pending } = this;
    return this.sheet.voices[0].filter((note) => !note.pinned && pending.includes(this.formatPin(note)));
  }

  toggle(pin) {
    const { pending } = this;
    this.pending = pending.includes(pin) ? pending.filter((other) => other !== pin) : [...pending, pin];
  }

  /** Copies pending pins to the edit `voice`, except those at a position in `storedPins`. */
  copyPendingTo(voice, storedPins) {
    const editPins = new Pins(voice);
    editPins.pending = [
      ...editPins.pending,
      ...this.pending.filter((pin) => !storedPins.map(getPinPosition).includes(getPinPosition(pin))),
    ];
  }
}
