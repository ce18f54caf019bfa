// A job's page: naming its model. The form appears once the job has succeeded.

import { address, call } from "./api.js";
import { pressing } from "./dom.js";
import { agrees, refresh } from "./page.js";

async function point(form) {
  const name = encodeURIComponent(form.model.value.trim());
  if (!(await agrees(address(`/jobs/${form.dataset.job}/naming?name=${name}`)))) return;
  await call("PUT", address(`/v1/models/${name}`), { job: form.dataset.job });
  form.reset();
  await refresh();
}

document.addEventListener("submit", (event) => {
  if (event.target.id !== "naming") return;
  event.preventDefault();
  pressing(event.target.querySelector("button"), () => point(event.target));
});
