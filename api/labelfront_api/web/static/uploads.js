// Posting datasets, and removing those that this browser made and no job came to use.

import { address, call, project, sleep } from "./api.js";

const DRAFTS = `drafts of ${project} at ${address("/")}`;

// By id, whether each is a test file. They outlive the page, which may be reloaded or abandoned.
function drafts(change) {
  try {
    const known = JSON.parse(localStorage.getItem(DRAFTS) ?? "{}");
    change?.(known);
    localStorage.setItem(DRAFTS, JSON.stringify(known));
    return known;
  } catch {
    return {}; // storage is switched off
  }
}

export const isTestFile = (id) => drafts()[id] === true;

// The service keeps it if any job names it, whichever tab or program started that job.
export async function discard(id) {
  if (!Object.hasOwn(drafts(), id ?? "")) return;
  drafts((known) => delete known[id]);
  await call("DELETE", address(`/v1/datasets/${id}?unused=true`)).catch(() => {});
}

export const keep = (id) => drafts((known) => delete known[id]);

export async function untilRead(dataset) {
  while (dataset.state === "reading") {
    await sleep(1000);
    dataset = await call("GET", address(`/v1/datasets/${dataset.id}`));
  }
  if (dataset.state === "ready") return dataset;
  throw Object.assign(new Error(dataset.error.message), dataset.error, { unreadable: true });
}

// A browser will not send a file that has changed since it was chosen.
async function checkUnchanged(file) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} has changed since you chose it. Choose it again.`);
  });
}

export async function postDataset(fields, say, { isTest = false, onStored } = {}) {
  const body = new FormData();
  const name = [...(fields.file?.name ?? fields.name ?? "").replace(/\p{Cc}/gu, " ")].slice(0, 200).join("");
  for (const [key, value] of Object.entries({ ...fields, name })) if (value) body.set(key, value);
  const files = Object.values(fields).filter((value) => value instanceof File);
  await Promise.all(files.map(checkUnchanged));
  const onProgress = (share) => say(share < 1 ? `Uploading, ${Math.floor(100 * share)}%` : "Reading…");
  onProgress(0);
  const posted = await call("POST", address("/v1/datasets"), body, { onProgress }).catch(async (error) => {
    await Promise.all(files.map(checkUnchanged));
    throw error;
  });
  drafts((known) => (known[posted.id] = isTest));
  if (posted.state === "reading") {
    say("Stored. Reading it may take a while…");
    onStored?.(posted);
  }
  return untilRead(posted).catch(async (error) => {
    if (error.unreadable) await discard(posted.id);
    throw error;
  });
}
