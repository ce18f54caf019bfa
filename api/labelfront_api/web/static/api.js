// Calls to the JSON API. A refusal becomes an Error with the problem's `detail` and `code`.

const UNREACHABLE = "The service does not answer.";

// A path of the service, wherever a proxy has put it.
export const address = (path) => new URL(`..${path}`, import.meta.url).href;

export function call(method, url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest(); // fetch cannot tell how far an upload has come
    request.open(method, url);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.onload = () => {
      if (request.status < 300) return resolve(request.response);
      if (request.status === 401) location.assign(address("/sign-in"));
      const { detail, code } = request.response ?? {};
      reject(Object.assign(new Error(detail ?? `The service answered ${request.status}.`), { code }));
    };
    if (body === undefined || body instanceof FormData) return request.send(body);
    request.setRequestHeader("Content-Type", "application/json");
    request.send(JSON.stringify(body));
  });
}

export async function fetchPage(url) {
  const response = await fetch(url, { headers: { Accept: "text/html" } }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.redirected) location.assign(response.url); // the session has ended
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

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
