// The server state that several views show. Each store has one writer.

/** @import { Fault, Hold, ScenarioListing } from "./types.js" */

/** @template T */
class Store {
  /** @type {Set<(value: T) => void>} */
  #listeners = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  setValue(value) {
    this.value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** @param {(value: T) => void} listener */
  addListener(listener) {
    this.#listeners.add(listener);
  }
}

/** @type {Store<ScenarioListing>} */
export const scenarioStore = new Store(
  /** @type {ScenarioListing} */ ({ scenarios: [], default: "", errors: [], warnings: [], counts: {} }),
);
export const holdStore = new Store(/** @type {Hold[]} */ ([]));
export const faultStore = new Store(/** @type {Fault[]} */ ([]));
