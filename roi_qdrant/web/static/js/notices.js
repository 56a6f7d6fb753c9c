// What is shown in place of results: nothing found, a failure, or a request for the key.

import { hasKey, setKey } from "./api.js";
import { element, icon } from "./dom.js";
import { from, go } from "./state.js";

const button = (label, onclick) => element("button", { onclick }, label);
const toCollection = () => button("Back to the collection", () => go(from({ where: "", weights: null })));
const clearFilter = () => button("Clear the filter", () => go({ where: "" }));

function notice(symbol, title, text, ...actions) {
  const parts = [icon(symbol), element("h2", {}, title), element("p", {}, text), element("div", {}, ...actions)];
  return element("div", { className: `notice ${symbol}`, role: symbol === "alert" ? "alert" : null }, ...parts);
}

export function nothingFound({ where, text }) {
  if (where) return notice("filter", "Nothing passes this filter", `No result has ${where}.`, clearFilter());
  if (text) return notice("search", "No matches", `No image's metadata has “${text}”.`, toCollection());
  const command = element("code", {}, "roi-qdrant ingest FOLDER");
  const api = element("a", { href: "docs" }, "the API");
  const advice = element("span", {}, "Add images with ", command, ", or through ", api, ".");
  return notice("image", "This collection is empty", advice);
}

function keyForm() {
  const input = element("input", {
    type: "password",
    ariaLabel: "API key",
    autocomplete: "current-password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    setKey(input.value.trim());
    go({});
  };
  const form = element("form", { onsubmit }, input, element("button", { className: "primary" }, "Unlock"));
  const text = hasKey() ? "That key was not accepted." : "It is kept in this tab only, until you close it.";
  return notice("key", "Enter this service's API key", text, form);
}

export function failed({ status, message }, state) {
  if (status === 401) return keyForm();
  const cause = `${message[0].toUpperCase()}${message.slice(1)}.`;
  if (status === 410) {
    const choose = button("Choose an image", () => document.querySelector("#file").click());
    return notice("image", "Choose that image again", cause, choose, toCollection());
  }
  if (status >= 400 && status < 429) {
    const reset = state.weights && button("Reset the sliders", () => go({ weights: null }));
    return notice("alert", "That search cannot be run", cause, state.where && clearFilter(), reset, toCollection());
  }
  const title = { 0: "The service is not answering", 429: "The service is busy" }[status];
  return notice("alert", title ?? "Something went wrong", cause, button("Try again", () => go({})));
}
