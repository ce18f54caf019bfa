// The new job's page: tells the draft what the user does, and shows it.

import { address, call, newKey } from "./api.js";
import { $, button, complain, make, onSubmit, quotedIn, worded } from "./dom.js";
import { Draft } from "./draft.js";
import { joinNames, splitNames, typedIn, typedOptions, withOptions } from "./options.js";
import { refresh } from "./page.js";
import { jobSpec, showChoices } from "./spec.js";

const upload = $("#upload");
const train = $("#train");
const draft = new Draft(show, showReading);
let likely = []; // the label columns that the service last suggested for this file
let starting = false;
let key = newKey();

function show() {
  const { asked, dataset, error, answered } = draft.train;
  const idle = draft.progress === null;
  const data = asked.file ?? dataset;
  if (data) $("#file-name").textContent = data.name ?? data.id;
  fill(upload.labels, asked.labels);
  showFile("#label-file", asked.labelFile);
  showFile("#test-file", draft.test.asked.file);
  for (const field of $("#options fieldset").elements) fill(field, asked.options[field.dataset.option]);
  for (const field of $("#test-options fieldset").elements) fill(field, draft.test.asked.options[field.dataset.option]);
  showRefusal(answered && idle ? error : null);
  showLikely(splitNames(asked.labels));
  showTest();
  $("#busy").hidden = idle;
  $("#busy span").textContent = draft.progress ?? "";
  $("#unread").hidden = !idle || !draft.hasData || answered;
  $("#reading").hidden = train.hidden = dataset?.state !== "ready";
  $("#reading").classList.toggle("outdated", !draft.train.ready);
  train.start.disabled = starting || !draft.ready;
  train.job_name.placeholder = dataset?.name ?? "";
  showChoices(train);
}

function fill(field, value = "") {
  if (field.value !== value) field.value = value;
}

function showFile(selector, file) {
  $(`${selector} .chosen`).hidden = !file;
  $(`${selector} .chosen span`).textContent = file?.name ?? "The one that it was read with";
}

async function showReading(dataset) {
  const scrolled = $("#reading .scroll")?.scrollTop ?? 0;
  await refresh(address(`/new?dataset=${dataset.id}`));
  $("#reading .scroll")?.scrollTo(0, scrolled);
}

function showRefusal(error) {
  const refusal = $("#refusal");
  refusal.hidden = !error;
  if (!error || refusal.error === error) return;
  refusal.error = error;
  const suggested = quotedIn(error.message.match(/Likely label columns: (.*)$/s)?.[1] ?? "");
  const { labels, labelFile } = draft.train.asked;
  likely = [...new Set([...likely, ...suggested])];
  const question = suggested.length > 0 && !labels.trim() && !labelFile;
  const text = question ? "Where are the labels? Pick all their columns, or name them below." : error.message;
  refusal.replaceChildren(make("p", {}, ...worded(text)), ...offers(error, chooseReading));
  refusal.className = `note stack tight ${question ? "running" : "failed"}`;
  refusal.scrollIntoView({ block: "nearest" });
  if (!question && !error.readings && /\boptions?\b/.test(error.message)) $("#options").open = true;
}

// A button for each way to read an ambiguous file.
function offers({ readings }, take) {
  if (!readings) return [];
  const buttons = readings.map(({ description, options }) => button(description, () => take(options)));
  return [make("p", { className: "row close wrapping" }, ...buttons)];
}

const optionNames = (id) => Object.keys(typedIn($(`${id} fieldset`)));

function chooseReading({ columns = {}, ...added }) {
  const { options, kinds } = draft.train.asked;
  reread({ options: withOptions(options, added, optionNames("#options")), kinds: new Map([...kinds, ...Object.entries(columns)]) });
}

function chooseTestReading(added) {
  rereadTest({ options: withOptions(draft.test.asked.options, added, optionNames("#test-options")) });
}

// The buttons stay after a good reading, since labels may be several columns.
function showLikely(named) {
  const holder = $("#likely span + span");
  if (holder.children.length !== likely.length) {
    const toggle = (name) => () => {
      const others = splitNames(draft.train.asked.labels).filter((each) => likely.includes(each));
      reread({ labels: joinNames(others.includes(name) ? others.filter((each) => each !== name) : [...others, name]) });
    };
    holder.replaceChildren(...likely.map((name) => button(name, toggle(name))));
  }
  for (const each of holder.children) each.ariaPressed = named.includes(each.textContent);
  $("#likely").hidden = !likely.length;
}

