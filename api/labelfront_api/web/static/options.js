// Reading options: from what is typed in their fields to what the API takes, and back.

import { parseJson } from "./api.js";

const LISTS = ["missing", "names", "label_yes", "exact"];

// Comma-separated names, of which any may be in double quotes.
export function splitNames(text) {
  const cells = text.matchAll(/\s*(?:"((?:[^"]|"")*)"\s*|([^,]*))(?:,|$)/g);
  return [...cells].map(([, quoted, bare]) => quoted?.replaceAll('""', '"') ?? bare.trim()).filter(Boolean);
}

export function joinNames(names) {
  return names.map((name) => (/[",]|^\[/.test(name) ? `"${name.replaceAll('"', '""')}"` : name)).join(", ");
}

// `typed` has each field's text, and `more` is the field for any other options.
export function readOptions({ more, ...typed }) {
  const options = parseJson(more ?? "", "The other options");
  for (const [name, text] of Object.entries(typed)) {
    if (text) options[name] = LISTS.includes(name) ? splitNames(text) : text;
  }
  return options;
}

export function typedOptions(options, fields) {
  const typed = {};
  const more = {};
  for (const [name, value] of Object.entries(options)) {
    if (fields.includes(name) && (LISTS.includes(name) || !Array.isArray(value))) typed[name] = LISTS.includes(name) ? joinNames(value) : String(value);
    else more[name] = value;
  }
  return { ...typed, more: Object.keys(more).length ? JSON.stringify(more) : "" };
}

// The fields' texts, with the options of a reading that the service has offered.
export function withOptions(typed, added, fields) {
  const given = readOptions(typed);
  const options = { ...given, ...added };
  if (added.missing) options.missing = [...new Set([...(given.missing ?? []), ...added.missing])];
  if (added.columns) options.columns = { ...given.columns, ...added.columns };
  return typedOptions(options, fields);
}

export const typedIn = (fieldset) => Object.fromEntries([...fieldset.elements].map((field) => [field.dataset.option, field.value]));
