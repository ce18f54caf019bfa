// Building elements, and telling the user what went wrong.

export const $ = (selector) => document.querySelector(selector);

const TITLES = JSON.parse($("meta[name=field-titles]").content);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const button = (text, onclick, properties) => make("button", { type: "button", onclick, ...properties }, text);

// A message of the service, with a field's title in place of its name in the API.
export function worded(message) {
  const name = (text) => (Object.hasOwn(TITLES, text) ? `“${TITLES[text]}”` : make("code", {}, text));
  return message.split(/`([^`]+)`/).map((text, index) => (index % 2 ? name(text) : text));
}

// The names that a message quotes, as Python does.
export function quotedIn(text) {
  const found = text.matchAll(/(?<!\w)(['"])((?:\\.|(?!\1).)*)\1/g);
  return [...found].map((quoted) => quoted[2].replace(/\\(.)/g, "$1"));
}

export function complain(error) {
  $("#alert").replaceChildren(...worded(error?.message ?? ""));
  $("#alert").hidden = !error;
}

// Runs `work` with the button disabled, and shows what goes wrong. If it gives an address, the
// page is left for it, and the button cannot be pressed again meanwhile.
export async function pressing(pressed, work) {
  if (pressed.disabled) return;
  pressed.disabled = true;
  complain(null);
  const next = await work().catch(complain);
  if (typeof next === "string") location.assign(next);
  else pressed.disabled = false;
}

export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    pressing(event.submitter ?? form.querySelector("button"), work);
  });
}
