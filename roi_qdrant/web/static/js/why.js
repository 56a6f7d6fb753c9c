// Why a hit matched: each region of the query beside the stored region most like it.

import { marked } from "./cards.js";
import { $, element, nameOf, svg } from "./dom.js";
import { thumbnail } from "./thumbnails.js";

const MOST_ROWS = 5;

function cutOut(picture, [width, height], box) {
  const whole = svg("image", { width, height, preserveAspectRatio: "none", href: picture ?? "" });
  const part = svg("svg", { viewBox: box.join(" "), width: box[2], height: box[3] }, whole);
  return svg("svg", { class: "cut", viewBox: `0 0 ${box[2]} ${box[3]}`, "aria-hidden": true }, part);
}

function row(tag, cells) {
  return element("tr", {}, ...cells.filter(Boolean).map((cell) => element(tag, {}, cell)));
}

function facts(hit) {
  const sum = Object.entries(hit.terms).map(([name, term]) => `${name} ${term < 0 ? "" : "+"}${term.toFixed(3)}`);
  const own = { score: sum.join(", "), id: hit.id, path: hit.path, box: hit.box.join(", ") };
  const entries = [...Object.entries(own), ...Object.entries(hit.metadata)];
  const terms = entries
    .filter(([, value]) => value !== null)
    .flatMap(([name, value]) => [
      element("dt", {}, name),
      element("dd", {}, typeof value === "string" ? value : JSON.stringify(value)),
    ]);
  return element("dl", {}, ...terms);
}

/** `source` is null with several examples: a hit is then explained by its nearest, which it does not name. */
export async function explain(hit, source) {
  const picture = await thumbnail(String(hit.id)).catch(() => null);
  const rows = hit.matches.slice(0, MOST_ROWS).map(({ query_box, box, similarity, weight }) =>
    row("td", [
      source && cutOut(source.picture, source.size, query_box),
      cutOut(picture, hit.size, box),
      element("label", {}, similarity.toFixed(2), element("progress", { value: similarity })),
      `${Math.round(100 * weight)}%`,
    ]),
  );
  const image = picture && element("img", { src: picture, alt: "" });
  const rest = hit.matches.length - rows.length;
  $("#why-title").textContent = `Why ${nameOf(hit)} scored ${hit.score.toFixed(3)}`;
  $("#why-body").replaceChildren(
    element("div", {}, element("div", { className: "frame" }, image, marked(hit)), facts(hit)),
    element(
      "div",
      {},
      element("table", {}, row("th", [source && "Query", "Best match", "Similarity", "Weight"]), ...rows),
      element(
        "p",
        { className: "hint" },
        `Each region of ${source ? "the query" : "the nearest example"} is paired with the most similar region here.`,
        rest > 0 && ` The ${rows.length} pairs that count most are shown, of ${hit.matches.length}.`,
      ),
    ),
  );
  $("#why").showModal();
}

$("#why").onclick = ({ target }) => target === $("#why") && target.close();
