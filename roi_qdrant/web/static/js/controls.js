// The words, the filter, the sliders and the extra examples.

import { $, element, icon } from "./dom.js";
import { go, peek } from "./state.js";
import { lazyImage } from "./thumbnails.js";

const UNTOUCHED = [0.5, 0.5, 0];

const { text, among, where } = $("#narrow").elements;
const sliders = [...$("#weights").querySelectorAll("input")];
const shown = {};

const narrow = () => go({ words: "", text: "", [among.value]: text.value.trim(), where: where.value.trim() });
$("#narrow").onsubmit = (event) => {
  event.preventDefault();
  narrow();
};
$("#narrow").oninput = ({ target }) => (target === among || !target.value) && narrow();

const weights = () => ({ weights: sliders.map((slider) => slider.valueAsNumber) });
$("#weights").oninput = () => peek(weights());
$("#weights").onchange = () => go(weights());
$("#weights").open = matchMedia("(min-width: 761px)").matches;
$("#auto").onclick = () => {
  go({ weights: null });
  sliders[0].focus();
};

function examples(state, kind, title) {
  const chip = ({ id }, number) => {
    const onclick = () => go({ [kind]: state[kind].filter((other) => other.id !== id) });
    const ariaLabel = `Remove example ${number + 1} from “${title}”`;
    return element("button", { className: "chip", ariaLabel, onclick }, lazyImage(id), icon("close"));
  };
  return state[kind].length ? [element("h3", {}, title), element("div", {}, ...state[kind].map(chip))] : [];
}

/** Only on a change, so that a drag elsewhere does not wipe what is half typed. */
function changed(name, value) {
  const before = shown[name];
  shown[name] = JSON.stringify(value);
  return shown[name] !== before;
}

export function showControls(state) {
  if (changed("text", [state.words, state.text])) {
    text.value = state.words || state.text;
    if (text.value) among.value = state.words ? "words" : "text";
  }
  if (changed("where", state.where)) where.value = state.where;
  if (changed("examples", [state.more, state.less])) {
    $("#examples").replaceChildren(
      ...examples(state, "more", "More like"),
      ...examples(state, "less", "Less like"),
    );
  }
  sliders.forEach((slider, n) => (slider.value = (state.weights ?? UNTOUCHED)[n]));
  $("#weights").classList.toggle("automatic", !state.weights);
  $("#weights-mode").textContent = state.weights ? "Your mix" : "Automatic";
}

/** Where the index can find words in its pictures, the search box does that unless told otherwise. */
export function offerWords(state) {
  if (!among.hidden) return;
  among.hidden = false;
  if (!state.text) among.value = "words";
  text.placeholder = "Describe what to find";
}

export function suggestFields(names) {
  $("#fields").replaceChildren(...names.map((name) => element("option", { value: `${name}=` })));
}
