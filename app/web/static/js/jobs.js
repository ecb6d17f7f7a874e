// The run and job listings, polled while the page is visible.

import { postJson } from "./api.js";
import { findElement, handleClick, handleSubmit, pollWhileVisible, refreshLiveRegions } from "./page.js";
import { buildVoiceRequest } from "./site.js";

const [BUSY_POLL_MS, IDLE_POLL_MS] = [700, 4000];

handleSubmit(findElement("#queue"), async (fields) => {
  if (!fields.has("params")) throw new Error("Choose at least one version.");
  const run = await postJson("/api/voices", { corpus: fields.get("corpus"), ...buildVoiceRequest(fields) });
  location.assign(`/runs/${run.id}`);
});

handleClick("[data-post]", async (dataset) => {
  await postJson(dataset.post);
  await refreshLiveRegions();
});

pollWhileVisible(refreshLiveRegions, () => (findElement("[data-unfinished]") ? BUSY_POLL_MS : IDLE_POLL_MS));
