// The only place where elements are made. Strings become text nodes, so no name or metadata is ever markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const icon = (name) =>
  svg("svg", { class: "icon", "aria-hidden": true }, svg("use", { href: `static/icons.svg#${name}` }));

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export function nameOf({ id, path, page, metadata }) {
  const title = [metadata.title, metadata.name].find((value) => value && typeof value === "string");
  const name = title ?? path?.split(/[\\/]/).pop() ?? String(id);
  return page ? `${name}, page ${page}` : name;
}
