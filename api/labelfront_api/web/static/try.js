// Puts one row to the model, and shows its answer and the reasons for it.

import { call, parseJson } from "./api.js";
import { $, make, onSubmit } from "./dom.js";
import { markedText } from "./marks.js";

const OTHERS = 10; // labels that are listed besides the predicted ones
const REASONS = 6;
const MOST_DECIMALS = 5;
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

// A label, with its title in front if it has one.
function titled(label, titles) {
  const title = titles.get(label) ?? label;
  return title === label ? [label] : [title, " ", make("span", { className: "quiet" }, label)];
}

// The predicted labels, and then the most probable of the others.
function showRanking(answer, best, titles) {
  const entries = ({ predictions: [labels], scores: [scores], probabilities: [probabilities] }) =>
    labels.map((label, index) => ({ label, score: scores[index], probability: probabilities[index] }));
  const chosen = new Set(answer.predictions[0]);
  const others = entries(best).filter(({ label }) => !chosen.has(label));
  const row = ({ label, score, probability }) =>
    make(
      "tr",
      { className: chosen.has(label) ? "predicted" : "" },
      cell("text", ...titled(label, titles)),
      cell("n", score.toFixed(2)),
      cell("n", meter(probability), probability.toFixed(3)),
    );
  $("#ranking").tBodies[0].replaceChildren(...[...entries(answer), ...others.slice(0, OTHERS)].map(row));
  $("#ranking").hidden = false;
}

// A contribution is worth a line if it shows in as many decimals as the largest one needs.
function telling(contributions) {
  const top = Math.max(0, ...contributions.map(({ contribution }) => Math.abs(contribution)));
  const decimals = Math.min(Math.max(2, 1 - Math.floor(Math.log10(top))), MOST_DECIMALS);
  return contributions
    .map((each) => ({ ...each, size: Math.abs(each.contribution).toFixed(decimals), share: Math.abs(each.contribution) / top }))
    .filter(({ size }) => Number(size) > 0)
    .map((each) => ({ ...each, side: each.contribution < 0 ? "against" : "for", amount: (each.contribution < 0 ? "−" : "+") + each.size }));
}

function reasons(heading, contributions, row) {
  const shown = telling(contributions);
  const texts = [...form.querySelectorAll("textarea[data-column]")].map((field) => field.dataset.column);
  const quote = (column) => markedText(row[column] ?? "", new Map(shown.filter((each) => each.column === column).map((each) => [each.word, each])));
  const named = ({ feature, column, word }) =>
    word === null ? [feature] : [word, " ", make("span", { className: "quiet" }, `in ${column}`)];
  const line = (each) => make("tr", { className: each.side }, cell("text", ...named(each)), cell("n", each.amount, " ", meter(each.share)));
  const lines = shown.length ? shown.map(line) : [make("tr", {}, cell("quiet", "Nothing in the row: it is the usual answer."))];
  const table = make("table", {}, make("tbody", {}, ...lines));
  return make("div", { className: "stack tight" }, make("h3", {}, ...heading), ...texts.map(quote).filter(Boolean), table);
}

function markOutdated(outdated) {
  $("#outdated").hidden = !outdated;
  for (const part of [$("#answer"), $("#why")]) part.classList.toggle("outdated", outdated);
}

async function predict() {
  const [asked, rows] = [edits, [typedRow()]];
  const ask = (query) => call("POST", `${form.action}?scores=predicted&${query}`, { rows });
  const answer = await ask(`explain=${REASONS}`);
  const [[predicted], [explanations]] = [answer.predictions, answer.explanations];
  const best = await ask(`top_k=${predicted.length + OTHERS}`);
  const titles = new Map(Object.entries({ ...best.titles, ...answer.titles }));
  const chips = predicted.map((name) => make("span", { className: "chip yes" }, ...titled(name, titles)));
  $("#verdict").replaceChildren(...(chips.length ? chips : [$("#verdict").dataset.none]));
  showRanking(answer, best, titles);
  $("#reasons").replaceChildren(...predicted.map((label) => reasons(titled(label, titles), explanations[label] ?? [], rows[0])));
  $("#why").hidden = !predicted.length;
  markOutdated(asked !== edits);
}

form.addEventListener("input", () => {
  edits++;
  $("#row h2").textContent = "Your row";
  markOutdated(!$("#ranking").hidden);
});
onSubmit(form, predict);
if ("filled" in form.dataset) form.requestSubmit();
