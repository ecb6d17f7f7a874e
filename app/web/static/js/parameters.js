// Creates a parameter version from the current one, by changing settings or by a fit.

import { postJson, waitForRunResults } from "./api.js";
import { createElement, findElement, findElements, handleSubmit, persistDraft } from "./page.js";

const [deriveForm, fitForm] = [findElement("#derive"), findElement("#fit")];
const clearDraft = deriveForm && persistDraft(deriveForm, `settings of ${deriveForm.dataset.base}`);
const createLink = (href, text) => Object.assign(createElement("a", "", text), { href });

handleSubmit(deriveForm, async (fields) => {
  const changedInputs = findElements("[data-setting]", deriveForm).filter((input) => input.value !== input.dataset.was);
  if (!changedInputs.length) throw new Error("Change a setting first.");
  const changes = Object.fromEntries(changedInputs.map((input) => [input.dataset.setting, input.value]));
  const version = await postJson("/api/parameters", { base: deriveForm.dataset.base, name: fields.get("name"), changes });
  clearDraft();
  location.assign(`/parameters/${version.params}`);
});

// The user may be typing when a fit ends, so show a link instead of navigating.
handleSubmit(fitForm, async (fields) => {
  const report = findElement("#fitted");
  const run = await postJson("/api/fits", { base: fitForm.dataset.base, ...Object.fromEntries(fields) });
  report.replaceChildren("Fitting, as ", createLink(`/runs/${run.id}`, `run ${run.id}`), ". It goes on if you leave.");
  const { problems, params } = await waitForRunResults(run).finally(() => report.replaceChildren());
  if (problems.length) throw new Error(problems[0]);
  report.replaceChildren("The fit is stored as ", createLink(`/parameters/${params[0]}`, params[0]), ".");
});
