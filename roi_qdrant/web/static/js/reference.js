// The OpenAPI document, laid out for reading.

import { $, element } from "./dom.js";

const specification = await (await fetch("openapi.json")).json();
const { schemas } = specification.components;
const modelName = (schema) => schema.$ref.split("/").pop();
const answers = new Set();

function typeOf(schema) {
  if (schema.$ref) {
    answers.add(modelName(schema));
    return modelName(schema);
  }
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.prefixItems) return `${schema.prefixItems.length} × ${typeOf(schema.prefixItems[0])}`;
  if (schema.items) return `${typeOf(schema.items)}[]`;
  if (schema.contentMediaType === "application/json") return "JSON text";
  if (schema.contentMediaType || schema.format === "binary") return "file";
  return "maximum" in schema ? `${schema.type}, ${schema.minimum} to ${schema.maximum}` : schema.type;
}

function table({ properties, required = [] }, isRequest) {
  const rows = Object.entries(properties).map(([name, schema]) => {
    const usual = schema.default != null && !Array.isArray(schema.default) && ` Default: ${schema.default}.`;
    const type = isRequest ? typeOf(schema).replace(" or null", "") : typeOf(schema);
    return element(
      "tr",
      {},
      element("td", {}, element("code", {}, name)),
      element("td", {}, type, isRequest && required.includes(name) && ", required"),
      element("td", {}, schema.description, usual),
    );
  });
  return rows.length > 0 && element("table", {}, ...rows);
}

function fieldsOf({ requestBody, parameters = [] }) {
  if (requestBody) return schemas[modelName(requestBody.content["multipart/form-data"].schema)];
  return {
    properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  };
}

for (const [path, methods] of Object.entries(specification.paths)) {
  for (const [method, operation] of Object.entries(methods)) {
    const json = operation.responses[200].content["application/json"];
    const answer = json ? element("a", { href: `#${typeOf(json.schema)}` }, typeOf(json.schema)) : "a JPEG";
    $("#operations").append(
      element(
        "section",
        { className: "panel" },
        element("h2", {}, element("span", { className: "method" }, method.toUpperCase()), ` ${path}`),
        element("p", {}, operation.description, " Returns ", answer, "."),
        table(fieldsOf(operation), true),
      ),
    );
  }
}

// The set grows as it is walked, so nested models are listed too.
for (const name of answers) {
  $("#models").append(element("section", { className: "panel", id: name }, element("h2", {}, name), table(schemas[name])));
}
