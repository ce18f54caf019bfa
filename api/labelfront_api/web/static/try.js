// Puts one row to the model, and shows its answer and the reasons for it.

import { call, parseJson } from "./api.js";
import { $, make, onSubmit } from "./dom.js";

const OTHERS = 10; // labels that are listed besides the predicted ones
const REASONS = 6;
const form = $("#row");
let edits = 0;

// What is typed goes as text, and the model reads it as it did its training file.
function typedRow() {
  if ($("#json")) return parseJson($("#json").value, "The row");
  const cell = ({ value, defaultValue, dataset }) =>
    value === defaultValue && dataset.number ? Number(dataset.number) : value || null;
  const fields = [...form.querySelectorAll("[data-column]")];
  return Object.fromEntries(fields.map((field) => [field.dataset.column, cell(field)]));
}

const cell = (className, ...children) => make("td", { className }, ...children);
const meter = (value) => make("meter", { value, ariaHidden: true });
const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);

// A label, with its title in front if it has one.
function titled(label, titles) {
  const title = titles.get(label) ?? label;
  return title === label ? [label] : [title, " ", make("span", { className: "quiet" }, label)];
}

// An answer has only its predictions' titles, so those of the next best labels take a second one.
async function titlesFor(answer, rows) {
  if (!answer.titles) return new Map();
  const listed = answer.predictions[0].length + OTHERS;
  const best = await call("POST", `${form.action}?scores=predicted&top_k=${listed}`, { rows });
  return new Map(Object.entries({ ...best.titles, ...answer.titles }));
}

function showRanking({ labels, predictions: [predicted], scores: [scores], probabilities: [probabilities] }, titles) {
  const chosen = new Set(predicted);
  const order = [...scores.keys()].sort((a, b) => probabilities[b] - probabilities[a]);
  const [yes, no] = [true, false].map((wanted) => order.filter((label) => chosen.has(labels[label]) === wanted));
  const row = (label) =>
    make(
      "tr",
      { className: chosen.has(labels[label]) ? "predicted" : "" },
      cell("text", ...titled(labels[label], titles)),
      cell("n", scores[label].toFixed(2)),
      cell("n", meter(probabilities[label]), probabilities[label].toFixed(3)),
    );
  $("#ranking").tBodies[0].replaceChildren(...[...yes, ...no.slice(0, OTHERS)].map(row));
  $("#ranking").hidden = false;
}

function reasons(heading, contributions) {
  const top = Math.max(...contributions.map(({ contribution }) => Math.abs(contribution)));
  const row = ({ column, word, contribution }) =>
    make(
      "tr",
      { className: contribution < 0 ? "against" : "for" },
      word === null ? cell("text", column) : cell("text", word, " ", make("span", { className: "quiet" }, `in ${column}`)),
      cell("n", signed(contribution), " ", meter(Math.abs(contribution) / top || 0)),
    );
  const rows = contributions.length ? contributions.map(row) : [make("tr", {}, cell("quiet", "Nothing in the row: it is the usual answer."))];
  const title = make("caption", {}, make("h3", {}, ...heading));
  return make("table", {}, title, make("tbody", {}, ...rows));
}

function markOutdated(outdated) {
  $("#outdated").hidden = !outdated;
  for (const part of [$("#answer"), $("#why")]) part.classList.toggle("outdated", outdated);
}

async function predict() {
  const [asked, rows] = [edits, [typedRow()]];
  const answer = await call("POST", `${form.action}?explain=${REASONS}`, { rows });
  const titles = await titlesFor(answer, rows);
  const [[predicted], [explanations]] = [answer.predictions, answer.explanations];
  const chips = predicted.map((name) => make("span", { className: "chip yes" }, ...titled(name, titles)));
  $("#verdict").replaceChildren(...(chips.length ? chips : [$("#verdict").dataset.none]));
  showRanking(answer, titles);
  $("#reasons").replaceChildren(...predicted.map((label) => reasons(titled(label, titles), explanations[label] ?? [])));
  $("#why").hidden = !predicted.length;
  markOutdated(asked !== edits);
}

form.addEventListener("input", () => {
  edits++;
  markOutdated(!$("#ranking").hidden);
});
onSubmit(form, predict);
if ("filled" in form.dataset) form.requestSubmit();
