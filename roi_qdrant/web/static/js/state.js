// The whole query lives in the address, which is what makes back, forward, reload and links work.

const files = new Map(); // an address cannot hold a file, only a token for one
let onChange = () => {};

function numbers(text, count) {
  const values = text?.split(",").map(Number);
  return values?.length === count && values.every(Number.isFinite) ? values : null;
}

// An extra example is written as BOX:ID, where the box may be empty and the id may hold anything.
function example(text) {
  const colon = text.indexOf(":");
  return { id: text.slice(colon + 1), box: numbers(text.slice(0, colon), 4) };
}

export function current() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return {
    id: fields.get("id"),
    upload: fields.get("upload"),
    box: numbers(fields.get("box"), 4),
    more: fields.getAll("more").map(example),
    less: fields.getAll("less").map(example),
    weights: numbers(fields.get("weights"), 3),
    words: fields.get("words") ?? "",
    text: fields.get("text") ?? "",
    where: fields.get("where") ?? "",
  };
}

export function addressOf(changes) {
  const { more, less, ...single } = { ...current(), ...changes };
  const fields = new URLSearchParams(Object.entries(single).filter(([, value]) => value));
  for (const [kind, examples] of Object.entries({ more, less })) {
    for (const { id, box } of examples) fields.append(kind, `${box ?? ""}:${id}`);
  }
  return `#${fields}`.replaceAll("%2C", ",");
}

export function go(changes) {
  const address = addressOf(changes);
  if (address !== addressOf({})) history.pushState(null, "", address);
  onChange(current());
}

/** Show a query while a drag is still going on, without a step in the history. */
export const peek = (changes) => onChange({ ...current(), ...changes });

/** The changes that start afresh from one image. The filter and the weights stay. */
export const from = (source) => ({ id: null, upload: null, box: null, more: [], less: [], words: "", text: "", ...source });

export function searchWith(file) {
  const upload = Math.random().toString(36).slice(2, 10);
  files.set(upload, file);
  go(from({ upload }));
}

export const fileOf = (state) => files.get(state.upload);

export function follow(listener) {
  onChange = listener;
  addEventListener("popstate", () => listener(current()));
  listener(current());
}
