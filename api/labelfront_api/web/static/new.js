// The new job's page: read a file until it is understood, then start training on it.

import { address, call, parseJson, sleep } from "./api.js";
import { complain, make, pressing, refresh } from "./page.js";
import { jobSpec, showChoices } from "./spec.js";

const $ = (selector) => document.querySelector(selector);
const upload = $("#upload");
const train = $("#train");

let file = null;
let kinds = new Map(); // the user's overrides, by column
let draft = null; // the dataset that this page made and no job uses: a new reading replaces it
let reading = false;
let outdated = false;

const discard = (id) => call("DELETE", address(`/v1/datasets/${id}`)).catch(() => {});

async function untilRead(dataset) {
  while (dataset.state === "reading") {
    await sleep(1000);
    dataset = await call("GET", address(`/v1/datasets/${dataset.id}`));
  }
  return dataset;
}

async function postDataset(fields, say) {
  const body = new FormData();
  const name = [...fields.file.name.replace(/\p{Cc}/gu, " ")].slice(0, 200).join("");
  for (const [key, value] of Object.entries({ ...fields, name })) if (value) body.set(key, value);
  const progress = (share) => say(share < 1 ? `Uploading, ${Math.floor(100 * share)}%` : "Reading…");
  progress(0);
  const dataset = await untilRead(await call("POST", address("/v1/datasets"), body, progress));
  if (dataset.state === "ready") return dataset;
  await discard(dataset.id);
  throw Object.assign(new Error(dataset.error.message), { code: dataset.error.code });
}

function readOptions() {
  const options = parseJson($("#more-options").value, "The other options");
  for (const field of $("#options").querySelectorAll("[name]")) {
    if (field.value) options[field.name] = field.value;
  }
  return { ...options, columns: { ...options.columns, ...Object.fromEntries(kinds) } };
}

// One reading runs at a time. Whatever changes meanwhile is taken up by one more.
async function read() {
  outdated = true;
  if (reading) return;
  reading = train.start.disabled = true;
  $("#busy").hidden = false;
  while (outdated) {
    outdated = false;
    await readOnce().catch(showRefusal);
  }
  reading = false;
  $("#busy").hidden = true;
}

async function readOnce() {
  const fields = {
    file,
    labels: upload.labels.value.trim(),
    label_file: upload.label_file.files[0],
    options: JSON.stringify(readOptions()),
  };
  const dataset = await postDataset(fields, (text) => ($("#busy span").textContent = text));
  if (draft) await discard(draft);
  draft = dataset.id;
  if (outdated) return;
  const scrolled = $("#reading .scroll")?.scrollTop ?? 0;
  await refresh(address(`/new?dataset=${dataset.id}`));
  $("#reading .scroll")?.scrollTo(0, scrolled);
  $("#refusal").hidden = true;
  showDataset();
}

function showDataset() {
  for (const select of document.querySelectorAll("[data-column]")) select.disabled = !file;
  if (file) $("#drop-again")?.remove();
  train.hidden = train.start.disabled = $("#reading").dataset.state !== "ready";
  train.job_name.placeholder = $("#reading").dataset.name ?? "";
  showChoices(train);
}

// The service ends a message about labels with the likely columns, each in Python's quotes.
function likelyColumns(message) {
  const listed = message.match(/Likely label columns: (.*)$/s)?.[1] ?? "";
  return [...listed.matchAll(/(['"])((?:\\.|(?!\1).)*)\1/g)].map((quoted) => quoted[2].replace(/\\(.)/g, "$1"));
}

// The buttons stay after a good reading, since labels may be several columns.
function offer(columns) {
  const buttons = columns.map((name) => make("button", { type: "button", ariaPressed: false }, name));
  for (const button of buttons) {
    button.onclick = () => {
      button.ariaPressed = button.ariaPressed === "false";
      const pressed = buttons.filter((each) => each.ariaPressed === "true");
      upload.labels.value = pressed.map((each) => each.textContent).join(", ");
      read();
    };
  }
  $("#likely").replaceChildren(make("span", { className: "quiet" }, "Likely label columns:"), ...buttons);
  $("#likely").hidden = !columns.length;
}

function showRefusal(error) {
  const likely = likelyColumns(error.message);
  if (likely.length && !$("#likely [aria-pressed=true]")) offer(likely);
  const question = likely.length > 0 && !upload.labels.value.trim() && !upload.label_file.value;
  const refusal = $("#refusal");
  refusal.textContent = question ? "Where are the labels? Pick all their columns, or name them below." : error.message;
  refusal.className = question ? "note running" : "note failed";
  refusal.hidden = false;
  refusal.scrollIntoView({ block: "nearest" });
  if (!question && /\boptions?\b/.test(error.message)) $("#options").open = true;
}

function choose(chosen) {
  if (!chosen) return;
  file = chosen;
  kinds = new Map();
  offer([]);
  $("#file-name").textContent = file.name;
  $("#reading").hidden = train.hidden = $("#refusal").hidden = true;
  read();
}

// Mulan data comes as two files, and its XML one is the label file.
function takeDropped(files) {
  const xml = files.find((each) => /\.xml$/i.test(each.name));
  const data = files.filter((each) => each !== xml);
  if (data.length > 1) return complain(new Error("Drop one data file. A test file is added in step 3."));
  if (xml) {
    const transfer = new DataTransfer();
    transfer.items.add(xml);
    upload.label_file.files = transfer.files;
  }
  if (data.length) choose(data[0]);
  else if (file) read();
}

async function start() {
  const { dataset, name } = $("#reading").dataset;
  const spec = { dataset, ...jobSpec(train), name: train.job_name.value.trim() || name || null };
  try {
    if (train.test.files[0]) {
      const fields = { file: train.test.files[0], options: JSON.stringify({ like: dataset }) };
      const say = (text) => ($("#starting").textContent = `Test file: ${text}`);
      const test = await postDataset(fields, say).catch((error) => {
        throw new Error(`Test file: ${error.message}`);
      });
      spec.test_dataset = test.id;
    }
    const job = await call("POST", address("/v1/jobs"), spec);
    draft = null;
    location.assign(address(`/jobs/${job.id}`));
  } catch (error) {
    if (spec.test_dataset) await discard(spec.test_dataset);
    throw error;
  } finally {
    $("#starting").textContent = "";
  }
}

upload.addEventListener("change", ({ target }) => {
  if (target === upload.file) {
    choose(target.files[0]);
    target.value = ""; // so that the same file, once mended, can be chosen again
  } else if (file && target !== upload.labels) read();
});
// Typed labels wait for Read, and until then the dataset on the page is not the one meant.
upload.labels.addEventListener("input", () => {
  train.start.disabled ||= Boolean(file);
  for (const button of $("#likely").querySelectorAll("button")) button.ariaPressed = false;
});
upload.addEventListener("submit", (event) => {
  event.preventDefault();
  if (file) read();
  else upload.file.click();
});
document.addEventListener("change", ({ target }) => {
  if (target.dataset.column === undefined) return;
  kinds.set(target.dataset.column, target.value);
  read();
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files") || event.target.type === "file") return;
    event.preventDefault();
    $("#drop").classList.toggle("over", type === "dragover");
    if (type === "drop") takeDropped([...event.dataTransfer.files]);
  });
}
train.addEventListener("input", () => showChoices(train));
train.addEventListener("submit", (event) => {
  event.preventDefault();
  pressing(train.start, start);
});

showDataset();
if ($("#reading").dataset.state === "reading") {
  untilRead({ id: $("#reading").dataset.dataset, state: "reading" })
    .then(() => file || refresh().then(showDataset))
    .catch(complain);
}
