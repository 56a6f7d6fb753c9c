// Requests to the service. Addresses are relative, so the page also works under a proxy's prefix.

const KEY_NAME = "roi-qdrant-key";

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The key lasts as long as the tab, and never enters an address.
export const hasKey = () => sessionStorage.getItem(KEY_NAME) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY_NAME, key);

function filled(target, fields) {
  for (const [name, value] of Object.entries(fields)) {
    for (const one of [value].flat()) if (one != null) target.append(name, one);
  }
  return target;
}

// An integer id can be larger than a JavaScript number holds.
const exactIntegers = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;

async function request(address, options) {
  const headers = hasKey() ? { "X-API-Key": sessionStorage.getItem(KEY_NAME) } : {};
  const response = await fetch(address, { ...options, headers }).catch(() => {
    throw new Failure(0, "check that roi-qdrant serve is still running");
  });
  const type = response.headers.get("Content-Type") ?? "";
  const body = type.includes("json") ? JSON.parse(await response.text(), exactIntegers) : await response.blob();
  if (!response.ok) throw new Failure(response.status, body.detail ?? `the answer was ${response.status}`);
  return body;
}

export const get = (path, fields = {}) => request(`${path}?${filled(new URLSearchParams(), fields)}`);
export const post = (path, fields) => request(path, { method: "POST", body: filled(new FormData(), fields) });
