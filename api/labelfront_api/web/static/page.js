// What every page does: refreshing in place, and buttons that call the API.

import { call, fetchPage, sleep } from "./api.js";
import { $, complain, pressing } from "./dom.js";

let latestRefresh = 0;
let typing;

function replaceKeepingChoices(old, fresh) {
  const ticks = (field) => field.type === "checkbox" || field.type === "radio";
  const key = (field) => (ticks(field) ? `${field.name}=${field.value}` : field.name);
  const before = new Map([...old.querySelectorAll("[name]")].map((field) => [key(field), field]));
  for (const field of fresh.querySelectorAll("[name]")) {
    const kept = ticks(field) ? "checked" : "value";
    field[kept] = (before.get(key(field)) ?? field)[kept];
    if (field.validity.rangeOverflow) field.value = field.max;
    if (field.selectedIndex === -1) field.selectedIndex = 0;
  }
  old.replaceWith(fresh);
}

// Renders the page again, and replaces the parts that have changed.
export async function refresh(address = location.href) {
  const ticket = ++latestRefresh;
  if (address !== location.href) history.replaceState(null, "", address);
  const page = await fetchPage(address);
  if (ticket !== latestRefresh) return;
  document.title = page.title;
  const fresh = page.querySelector("main");
  const main = document.querySelector("main");
  const focused = document.activeElement.id;
  if (fresh.dataset.state !== main.dataset.state) main.replaceWith(fresh);
  else {
    for (const part of fresh.querySelectorAll("[data-part]")) {
      const old = document.getElementById(part.id);
      if (!old.isEqualNode(part)) replaceKeepingChoices(old, part);
    }
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function followWhileLive() {
  let pause = 500;
  let lost = false;
  const isLive = () => document.querySelector("[data-live]");
  while (isLive()) {
    await sleep(pause);
    // The job may have been cancelled during the pause, and even deleted.
    if (document.hidden || !isLive()) continue;
    const start = performance.now();
    try {
      await refresh();
      if (lost) complain(null);
      lost = false;
    } catch (error) {
      complain(error);
      lost = true;
    }
    // A page that is slow to render is asked for less often.
    pause = Math.min(Math.max(1000, 5 * (performance.now() - start)), 10_000);
  }
}

// Asks the user the question that the service has at this address, if it has one.
export async function agrees(address) {
  const question = (await fetchPage(address)).querySelector("#question").textContent.trim();
  return !question || confirm(question);
}

async function rename({ rename: address, name }) {
  const typed = prompt("New name", name)?.trim();
  if (!typed || typed === name) return;
  await call("PATCH", address, { name: typed });
  await refresh();
}

async function act({ post, put, delete: remove, body, key, then, ask }) {
  if (ask && !(await agrees(ask))) return;
  const method = post ? "POST" : put ? "PUT" : "DELETE";
  const answer = await call(method, post ?? put ?? remove, body && JSON.parse(body), { key });
  return then ? then.replace("{id}", answer?.id) : refresh();
}

function followInPlace(link) {
  clearTimeout(typing);
  const address = new URL(link.getAttribute("href"), location.href);
  for (const field of document.querySelectorAll("[data-query]")) {
    field.value = address.searchParams.get(field.dataset.query) ?? "";
  }
  refresh(address.href).catch(complain);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-post], [data-put], [data-delete]");
  if (button && (!button.dataset.confirm || confirm(button.dataset.confirm))) {
    pressing(button, () => act(button.dataset));
  }
  const renaming = event.target.closest("[data-rename]");
  if (renaming) pressing(renaming, () => rename(renaming.dataset));
  const paging = event.target.closest("#compare [data-paging]");
  if (paging) paging.href = withTicks(paging.href);
  const link = event.target.closest("a[data-swap], [data-swap] a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    followInPlace(link);
  }
});

// From the first move on, an answer that is on its way is out of date, and so is what it replaces.
document.addEventListener("input", ({ target }) => {
  if (!target.dataset.query) return;
  clearTimeout(typing);
  latestRefresh++;
  const address = new URL(location.href);
  address.searchParams.set(target.dataset.query, target.value);
  address.searchParams.delete("page");
  if (target.dataset.outdates) $(target.dataset.outdates).inert = true;
  typing = setTimeout(() => refresh(address.href).catch(complain), 120);
});

// Enter in a picker's search must not send its form.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches(".picker [type=search]")) event.preventDefault();
});

// A picker's search hides what does not match, but never what is ticked.
document.addEventListener("input", ({ target }) => {
  if (!target.matches(".picker [type=search]")) return;
  const wanted = target.value.trim().toLowerCase();
  for (const choice of target.closest(".picker").querySelectorAll("label")) {
    choice.hidden = !choice.control.checked && !choice.textContent.toLowerCase().includes(wanted);
  }
});

const tickedJobs = () => new FormData($("#compare")).getAll("job");

// The jobs that are ticked for comparing are part of the address, so they outlast a page of the list.
function withTicks(href) {
  const address = new URL(href);
  address.searchParams.delete("job");
  for (const job of tickedJobs()) address.searchParams.append("job", job);
  return address.href;
}

function offerComparison() {
  if (!$("#compare")) return;
  const count = tickedJobs().length;
  $("#compare button").disabled = count !== 2;
  $("#ticks").textContent = count === 1 ? "Tick one more job" : count > 2 ? "Tick only two jobs" : "";
  history.replaceState(null, "", withTicks(location.href));
}

document.addEventListener("change", offerComparison);
// Back may bring the page as it was left: with a pressed button, and a job that has moved on.
addEventListener("pageshow", (event) => (event.persisted ? location.reload() : offerComparison()));
$("#alert").addEventListener("click", () => complain(null));
// This comes after the last of the page's scripts.
document.addEventListener("DOMContentLoaded", () => document.documentElement.classList.add("ready"));
followWhileLive();
