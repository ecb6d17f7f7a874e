// The download dialog of a duet. Audio options default to the player's current settings.

import { buildUrl, getJson, saveDownload, sendRequest } from "./api.js";
import { capitalizeSentence, findElement, findElements, handleClick, handleSubmit, showNotice } from "./page.js";

const dialog = findElement("#download");
const form = findElement("form", dialog);
const errorElement = findElement(".problem", dialog);

function updateVisibleFields() {
  // Disable hidden fields too; otherwise their validation could block submission.
  for (const fieldset of findElements("[data-for]", form))
    fieldset.hidden = fieldset.disabled = !fieldset.dataset.for.split(" ").includes(form.format.value);
}

async function buildDownloadUrl(fields, { voice, practice, score }) {
  const query = Object.fromEntries(fields);
  if (query.format === "solo") Object.assign(query, { format: "part", part: "solo" });
  if (fields.has("tempo")) {
    const loopQuery = query.bars === practice.bars && { bars: query.bars, page: score.query.page };
    const { tempo, parts } = await getJson(`/api/voices/${voice}/playback`, { ...loopQuery });
    query.mute = query.mute === "here" ? practice.getMutedParts() : practice.getPartsMutedBy(query.mute, parts);
    if (practice.speed !== 1) query.tempo ||= tempo * practice.speed;
  }
  return buildUrl(`/api/voices/${voice}/file`, query);
}

export function initDownloadDialog(player) {
  handleClick("#open-download", () => {
    const { bars, pitch, count_in, click } = player.practice.buildQuery();
    form.bars.value = bars ?? "";
    form.pitch.value = pitch;
    form.elements.count_in.checked = Boolean(count_in);
    form.elements.click.checked = Boolean(click);
    errorElement.hidden = true;
    updateVisibleFields();
    dialog.showModal();
  });
  form.format.addEventListener("change", updateVisibleFields);
  findElement("#close-download").addEventListener("click", () => dialog.close());
  handleSubmit(
    form,
    async (fields) => {
      const response = await sendRequest(await buildDownloadUrl(fields, player));
      await saveDownload(response);
      dialog.close();
      showNotice(decodeURIComponent(response.headers.get("Hidden-Voices-Warning") ?? ""));
    },
    (error) => Object.assign(errorElement, { hidden: false, textContent: capitalizeSentence(error.message) }),
  );
}
