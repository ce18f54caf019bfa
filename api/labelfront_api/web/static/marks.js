// Marks the words of an explanation in the text as it was typed.
//
// The model gives words in the form that `views/tokens.py` makes of them, so the text is cut and
// its words are normalised by the same rules here.

import { make } from "./dom.js";

const LONGEST_TOKEN = 40;
const CONTEXT = 80; // characters that are kept on each side of a marked word
const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"];
const ALONE = `${UNSPACED.map((script) => `\\p{Script=${script}}`).join("")}\\p{S}\\p{P}`;
const TOKEN = new RegExp(`(?:[^\\p{Cc}\\p{Z}${ALONE}]|(?<=\\p{L})['’](?=\\p{L}))+|[${ALONE}]`, "gu");
const DROPPED = /[\p{Cf}\uFE00-\uFE0F'’]/gu;

function normalised(token) {
  const letters = [...token.normalize("NFKC").replace(DROPPED, "")].slice(0, LONGEST_TOKEN);
  return letters.map((letter) => [...letter.toLowerCase()][0]).join("");
}

// The text between two marks, without the middle of a long stretch.
function shortened(text, { first, last }) {
  if (text.length <= 3 * CONTEXT) return text;
  const start = first ? "" : text.slice(0, CONTEXT).replace(/\s\S*$/u, "");
  const end = last ? "" : text.slice(-CONTEXT).replace(/^\S*\s/u, "");
  return `${start} … ${end}`;
}

// The more a word counts, the stronger its colour is.
function marked(token, { side, amount, share }) {
  const mark = make("mark", { className: side, title: amount }, token);
  mark.style.setProperty("--share", share);
  return mark;
}

// `words` has each word's `side`, `amount` and `share` of the largest amount. Null if the text has none of them.
export function markedText(typed, words) {
  const text = typed.normalize("NFC");
  const parts = [];
  let done = 0;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    const found = words.get(normalised(token));
    if (!found) continue;
    parts.push(shortened(text.slice(done, index), { first: !parts.length }), marked(token, found));
    done = index + token.length;
  }
  return parts.length ? make("p", { className: "marked" }, ...parts, shortened(text.slice(done), { last: true })) : null;
}
