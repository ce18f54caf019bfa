// Starts a scoring job, on a new file or a stored dataset.

import { address, call } from "./api.js";
import { $, onSubmit } from "./dom.js";
import { readOptions, typedIn } from "./options.js";
import { discard, keep, postDataset } from "./uploads.js";

const form = $("#score");
const say = (text) => ($("#sending").textContent = text);

async function upload() {
  const options = { ...readOptions(typedIn($("#options fieldset"))), like: form.dataset.like };
  const fields = { file: form.file.files[0], options: JSON.stringify(options) };
  return (await postDataset(fields, say).finally(() => say(""))).id;
}

async function score() {
  const stored = form.stored.value;
  const dataset = stored || (await upload());
  const job = await call("POST", form.action, { dataset, top_k: form.top_k.valueAsNumber || null }).catch(async (error) => {
    if (!stored) await discard(dataset);
    throw error;
  });
  keep(dataset);
  return address(`/jobs/${job.id}`);
}

$("#rows").addEventListener("change", () => {
  form.file.disabled = Boolean(form.stored.value);
  for (const part of form.querySelectorAll("[data-upload]")) part.hidden = form.file.disabled;
});
onSubmit(form, score);
