// A job's page: naming its model. The form appears once the job has succeeded.

import { address, call } from "./api.js";
import { pressing } from "./dom.js";
import { refresh } from "./page.js";

async function point(form) {
  const name = form.model.value.trim();
  const url = address(`/v1/models/${encodeURIComponent(name)}`);
  const before = await call("GET", address("/v1/models?limit=1000"));
  const taken = before.items.some((model) => model.name === name && model.job !== form.dataset.job);
  if (taken && !confirm(`${name} points at another job. Let this one answer from now on?`)) return;
  await call("PUT", url, { job: form.dataset.job });
  form.reset();
  await refresh();
}

document.addEventListener("submit", (event) => {
  if (event.target.id !== "naming") return;
  event.preventDefault();
  pressing(event.target.querySelector("button"), () => point(event.target));
});
