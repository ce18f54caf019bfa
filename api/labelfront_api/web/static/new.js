// The new job's page: tells the draft what the user does, and shows it.

import { address, call, newKey } from "./api.js";
import { $, button, complain, make, onSubmit, quotedIn, worded } from "./dom.js";
import { Draft } from "./draft.js";
import { forget, recall, remember } from "./memory.js";
import { joinNames, splitNames, typedIn, typedOptions, withOptions } from "./options.js";
import { refresh } from "./page.js";
import { jobSpec, showChoices } from "./spec.js";
import { isTestFile, keep } from "./uploads.js";

const upload = $("#upload");
const train = $("#train");
const optionNames = (id) => Object.keys(typedIn($(`${id} fieldset`)));
const draft = new Draft(askedIn(JSON.parse(upload.dataset.blank)), { show, showReading, showStored });
let likely = []; // the label columns that the service last suggested for this file
let starting = false;
let key = newKey();

// From what the service says of a reading to what the form's fields hold.
function askedIn({ labels = "", has_label_file, options: { columns = {}, ...options } = {} }) {
  const typed = typedOptions(options, optionNames("#options"));
  return { labels, labelFile: has_label_file || null, options: typed, kinds: new Map(Object.entries(columns)) };
}

function addressOf(id) {
  const here = new URL(location.href);
  here.searchParams.set("dataset", id);
  return here.href;
}

function save() {
  if (!starting) remember(train, { test: draft.savedTest });
}

// The service has better names for a job on a base, and for one on several datasets.
function defaultName() {
  return train.dataset.base || new FormData(train).has("more_data") ? "" : (draft.train.dataset?.name ?? "");
}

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
  train.job_name.placeholder = defaultName();
  if (data) $("#problem")?.remove();
  // The service does not know a test file for one until a job has it.
  for (const box of document.querySelectorAll(".picker [name]")) if (isTestFile(box.value)) box.closest("label").remove();
  $("#more-data").hidden = !$("[name=more_data]");
  for (const choice of upload.querySelectorAll("[name=stored]")) choice.checked = choice.value === dataset?.id;
  showChoices(train);
  save();
}

// The address has the dataset from now on, so that the page can be loaded again while it is read.
function showStored(dataset) {
  history.replaceState(null, "", addressOf(dataset.id));
  save();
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
  await refresh(addressOf(dataset.id));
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
  if (draft.isAnother(file)) {
    train.reset();
    $("#label-choice").replaceChildren();
  }
  draft.choose(file, labelFile);
}

const chooseTest = (file) => rereadTest({ file, options: {} });

// A file input holds nothing itself, so the same file can be chosen again once it is mended.
function onFile(input, take) {
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = "";
    if (file) take(file);
  });
}

// Where a file that is dropped on this element goes. In step 3 it never replaces the training data.
function zoneOf(element) {
  if (element.closest?.("#test-file, #test-reading, #test-options")) return $("#test-file");
  return element.closest?.("#train") ? null : (element.closest?.("#label-file") ?? $("#drop"));
}

// Mulan data comes as two files, and its XML one is the label file.
function takeDropped(files, zone) {
  const labelFile = zone?.id === "label-file" ? files[0] : files.find((each) => /\.xml$/i.test(each.name));
  const data = files.filter((each) => each !== labelFile);
  complain(null);
  if (!zone) complain(new Error("Drop a test file on the words “Test file”, and training data on step 1."));
  else if (zone.id !== "drop" && files.length > 1) complain(new Error("Drop one file here."));
  else if (zone.id === "test-file") chooseTest(files[0]);
  else if (data.length > 1) complain(new Error("Drop one data file. A test file is added in step 3."));
  else if (data.length) choose(data[0], labelFile);
  else if (labelFile) reread({ labelFile });
}

async function start(mayRecover = true) {
  if (!draft.ready) return;
  const [{ id }, test] = [draft.train.dataset, draft.test.dataset];
  const more = new FormData(train).getAll("more_data");
  const spec = {
    ...jobSpec(train),
    dataset: more.length ? [id, ...more] : id,
    test_dataset: test?.id,
    name: train.job_name.value.trim() || defaultName() || null,
  };
  starting = true;
  try {
    const job = await call("POST", address("/v1/jobs"), spec, { key: `${key} ${id} ${test?.id}` });
    draft.keep();
    forget();
    return address(`/jobs/${job.id}`);
  } catch (error) {
    starting = false;
    if (mayRecover && (await draft.recover(error))) return start(false);
    if (error.code !== "dataset_not_found" || !more.some((each) => error.message.includes(each))) throw error;
    await showReading(draft.train.dataset);
    key = newKey();
    throw new Error("A dataset under “Also train on” has been deleted, and is no longer ticked. Press Start to go on without it.");
  }
}

onFile(upload.file, choose);
onFile(upload.label_file, (labelFile) => reread({ labelFile }));
onFile(train.test, chooseTest);
$("#label-file button").onclick = () => reread({ labelFile: null });
$("#test-file button").onclick = () => draft.removeTest();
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
  if (target.name === "stored") location.assign(addressOf(target.value));
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const zone = zoneOf(event.target);
    $(".over")?.classList.remove("over");
    if (type === "dragover") zone?.classList.add("over");
    if (type === "drop") takeDropped([...event.dataTransfer.files], zone);
  });
}
train.addEventListener("input", () => {
  key = newKey();
  train.job_name.placeholder = defaultName();
  showChoices(train);
  save();
});
// A browser can point at an invalid field only if it is shown.
train.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
// Only the button starts a job: Enter in a field ends that field.
train.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input:not([type=file]), select")) return;
  event.preventDefault();
  if (event.target.dataset.option) draft.read();
});
onSubmit(train, () => start().finally(() => setTimeout(show)));

const stored = JSON.parse(upload.dataset.stored);
if (stored) {
  const saved = recall(train);
  // A dataset that is opened elsewhere than in the tab that read it must not be replaced by that tab.
  if (!saved) keep(stored.dataset.id);
  draft.open(stored.dataset, askedIn(stored), saved?.test);
} else show();
