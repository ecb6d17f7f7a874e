// A custom element that shows a UTC timestamp in the browser's time zone.

const FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

customElements.define(
  "local-time",
  class extends HTMLElement {
    connectedCallback() {
      this.textContent = FORMAT.format(new Date(this.title));
    }
  },
);