function showTest() {
  const { asked, dataset, error, answered } = draft.test;
  const note = $("#test-reading");
  $("#test-options").hidden = !asked.file;
  note.hidden = !asked.file || !answered;
  if (note.hidden) return;
  const sheet = asked.options.sheet ? ` from the sheet ${asked.options.sheet}` : "";
  const lines = error ? [`Test file: ${error.message}`] : [`${dataset.rows.toLocaleString("en")} test rows${sheet}.`];
  if (!error) lines.push(...dataset.warnings.map((warning) => warning.message));
  note.replaceChildren(...lines.map((line) => make("p", {}, ...worded(line))), ...offers(error ?? {}, chooseTestReading));
  note.classList.toggle("failed", Boolean(error));
  if (error && !error.readings && /\boptions?\b/.test(error.message)) $("#test-options").open = true;
}

function reread(changes) {
  draft.change(changes);
  draft.read();
}

function rereadTest(changes) {
  draft.changeTest(changes);
  draft.read();
}

const setKind = (column, kind) => reread({ kinds: new Map([...draft.train.asked.kinds, [column, kind]]) });

function choose(file, labelFile) {
  likely = [];
  if (draft.hasData) train.reset();
  draft.choose(file, labelFile);
}

// A file input holds nothing itself, so the same file can be chosen again once it is mended.
function onFile(input, take) {
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = "";
    if (file) take(file);
  });
}

// Mulan data comes as two files, and its XML one is the label file.
function takeDropped(files) {
  const xml = files.find((each) => /\.xml$/i.test(each.name));
  const data = files.filter((each) => each !== xml);
  if (data.length > 1) complain(new Error("Drop one data file. A test file is added in step 3."));
  else if (data.length) choose(data[0], xml);
  else if (xml) reread({ labelFile: xml });
}

async function start() {
  if (!draft.ready) return;
  const [{ id, name }, test] = [draft.train.dataset, draft.test.dataset];
  const more = new FormData(train).getAll("more_data");
  const spec = {
    ...jobSpec(train),
    dataset: more.length ? [id, ...more] : id,
    test_dataset: test?.id,
    name: train.job_name.value.trim() || name || null,
  };
  starting = true;
  try {
    const job = await call("POST", address("/v1/jobs"), spec, { key: `${key} ${id} ${test?.id}` });
    draft.keep();
    return address(`/jobs/${job.id}`);
  } catch (error) {
    starting = false;
    if (error.code === "dataset_not_found") reread({}); // another tab has replaced it
    throw error;
  }
}

onFile(upload.file, choose);
onFile(upload.label_file, (labelFile) => reread({ labelFile }));
onFile(train.test, (file) => rereadTest({ file, options: {} }));
$("#label-file button").onclick = () => reread({ labelFile: null });
$("#test-file button").onclick = () => rereadTest({ file: null, options: {} });
// Typed labels wait for Read, and options until their field is left.
upload.labels.addEventListener("input", () => draft.change({ labels: upload.labels.value }));
$("#options fieldset").addEventListener("input", (event) => draft.change({ options: typedIn(event.currentTarget) }));
$("#test-options fieldset").addEventListener("input", (event) => draft.changeTest({ options: typedIn(event.currentTarget) }));
for (const options of [$("#options"), $("#test-options")]) options.addEventListener("change", () => draft.read());
upload.addEventListener("submit", (event) => {
  event.preventDefault();
  if (draft.hasData) reread({});
  else upload.file.click();
});
document.addEventListener("change", ({ target }) => {
  if (target.dataset.column !== undefined) setKind(target.dataset.column, target.value);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files") || event.target.type === "file") return;
    event.preventDefault();
    $("#drop").classList.toggle("over", type === "dragover");
    if (type === "drop") takeDropped([...event.dataTransfer.files]);
  });
}
train.addEventListener("input", () => {
  key = newKey();
  showChoices(train);
});
// Only the button starts a job: Enter in a field ends that field.
train.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input:not([type=file]), select")) return;
  event.preventDefault();
  if (event.target.dataset.option) draft.read();
});
onSubmit(train, start);

const stored = JSON.parse(upload.dataset.stored);
if (stored) {
  const { columns = {}, ...options } = stored.options;
  const asked = { labels: stored.labels, labelFile: stored.has_label_file || null, kinds: new Map(Object.entries(columns)) };
  draft.open(stored.dataset, { ...asked, options: typedOptions(options, optionNames("#options")) });
} else show();
