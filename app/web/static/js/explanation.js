// The panel that explains why a note was chosen.

import { getJson } from "./api.js";
import { createElement, findElement, findElements, formatAccidentals, showError } from "./page.js";

let latestRequestId = 0;

function createTermRow({ meaning, cost }, maxCost) {
  const bar = createElement("span", cost < 0 ? "bar reward" : "bar");
  bar.style.width = `${(100 * Math.abs(cost)) / maxCost}%`;
  const amount = createElement("span", "amount", `${cost < 0 ? "−" : "+"}${Math.abs(cost).toFixed(2)}`);
  return createElement("li", "", createElement("span", "", meaning), amount, bar);
}

/** Shows the explanation of the note at `position`. If undefined, hides it and discards pending responses. */
export async function showExplanation(voice, position) {
  const requestId = ++latestRequestId;
  const [facts, costs] = [findElement("#facts"), findElement("#costs")];
  facts.ariaBusy = costs.ariaBusy = "true";
  const explanation = position !== undefined && (await getJson(`/api/voices/${voice}/notes/${position}`).catch(showError));
  if (requestId !== latestRequestId) return;
  facts.ariaBusy = costs.ariaBusy = null;
  facts.hidden = !explanation;
  // Costs explain the engine's choices, not the user's.
  costs.hidden = explanation?.chosen_by !== "engine" || explanation.note.cost === null;
  if (!explanation) return;
  for (const fact of findElements("[data-fact]")) {
    const text = explanation[fact.dataset.fact];
    fact.hidden = fact.previousElementSibling.hidden = !text;
    fact.textContent = formatAccidentals(text ?? "");
  }
  const terms = explanation.terms.filter(({ cost }) => Math.abs(cost) >= 0.005);
  const maxCost = Math.max(1, ...terms.map(({ cost }) => Math.abs(cost)));
  findElement("#cost").textContent = explanation.note.cost?.toFixed(2).replace("-", "−");
  findElement("#terms").replaceChildren(...terms.map((term) => createTermRow(term, maxCost)));
  findElement("#status").textContent +=
    ` ${formatAccidentals([explanation.chord ?? explanation.key, explanation.solo].join(" "))}`;
}
