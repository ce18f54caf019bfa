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
  for (const field of form.querySelectorAll("[data-when]")) field.hidden = !field.dataset.when.split(" ").some(holds);
  for (const input of form.querySelectorAll("[type=number], [name=params]")) input.disabled = Boolean(input.closest("[data-when][hidden]"));
  const more = form.querySelector("#more");
  more.hidden = !more.querySelector(":scope > :not(summary, [hidden])");
  const wanted = (values.get("find") ?? "").trim().toLowerCase();
  for (const box of form.querySelectorAll("[name=label]")) {
    box.parentElement.hidden = !box.nextElementSibling.textContent.toLowerCase().includes(wanted);
  }
  form.params.setCustomValidity(problemOf(() => otherParams(form)));
}

const otherParams = (form) => parseJson(form.params.value, "The other parameters");

function problemOf(read) {
  try {
    read();
    return "";
  } catch (error) {
    return error.message;
  }
}

// What the spec of a job on a base leaves out follows the base.
export function jobSpec(form) {
  const spec = { base: form.dataset.base || null, labels: pickedLabels(new FormData(form)) };
  return form.settings?.value === "base" ? spec : { ...spec, ...settings(form) };
}

function pickedLabels(values) {
  const labels = {
    all: null,
    vocabulary: { vocabulary: true },
    balanced: { most_balanced: Number(values.get("most_balanced")) },
    ticked: values.getAll("label"),
  }[values.get("pick")];
  if (labels?.length === 0) throw new Error("Tick at least one label.");
  return labels;
}

function settings(form) {
  const { method, metric, split, column, ...fields } = Object.fromEntries(new FormData(form));
  const params = { metric };
  if (fields.encoder && method !== "mo-svm") params.encoder = fields.encoder;
  if (fields.fine_tune && method === "vmf-eda") params.fine_tune = true;
  if (metric === "fbeta") params.beta = Number(fields.beta);
  if (metric === "recall_at_precision") params.min_precision = Number(fields.min_precision);
  if (method === "mo-svm") params.kernel = fields.kernel;
  if (split && !column) throw new Error("Choose the column to split by.");
  return {
    method,
    params: { ...params, ...otherParams(form) },
    split: split ? { [split]: column } : null,
    seed: Number(fields.seed),
  };
}
