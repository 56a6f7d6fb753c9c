// One image of the collection, or one hit.

import { element, icon, nameOf, svg } from "./dom.js";
import { addressOf, from, go } from "./state.js";
import { lazyImage } from "./thumbnails.js";

/** Lies exactly over an image shown with `object-fit: contain`, since both are fitted the same way. */
export function marked({ size: [width, height], box, boxes = [box] }) {
  const holes = boxes.map(([x, y, w, h]) => `M${x} ${y}v${h}h${w}v${-h}z`);
  return svg(
    "svg",
    { class: "marks", viewBox: `0 0 ${width} ${height}`, "aria-hidden": true },
    svg("path", { d: `M0 0H${width}V${height}H0z${holes.join("")}` }),
    ...boxes.map(([x, y, w, h]) => svg("rect", { x, y, width: w, height: h })),
  );
}

function card(record, overlay, ...below) {
  const id = String(record.id);
  const name = nameOf(record);
  const link = element(
    "a",
    { className: "frame", href: addressOf(from({ id })), ariaLabel: `Search from ${name}` },
    lazyImage(id),
    overlay,
  );
  const score = "score" in record && element("b", { title: "Score" }, record.score.toFixed(3));
  const verdict = record.verified && element("mark", { title: "This very thing is in the picture" }, "Verified");
  const caption = element("p", {}, element("bdi", { title: record.path ?? name }, name), verdict, score);
  const item = element("li", { className: "card" }, link, caption, ...below);
  item.dataset.id = id;
  return item;
}

export const imageCard = (record) => card(record);

export function hitCard(hit, state, explain) {
  if (!hit.box) return card(hit);
  const id = String(hit.id);
  const others = (kind) => state[kind].filter((other) => other.id !== id);
  const box = (state.box || state.words) && hit.path ? hit.box : null; // when looking for a part, the vote is for the part that matched

  function vote(kind, symbol, label) {
    const chosen = state[kind].some((other) => other.id === id);
    const votes = { more: others("more"), less: others("less") };
    if (!chosen) votes[kind].push({ id, box });
    const title = `${label} like this`;
    const properties = { title, ariaLabel: title, ariaPressed: chosen, disabled: id === state.id };
    return element("button", { ...properties, onclick: () => go(votes) }, icon(symbol), label);
  }

  const why = element("button", { ariaLabel: "Why it matched", onclick: () => explain(hit) }, "Why?");
  const actions = element("div", { className: "actions" }, vote("more", "plus", "More"), vote("less", "minus", "Less"), why);
  return card(hit, marked(hit), actions);
}
