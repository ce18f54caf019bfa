// Puts one row to the model, and shows its answer.

import { call, parseJson } from "./api.js";
import { make, pressing } from "./page.js";

const RANKED = 10;
const form = document.querySelector("#trial");

function typedRow() {
  const json = form.querySelector("#json");
  if (json) return parseJson(json.value, "The row");
  const cell = (field) => (field.type === "number" ? field.valueAsNumber : field.value);
  const fields = [...form.querySelectorAll("[data-column]")];
  return Object.fromEntries(fields.map((field) => [field.dataset.column, field.value ? cell(field) : null]));
}

async function predict() {
  const answer = await call("POST", form.action, { rows: [typedRow()] });
  const [[predicted], [scores], [probabilities]] = [answer.predictions, answer.scores, answer.probabilities];
  const chips = predicted.map((name) => make("span", { className: "chip yes" }, name));
  document.querySelector("#verdict").replaceChildren(...(chips.length ? chips : ["No label applies."]));

  const best = [...scores.keys()].sort((a, b) => probabilities[b] - probabilities[a]).slice(0, RANKED);
  const rows = best.map((label) => {
    const meter = make("meter", { value: probabilities[label], ariaHidden: true });
    return make(
      "tr",
      {},
      make("td", { className: "text" }, answer.labels[label]),
      make("td", { className: "n" }, scores[label].toFixed(2)),
      make("td", { className: "n" }, meter, probabilities[label].toFixed(3)),
    );
  });
  const ranking = document.querySelector("#ranking");
  ranking.tBodies[0].replaceChildren(...rows);
  ranking.hidden = false;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  pressing(form.querySelector("button"), predict);
});
if ("filled" in form.dataset) form.requestSubmit();
