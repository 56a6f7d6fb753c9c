// The query image, its hot spots and its box. Boxes are in pixels of the upright, full-size image,
// whatever size it is shown at.

import { $, element } from "./dom.js";
import { go, peek } from "./state.js";

const LEAST_DRAG = 6; // screen pixels; anything less is a click
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const stage = $("#stage");
let size = null;
let box = null;
let drag = null;
let keyed = false; // arrows have changed the box, and the history does not know yet

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function place(node, rectangle) {
  node.hidden = !rectangle;
  ["left", "top", "width", "height"].forEach((name, n) => {
    if (rectangle) node.style[name] = `${(100 * rectangle[n]) / size[n % 2]}%`;
  });
}

function draw(next) {
  box = next;
  for (const node of [$("#selection"), $(".shade div")]) place(node, size && box);
  $("#whole").disabled = !box;
  $("#box-text").value = box ? `${box[2]} × ${box[3]} at ${box[0]}, ${box[1]}` : "";
  for (const spot of $("#spots").children) spot.ariaPressed = spot.value === box?.join();
}

export function showBox(next) {
  if (!drag?.moved && !keyed) draw(next);
}

function spot(region, number) {
  const outline = (shown) => () => place($("#outline"), shown ? region : null);
  const button = element("button", {
    className: "spot",
    value: region.join(),
    ariaLabel: `Search for object ${number + 1}`,
    onclick: () => go({ box: region }),
    onpointerenter: outline(true),
    onpointerleave: outline(false),
  });
  button.onfocus = outline(true);
  button.onblur = outline(false);
  button.style.left = `${(100 * (region[0] + region[2] / 2)) / size[0]}%`;
  button.style.top = `${(100 * (region[1] + region[3] / 2)) / size[1]}%`;
  return button;
}

/** `source` is null while the next one loads. */
export function showSource(source) {
  const image = stage.querySelector("img");
  size = source?.size;
  stage.classList.toggle("loading", !source);
  stage.classList.toggle("fixed", !source?.picture); // a box is cut from the file, so it needs one
  $("#query-name").textContent = $("#query-name").title = source?.name ?? "Loading…";
  if (source) stage.style.setProperty("--ratio", size[0] / size[1]);
  if (source?.picture) image.src = source.picture;
  else image.removeAttribute("src");
  $("#outline").hidden = true;
  showSpots([]);
}

export function showSpots(boxes) {
  $("#spots").replaceChildren(...boxes.map(spot));
  draw(box);
}

function pixelAt({ clientX, clientY }) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  const fractions = [(clientX - left) / width, (clientY - top) / height];
  return fractions.map((fraction, axis) => Math.round(clamp(fraction, 0, 1) * size[axis]));
}

stage.onpointerdown = (event) => {
  if (event.button || !event.isPrimary || stage.classList.contains("fixed")) return;
  const corner = event.target.dataset.corner;
  const opposite = corner && [0, 1].map((axis) => box[axis] + (corner[axis] === "0" ? box[axis + 2] : 0));
  drag = { anchor: opposite ?? pixelAt(event), start: event, moved: false };
};

addEventListener("pointermove", (event) => {
  if (event.pointerId !== drag?.start.pointerId || !size) return;
  drag.moved ||= Math.hypot(event.x - drag.start.x, event.y - drag.start.y) >= LEAST_DRAG;
  const point = pixelAt(event);
  const extent = point.map((value, axis) => Math.abs(value - drag.anchor[axis]));
  if (!drag.moved || extent.includes(0)) return;
  stage.setPointerCapture(event.pointerId); // only now, or a click would never reach a hot spot
  draw([...point.map((value, axis) => Math.min(value, drag.anchor[axis])), ...extent]);
  peek({ box });
});

for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    const moved = drag?.moved;
    drag = null;
    if (moved) go({ box });
  });
}

stage.onkeydown = (event) => {
  if (event.key === "Escape") return go({ box: null });
  const direction = ARROWS[event.key];
  if (!direction || event.altKey || event.metaKey || stage.classList.contains("fixed")) return;
  event.preventDefault();
  const next = box ? [...box] : [...size.map((length) => length >> 2), ...size.map((length) => (length + 1) >> 1)];
  for (const axis of box ? [0, 1] : []) {
    const step = Math.ceil(size[axis] / 25);
    const [change, start, extent] = [direction[axis] * step, box[axis], box[axis + 2]];
    if (event.shiftKey) next[axis + 2] = clamp(extent + change, Math.min(step, extent), size[axis] - start);
    else next[axis] = clamp(start + change, 0, size[axis] - extent);
  }
  keyed = true;
  draw(next);
  peek({ box });
};

stage.onkeyup = stage.onblur = () => {
  if (!keyed) return;
  keyed = false;
  go({ box });
};

$("#whole").onclick = () => {
  go({ box: null });
  stage.focus({ preventScroll: true }); // the button is disabled now
};
