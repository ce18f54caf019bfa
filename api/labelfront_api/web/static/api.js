// Calls to the JSON API. A refusal becomes an Error with the problem's `detail`, `code` and `readings`.

const UNREACHABLE = "The service does not answer.";

// The service refuses this tab's requests once another tab has signed in to another project.
export const project = document.querySelector("meta[name=project]").content;
const OWN = { "Labelfront-Project": encodeURIComponent(project) };

// A path of the service, wherever a proxy has put it.
export const address = (path) => new URL(`..${path}`, import.meta.url).href;

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Requests with the same key make one job, however often they are sent.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function call(method, url, body, { onProgress, key } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest(); // fetch cannot tell how far an upload has come
    request.open(method, url);
    request.responseType = "json";
    for (const header of Object.entries(key ? { ...OWN, "Idempotency-Key": key } : OWN)) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.onload = () => {
      if (request.status < 300) return resolve(request.response);
      if (request.status === 401) location.reload(); // by way of the sign-in page
      const { detail, code, readings } = request.response ?? {};
      reject(Object.assign(new Error(detail ?? `The service answered ${request.status}.`), { code, readings }));
    };
    if (body === undefined || body instanceof FormData) return request.send(body);
    request.setRequestHeader("Content-Type", "application/json");
    request.send(JSON.stringify(body));
  });
}

export async function fetchPage(url) {
  const response = await fetch(url, { headers: { Accept: "text/html", ...OWN } }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.redirected) location.assign(response.url); // the session has ended
  if (response.headers.get("Content-Type")?.includes("json")) throw new Error((await response.json()).detail);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok && !response.redirected) return page;
  throw new Error(page.querySelector("#problem")?.textContent ?? UNREACHABLE);
}

export function parseJson(text, what) {
  try {
    const value = JSON.parse(text.trim() || "{}");
    if (value && typeof value === "object") return value;
  } catch (error) {
    throw new Error(`${what} must be JSON: ${error.message}`);
  }
  throw new Error(`${what} must be a JSON object.`);
}
