// From the form "What to train" to a job spec.

import { parseJson } from "./api.js";

// Shows the fields that the other choices call for, and the labels that match the search. A hidden
// field is disabled too, so that the browser never refuses the form for what nobody can see.
export function showChoices(form) {
  const values = new FormData(form);
  const holds = (condition) => {
    const [name, value] = condition.split("=");
    return values.get(name) === value;
  };
  for (const field of form.querySelectorAll("[data-when]")) {
    field.hidden = !field.dataset.when.split(" ").some(holds);
    for (const input of field.querySelectorAll("[type=number]")) input.disabled = field.hidden;
  }
  const wanted = (values.get("find") ?? "").trim().toLowerCase();
  for (const box of form.querySelectorAll("[name=label]")) {
    box.parentElement.hidden = !box.nextElementSibling.textContent.toLowerCase().includes(wanted);
  }
}

export function jobSpec(form) {
  const values = new FormData(form);
  const { method, metric, split, column, ...fields } = Object.fromEntries(values);
  const params = { metric };
  if (fields.encoder && method !== "mo-svm") params.encoder = fields.encoder;
  if (fields.fine_tune && method === "vmf-eda") params.fine_tune = true;
  if (metric === "fbeta") params.beta = Number(fields.beta);
  if (metric === "recall_at_precision") params.min_precision = Number(fields.min_precision);
  if (method === "mo-svm") params.kernel = fields.kernel;
  const labels = {
    all: null,
    vocabulary: { vocabulary: true },
    balanced: { most_balanced: Number(fields.most_balanced) },
    ticked: values.getAll("label"),
  }[fields.pick];
  if (labels?.length === 0) throw new Error("Tick at least one label.");
  if (split && !column) throw new Error("Choose the column to split by.");
  return {
    labels,
    method,
    params: { ...params, ...parseJson(fields.params, "The other parameters") },
    split: split ? { [split]: column } : null,
    seed: Number(fields.seed),
  };
}
