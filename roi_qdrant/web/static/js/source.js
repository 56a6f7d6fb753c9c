// The image that a query starts from: its name, size, detected regions and picture.

import { get, post } from "./api.js";
import { nameOf } from "./dom.js";
import { sourceFields } from "./fields.js";

const SIDE = 1200;

export async function loadSource(state) {
  const fields = sourceFields(state);
  // The service draws uploads too: it reads formats that browsers do not, and is the judge of what is upright.
  const drawn = { ...fields, side: SIDE };
  const [features, name, blob] = await Promise.all([
    post("features", { ...fields, vectors: false }),
    fields.image?.name ?? get("image", fields).then(nameOf),
    fields.image ? post("preview", drawn) : get("thumbnail", drawn).catch(withoutFile),
  ]);
  return { ...features, name, picture: blob && URL.createObjectURL(blob) };
}

/** The boxes of the things in it. They take a search each, so the page does not wait for them. */
export async function loadObjects(state) {
  const { objects } = await post("search/objects", { ...sourceFields(state), limit: 1 });
  return objects.map(({ box }) => box);
}

function withoutFile(failure) {
  if (failure.status !== 404) throw failure;
  return null;
}
