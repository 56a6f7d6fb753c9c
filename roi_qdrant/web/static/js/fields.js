// A state of the page as the fields of a request.

import { Failure } from "./api.js";
import { fileOf } from "./state.js";

export function sourceFields(state) {
  if (!state.upload) return { id: state.id };
  if (fileOf(state)) return { image: fileOf(state) };
  throw new Failure(410, "your own images are never stored, so they do not outlast a reload");
}

export function filterFields({ where }) {
  if (!where) return {};
  if (where.startsWith("{")) return { filter: where };
  // A comma inside a value is in quotes, or is not followed by an operator.
  return { where: where.match(/(?:[=<>]\s*(?:"[^"]*"|'[^']*')|[^,]|,(?![^,]*[=<>]))+/g) };
}

const ids = (examples) => examples.map(({ id }) => id);
const boxes = (examples) => examples.map(({ box }) => box?.join() ?? "");

export function searchFields(state, limit) {
  const { image, id } = sourceFields(state);
  const [color, texture, position] = state.weights ?? [];
  return {
    image,
    id: [id, ...ids(state.more)],
    box: boxes([...(image || id ? [state] : []), ...state.more]),
    negative_id: ids(state.less),
    negative_box: boxes(state.less),
    words: state.words || null,
    text: state.text,
    ...filterFields(state),
    color,
    texture,
    position,
    limit,
    explain: true,
  };
}
