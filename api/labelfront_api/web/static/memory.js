// What a tab remembers of its form, for when the page is loaded again or the user has to sign in.

const KEY = "form";

const isTick = (field) => field.type === "checkbox" || field.type === "radio";
const fieldsOf = (form) => [...form.querySelectorAll("input[name]:not([type=file]), select[name]")];

// The browser may have storage switched off, or full.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export function remember(form, more) {
  const entries = fieldsOf(form).filter((field) => field.checked || !isTick(field)).map(({ name, value }) => [name, value]);
  withStorage((storage) => storage.setItem(KEY, JSON.stringify({ address: location.href, entries, ...more })));
}

export const forget = () => withStorage((storage) => storage.removeItem(KEY));

// Fills the form in as it was at this address, and gives what else was remembered. Otherwise null.
export function recall(form) {
  const saved = withStorage((storage) => JSON.parse(storage.getItem(KEY)));
  if (saved?.address !== location.href) return null;
  const values = new FormData();
  for (const entry of saved.entries) values.append(...entry);
  for (const field of fieldsOf(form)) {
    if (field.type !== "checkbox" && !values.has(field.name)) continue;
    const [property, value] = isTick(field) ? ["checked", values.getAll(field.name).includes(field.value)] : ["value", values.get(field.name)];
    if (field[property] !== value) field.closest("details")?.setAttribute("open", "");
    field[property] = value;
  }
  return saved;
}
