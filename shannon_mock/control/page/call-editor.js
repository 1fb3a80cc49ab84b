// The editor of one tool call: a field for each parameter of the tool's schema, or the arguments as text.

/** @import { OfferedTool } from "./types.js" */

import { createButton, createElement, createField, createInput, setAttributes, setChildren } from "./dom.js";
import { isValidJson } from "./json-text.js";

/**
 * @typedef {any} Schema A client's JSON Schema, which may have any shape.
 * @typedef {{name: string, node: HTMLElement, getJson: () => string}} ParameterField Empty JSON omits the parameter.
 */

export class CallEditor {
  #tools;
  #toolSelect = document.createElement("select");
  #description = createElement("p.help");
  #fieldsNode = createElement("div.call-fields");
  #rawInput = Object.assign(document.createElement("textarea"), { rows: 3, spellcheck: false, className: "monospace" });
  #rawButton = createButton("button.more", "Edit as text", () => {
    this.#showRawInput(this.#getArguments());
    this.#rawInput.focus();
  });
  /** @type {ParameterField[] | null} Null while the arguments are edited as text. */
  #fields = null;

  /**
   * @param {OfferedTool[]} tools
   * @param {() => void} onRemove
   */
  constructor(tools, onRemove) {
    this.#tools = tools;
    this.#toolSelect.append(...tools.map((tool) => new Option(getQualifiedName(tool), getQualifiedName(tool))));
    this.#toolSelect.onchange = () => this.#renderFields();
    const buttons = createElement("div.actions", this.#rawButton, createButton("button.more", "Remove call", onRemove));
    const toolField = createField("Tool", this.#toolSelect, this.#description);
    this.node = createElement("div.call-editor", toolField, this.#fieldsNode, buttons);
    setAttributes(this.node, { role: "group", "aria-label": "Tool call" });
    this.#renderFields();
  }

  focus() {
    this.#toolSelect.focus();
  }

  /** The arguments are a string, which the mock sends verbatim. */
  getStep() {
    return { call: this.#toolSelect.value, args: this.#getArguments() };
  }

  #getArguments() {
    if (!this.#fields) return this.#rawInput.value;
    const members = this.#fields.filter((field) => field.getJson());
    return `{${members.map((field) => `${JSON.stringify(field.name)}:${field.getJson()}`).join(",")}}`;
  }

  #renderFields() {
    const { description, schema, custom } = this.#tools[this.#toolSelect.selectedIndex];
    this.#description.textContent = description;
    const properties = schema?.properties;
    if (custom || typeof properties !== "object" || properties === null) {
      this.#showRawInput(custom ? "" : "{}");
      return;
    }
    const requiredNames = Array.isArray(schema.required) ? schema.required : [];
    this.#fields = Object.entries(properties).map(([name, parameterSchema]) =>
      createParameterField(name, parameterSchema ?? {}, requiredNames.includes(name)),
    );
    setChildren(
      this.#fieldsNode,
      this.#fields.map(({ node }) => node),
    );
    this.#rawButton.hidden = false;
  }

  /** @param {string} text */
  #showRawInput(text) {
    this.#fields = null;
    this.#rawInput.value = text;
    const field = createField("Arguments", this.#rawInput, createElement("p.help", "Sent as typed, even if invalid."));
    field.classList.add("wide");
    setChildren(this.#fieldsNode, field);
    this.#rawButton.hidden = true;
  }
}

/** @param {OfferedTool} tool */
function getQualifiedName({ namespace, name }) {
  return namespace ? `${namespace}.${name}` : name;
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} isRequired
 * @returns {ParameterField}
 */
function createParameterField(name, schema, isRequired) {
  const alternatives = Array.isArray(schema.anyOf) ? schema.anyOf : [schema];
  const types = alternatives.flatMap((/** @type {Schema} */ alternative) => alternative?.type ?? "JSON");
  const [type = "JSON", ...otherTypes] = types.filter((/** @type {unknown} */ name) => name !== "null");
  const isString = type === "string" && !otherTypes.length;
  const choices = Array.isArray(schema.enum) ? schema.enum : type === "boolean" && !otherTypes.length && [true, false];
  const control = choices ? createChoiceSelect(choices) : createInput({ spellcheck: false });
  // A strict schema requires every parameter, and makes the optional ones nullable.
  const emptyJson = isRequired && types.includes("null") ? "null" : "";
  control.required = isRequired && !emptyJson;
  if (!choices && !isString) {
    control.classList.add("monospace");
    control.oninput = () => {
      const isValid = !control.value || isValidJson(control.value);
      control.setCustomValidity(isValid ? "" : `${name} must be a JSON value`);
    };
  }
  const help = [types.join(" or "), control.required ? "required" : "optional"].join(", ");
  const description = typeof schema.description === "string" ? `. ${schema.description}` : "";
  return {
    name,
    node: createField(name, control, createElement("p.help", help + description)),
    getJson: () => (control.value && isString && !choices ? JSON.stringify(control.value) : control.value || emptyJson),
  };
}

/** @param {unknown[]} choices */
function createChoiceSelect(choices) {
  const select = document.createElement("select");
  const options = choices.map((choice) => {
    const json = JSON.stringify(choice);
    return new Option(typeof choice === "string" ? choice : json, json);
  });
  select.append(new Option("", ""), ...options);
  return select;
}
