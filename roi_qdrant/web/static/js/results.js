// The right-hand side: a heading, and either a grid or a notice.

import { $, element } from "./dom.js";

const PLACEHOLDERS = 12;
const grid = $("#grid");

export function showBusy(busy) {
  $("#results").ariaBusy = busy;
  document.body.classList.toggle("busy", busy);
}

function show(cards, notice, summary, more) {
  grid.replaceChildren(...cards);
  $("#notice").replaceChildren(...notice);
  $("#summary").textContent = summary;
  $("#more").hidden = !more;
  $("#more").onclick = more;
}

export function showPlaceholders() {
  const placeholder = () =>
    element("li", { className: "card loading", ariaHidden: true }, element("div", { className: "frame" }), element("p"));
  show(Array.from({ length: PLACEHOLDERS }, placeholder), [], "", null);
}

export function showNotice(notice) {
  show([], [notice], "", null);
  notice.querySelector("input")?.focus();
  // On a phone it lies under the query. Scrolling there in mid-drag would move the image under the finger.
  if (!$("#query").matches(":active")) notice.scrollIntoView({ block: "nearest" });
}

/** `more` asks for the next page, if there is one. */
export function showCards(cards, summary, more) {
  const controls = (card) => [...(card?.querySelectorAll("a, button") ?? [])];
  const focused = document.activeElement;
  const [card, before] = [focused.closest(".card"), grid.children.length];
  const position = controls(card).indexOf(focused);
  show(cards, [], summary, more);

  // Keep a keyboard user's place: on the same control of the same image, or on the first of a new page.
  const same = cards.find(({ dataset }) => dataset.id === card?.dataset.id);
  if (card) (controls(same)[position] ?? $("#heading")).focus({ preventScroll: true });
  if (focused === $("#more")) controls(cards[before])[0]?.focus({ preventScroll: true });
}
