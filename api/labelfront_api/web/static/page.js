// What every page does: refreshing in place, and buttons that call the API.

import { call, fetchPage, sleep } from "./api.js";

const alert = document.querySelector("#alert");
let latestRefresh = 0;

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function complain(error) {
  alert.textContent = error?.message ?? "";
  alert.hidden = !error;
}

// Runs `work` with the button disabled, and shows what goes wrong.
export async function pressing(button, work) {
  button.disabled = true;
  complain(null);
  await work().catch(complain);
  button.disabled = false;
}

function replaceKeepingChoices(old, fresh) {
  const ticks = (field) => field.type === "checkbox" || field.type === "radio";
  const key = (field) => (ticks(field) ? `${field.name}=${field.value}` : field.name);
  const before = new Map([...old.querySelectorAll("[name]")].map((field) => [key(field), field]));
  for (const field of fresh.querySelectorAll("[name]")) {
    const kept = ticks(field) ? "checked" : "value";
    field[kept] = (before.get(key(field)) ?? field)[kept];
  }
  old.replaceWith(fresh);
}

// Renders the page again, and replaces the parts that have changed.
export async function refresh(address = location.href) {
  const ticket = ++latestRefresh;
  if (address !== location.href) history.replaceState(null, "", address);
  const fresh = (await fetchPage(address)).querySelector("main");
  if (ticket !== latestRefresh) return;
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
  while (document.querySelector("[data-live]")) {
    await sleep(pause);
    if (document.hidden) continue;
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

async function act({ post, delete: remove, body, then }) {
  const answer = await call(post ? "POST" : "DELETE", post ?? remove, body && JSON.parse(body));
  if (then) location.assign(then.replace("{id}", answer?.id));
  else await refresh();
}

function followInPlace(link) {
  const address = new URL(link.getAttribute("href"), location.href);
  for (const field of document.querySelectorAll("[data-query]")) {
    field.value = address.searchParams.get(field.dataset.query) ?? "";
  }
  refresh(address.href).catch(complain);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-post], [data-delete]");
  if (button && (!button.dataset.confirm || confirm(button.dataset.confirm))) {
    pressing(button, () => act(button.dataset));
  }
  const link = event.target.closest("a[data-swap], [data-swap] a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    followInPlace(link);
  }
});

let typing;
document.addEventListener("input", ({ target }) => {
  if (!target.dataset.query) return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    const address = new URL(location.href);
    address.searchParams.set(target.dataset.query, target.value);
    address.searchParams.delete("page");
    refresh(address.href).catch(complain);
  }, 120);
});

function offerComparison() {
  const form = document.querySelector("#compare");
  if (form) form.querySelector("button").disabled = new FormData(form).getAll("job").length !== 2;
}

document.addEventListener("change", offerComparison);
addEventListener("pageshow", offerComparison);
alert.addEventListener("click", () => complain(null));
followWhileLive();
