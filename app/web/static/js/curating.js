// Edit and remove actions for stored pieces, corpora and voices.

import { buildJsonRequest, buildUrl, sendRequest } from "./api.js";
import { findElement, findElements, handleClick, handleSubmit } from "./page.js";

export const patchJson = async (path, changes) =>
  (await sendRequest(path, { ...buildJsonRequest(changes), method: "PATCH" })).json();

const form = findElement("[data-patch]");

handleSubmit(form, async () => {
  // Send only changed fields, so that the others keep their values from the source file.
  const changedInputs = findElements("input", form).filter((input) => input.value !== input.defaultValue);
  const changes = Object.fromEntries(changedInputs.map(({ name, value }) => [name, value]));
  const saved = changedInputs.length ? await patchJson(form.dataset.patch, changes) : {};
  const isRenamedCorpus = saved.corpus && !saved.id;
  location.assign(isRenamedCorpus ? buildUrl("/", { corpus: saved.corpus }) : form.dataset.back);
});

handleClick("[data-remove]", async ({ remove: url, then: nextUrl }) => {
  await sendRequest(url, { method: "DELETE" });
  location.replace(nextUrl);
});
