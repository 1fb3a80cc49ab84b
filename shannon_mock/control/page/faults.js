// The catalogue of named faults, and the control that chooses one.

/** @import { Fault } from "./types.js" */

import { fetchJson } from "./api.js";
import { createElement, createField, renderIfChanged, setAttributes, setText } from "./dom.js";
import { Poller } from "./poller.js";
import { faultStore } from "./store.js";

// The catalogue changes only when the config file does.
const POLL_INTERVAL_MS = 10_000;

export function startFaultPolling() {
  new Poller(async (signal) => {
    faultStore.setValue((await fetchJson(["faults"], {}, signal)).faults);
  }, POLL_INTERVAL_MS).start();
}

/** @param {string} name */
function getFaultDescription(name) {
  return faultStore.value.find((fault) => fault.name === name)?.about ?? "";
}

/** A labelled select of the faults, grouped by class, above the description of the selected one. */
export class FaultPicker {
  select = Object.assign(document.createElement("select"), { name: "fault" });
  #description = createElement("p.help");
  #selectedName = "";
  node = createField("Fault", this.select, this.#description);

  constructor(placeholder = "None") {
    this.placeholder = placeholder;
    this.select.addEventListener("change", () => this.setValue(this.select.value));
    faultStore.addListener(() => this.setValue(this.#selectedName));
    this.setValue("");
  }

  /** @param {string} name It is selected once the catalogue has it. */
  setValue(name) {
    this.#selectedName = name;
    renderIfChanged(this.select, faultStore.value, (faults) => [
      new Option(this.placeholder, ""),
      ...renderGroups(faults),
    ]);
    const description = getFaultDescription(name);
    const value = faultStore.value.some((fault) => fault.name === name) ? name : "";
    if (this.select.value !== value) this.select.value = value;
    setText(this.#description, description);
  }
}

/** @param {Fault[]} faults */
function renderGroups(faults) {
  return [...Map.groupBy(faults, (fault) => fault.class)].map(([label, members]) => {
    const options = members.map(({ name }) => new Option(name, name));
    return setAttributes(createElement("optgroup", options), { label });
  });
}
