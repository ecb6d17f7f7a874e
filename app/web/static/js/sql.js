// The read-only SQL console.

import { buildJsonRequest, buildUrl, saveDownload, sendRequest } from "./api.js";
import {
  capitalizeSentence,
  createElement,
  discardStaleResults,
  findElement,
  findElements,
  handleClick,
  persistDraft,
  refreshLiveRegions,
  showError,
} from "./page.js";

const form = findElement("#query");
const result = findElement("#result");

/** A JSON reviver that keeps each number's source text, since JavaScript would round one of 17 digits. */
const preserveDigits = (_, value, { source = String(value) } = {}) =>
  typeof value === "number" ? { digits: source.replace(/\.0$/, "") } : value;

function createCell(value) {
  if (value === null) return createElement("td", "muted", "–");
  return value.digits ? createElement("td", "number", value.digits) : createElement("td", "", value);
}

function createTable({ columns, rows }) {
  const headings = columns.map((name, index) =>
    createElement("th", rows.some((row) => row[index]?.digits) ? "number" : "", name),
  );
  const body = createElement("tbody", "", ...rows.map((row) => createElement("tr", "", ...row.map(createCell))));
  const frame = createElement(
    "div",
    "table result",
    createElement("table", "dense", createElement("thead", "", createElement("tr", "", ...headings)), body),
  );
  return Object.assign(frame, { tabIndex: 0, role: "region", ariaLabel: "Rows" });
}

const createErrorElement = (error) =>
  Object.assign(createElement("p", "problem", capitalizeSentence(error.message)), { role: "alert" });
const findRecipe = (sql) => findElements("[data-sql]").find((recipe) => recipe.dataset.sql === sql);

async function renderQueryResult(sql) {
  const response = JSON.parse(await (await sendRequest("/api/sql", buildJsonRequest({ sql }))).text(), preserveDigits);
  const rowCount = response.rows.length;
  const rows = `${rowCount.toLocaleString("en")} ${rowCount === 1 ? "row" : "rows"}`;
  const summary = response.truncated ? `The first ${rows}. Download the CSV for all.` : `${rows}.`;
  const advice = !rowCount && findRecipe(sql)?.nextElementSibling.content.cloneNode(true);
  return [createElement("p", "muted small", summary), advice || createTable(response)];
}

const showQueryResult = discardStaleResults(
  (sql) => renderQueryResult(sql).catch((error) => [createErrorElement(error)]),
  (elements) => {
    result.replaceChildren(...elements);
    findElement("#status").textContent = elements[0].textContent;
  },
);

function runQuery() {
  result.replaceChildren(createElement("p", "waiting", "Asking…"));
  showQueryResult(form.sql.value);
}

/** Shows a recipe's title only while the query equals its SQL. */
function updateRecipeTitle() {
  const activeRecipe = findRecipe(form.sql.value);
  for (const recipe of findElements("[data-sql]")) recipe.ariaPressed = recipe === activeRecipe;
  findElement("#about").textContent = activeRecipe ? `${activeRecipe.textContent} ${activeRecipe.dataset.about}` : "";
}

function submitQuery(sql) {
  form.sql.value = sql;
  form.sql.dispatchEvent(new Event("input", { bubbles: true }));
  form.scrollIntoView({ block: "nearest" });
  runQuery();
}

persistDraft(form, "sql");
updateRecipeTitle();
form.addEventListener("input", updateRecipeTitle);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  runQuery();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

handleClick("#csv", async () => saveDownload(await sendRequest("/api/sql/csv", buildJsonRequest({ sql: form.sql.value }))));
handleClick("[data-sql]", ({ sql }) => submitQuery(sql));

findElement("#cookbook select")?.addEventListener("change", async ({ target }) => {
  const activeRecipe = findRecipe(form.sql.value);
  history.replaceState(null, "", buildUrl("/sql", { corpus: target.value }));
  await refreshLiveRegions().catch(showError);
  if (activeRecipe) submitQuery(document.getElementById(activeRecipe.id).dataset.sql);
});
