// Thumbnails are fetched by script, because an <img> cannot send the key.

import { get } from "./api.js";

const SIDE = 480;
const KEPT = 500;
const AT_ONCE = 4; // a browser opens six connections: leave room for the next search

const addresses = new Map(); // by id, least recently used first
const wanted = new WeakMap();
const waiting = [];
let running = 0;

const nearView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting || !target.isConnected) nearView.unobserve(target);
      if (isIntersecting) waiting.push(target);
    }
    for (let free = AT_ONCE - running; free > 0; free--) work();
  },
  { rootMargin: "400px" },
);

async function work() {
  running++;
  for (let image; (image = waiting.shift()); ) {
    if (!image.isConnected) continue;
    try {
      image.src = await thumbnail(wanted.get(image));
    } catch {
      image.classList.add("absent");
    }
  }
  running--;
}

function recall(id) {
  const address = addresses.get(id);
  if (addresses.delete(id)) addresses.set(id, address);
  return address;
}

export async function thumbnail(id) {
  if (!addresses.has(id)) {
    const blob = await get("thumbnail", { id, side: SIDE });
    if (!addresses.has(id)) addresses.set(id, URL.createObjectURL(blob));
  }
  const address = recall(id);
  if (addresses.size > KEPT) {
    const [oldest] = addresses.keys();
    URL.revokeObjectURL(addresses.get(oldest));
    addresses.delete(oldest);
  }
  return address;
}

/** An <img> that fills itself when it comes into view. */
export function lazyImage(id) {
  const image = Object.assign(new Image(), { alt: "", draggable: false, decoding: "sync" });
  if (addresses.has(String(id))) {
    image.src = recall(String(id));
  } else {
    wanted.set(image, String(id));
    nearView.observe(image);
  }
  return image;
}
