// shannon-mock for node:test, vitest and Playwright. Written by `shannon-mock init --node`; needs Node 26.
//
//   await using shannon = await startShannon({ attempts: [{ error: "overloaded" }, "Fine."] });
//   const client = new OpenAI({ baseURL: shannon.openaiUrl, apiKey: shannon.apiKey });

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { relative } from "node:path";
import { text } from "node:stream/consumers";
import tls from "node:tls";
import { fileURLToPath } from "node:url";

/**
 * @typedef {string | URL | Record<string, unknown>} Scenario A name, a file, or the keys of a scenario file.
 * @typedef {string | Record<string, unknown> | (string | Record<string, unknown>)[]} Steps
 * @typedef {number | "unlimited"} Limit
 * @typedef {{ quota: Limit, credit: Limit, floodLimit: Limit, parallel: Limit }} AccountLimits
 * @typedef {AccountLimits & { name: string, spent: number, reserved: number, running: number, queued: number }
 *   & Record<string, any>} AccountState
 * @typedef {{ id: string, status: number | null, outcome: string, prompt: string, request: any, reply: any,
 *   headers: Record<string, string>, notes: string[] } & Record<string, any>} RequestRecord
 * @typedef {{ url: string, token?: string, variables: Record<string, string> }} Server
 * @typedef {object} Hold A reply that a `hold` step has paused.
 * @property {string} name
 * @property {RequestRecord} request
 * @property {(reply: Steps) => Promise<void>} send Play `reply`, and keep holding.
 * @property {(reply?: Steps, options?: { fault?: string }) => Promise<void>} release Play the rest, or `reply`.
 */

const DEFAULT_TIMEOUT_MS = 5000;
const SCENARIO_FILE_PATTERN = /\.(ya?ml|json)$/i;

/**
 * Create an account on the server at SHANNON_MOCK_URL, or else on one that this process starts.
 * @param {Scenario} [scenario] The account's scenario. The default is the server's.
 * @param {{ partial?: boolean, apiKey?: string }} [options] `partial` allows entries that never play.
 *   `apiKey` selects an account that the config file declares, and resets it.
 */
export async function startShannon(scenario, { partial, apiKey } = {}) {
  const { SHANNON_MOCK_URL: url, SHANNON_MOCK_CONTROL_TOKEN: token } = process.env;
  const server = url ? { url: url.replace(/\/$/, ""), token, variables: {} } : await getOwnServer();
  const shannon = new Shannon(server, apiKey ?? `sk-mock-${randomUUID()}`);
  try {
    await shannon.reset().catch((error) => {
      if (error.status !== 404) throw error;
      throw new Error(`${error.message}; if the config declares accounts, pass one of its keys as apiKey`);
    });
    if (scenario !== undefined) await shannon.use(scenario, { partial });
  } catch (error) {
    await shannon.stop().catch(() => {});
    throw error;
  }
  return shannon;
}

/** One account, with its own scenario, balance, clock and journal. */
export class Shannon {
  #server;
  #accountPath;
  #isPlayRequired = false;
  /** The entries that had not played when their scenario was replaced. @type {string[]} */
  #skippedEntries = [];
  #takenErrorCount = 0;
  #isStopped = false;

  /** @param {Server} server @param {string} apiKey */
  constructor(server, apiKey) {
    this.#server = server;
    this.#accountPath = `accounts/${encodeURIComponent(apiKey)}`;
    this.apiKey = apiKey;
    /** The base URL for Anthropic SDKs. */
    this.url = server.url;
    /** The base URL for OpenAI SDKs. */
    this.openaiUrl = `${server.url}/v1`;
    /** The variables to add to a child process's environment. @type {Record<string, string>} */
    this.env = {
      ...server.variables,
      SHANNON_BASE_URL: this.openaiUrl,
      OPENAI_BASE_URL: this.openaiUrl,
      ANTHROPIC_BASE_URL: this.url,
      SHANNON_API_KEY: apiKey,
      OPENAI_API_KEY: apiKey,
      ANTHROPIC_API_KEY: apiKey,
      ...(process.env.ANTHROPIC_AUTH_TOKEN && { ANTHROPIC_AUTH_TOKEN: apiKey }),
    };
    this.clock = {
      /** Move the account's clock forward, without sleeping. @param {number} seconds @returns {Promise<void>} */
      advance: async (seconds) => void (await this.#callForAccount("POST", "clock", {}, { advance: seconds })),
    };
    acquireInterception(server);
  }

  /**
   * Set the account's scenario. Unless it is built in or `partial` is true, all its entries must play.
   * @param {Scenario} scenario @param {{ partial?: boolean }} [options]
   */
  async use(scenario, { partial = false } = {}) {
    const skippedEntries = this.#isPlayRequired ? (await this.#getReport()).unplayed : [];
    if (scenario instanceof URL || (typeof scenario === "string" && SCENARIO_FILE_PATTERN.test(scenario))) {
      const source = relative("", scenario instanceof URL ? fileURLToPath(scenario) : scenario);
      await callControlApi(this.#server, "PUT", `${this.#accountPath}/scenario`, { source }, readFileSync(source));
    } else {
      await callControlApi(this.#server, "PATCH", this.#accountPath, {}, { scenario });
    }
    this.#skippedEntries.push(...skippedEntries);
    this.#isPlayRequired = !partial;
  }

  /** Always answer with `reply`. @param {Steps} reply */
  reply(reply) {
    return this.use({ reply });
  }

  /** Apply `changes`, and return the state. @param {Partial<AccountLimits>} [changes] @returns {Promise<AccountState>} */
  async account({ floodLimit, ...changes } = {}) {
    const body = { flood_limit: floodLimit, ...changes };
    return convertKeysToCamelCase(await callControlApi(this.#server, "PATCH", this.#accountPath, {}, body));
  }

  /**
   * Lay the fault `name` over the next request, or over the `request`th, counted from 1, and `times` in a row.
   * @param {string} name @param {{ request?: number, times?: number | "always" }} [options]
   */
  async injectFault(name, options = {}) {
    await this.#callForAccount("POST", "faults", {}, { fault: name, ...options });
  }

  /** Return the account's requests, oldest first. @returns {Promise<RequestRecord[]>} */
  getRequests() {
    return this.#listRequests({});
  }

  /** Return the requests once `count` have arrived. `timeout` is in milliseconds. */
  waitForRequests(count = 1, { timeout = DEFAULT_TIMEOUT_MS } = {}) {
    return this.#listRequests({ count, timeout: timeout / 1000 });
  }

  /**
   * Return the oldest reply that is paused at `hold: name`, or at any hold. `timeout` is in milliseconds.
   * @param {string} [name] @returns {Promise<Hold>}
   */
  async waitForHold(name, { timeout = DEFAULT_TIMEOUT_MS } = {}) {
    const [hold] = (await this.#callForAccount("GET", "holds", { name, timeout: timeout / 1000 })).holds;
    /** @param {string} action @param {object} body */
    const callAction = async (action, body) =>
      void (await callControlApi(this.#server, "POST", `holds/${hold.id}/${action}`, {}, body));
    return {
      name: hold.name,
      request: convertKeysToCamelCase(hold.request),
      send: (reply) => callAction("send", { reply }),
      // A client that has just been cancelled may already have ended the hold.
      release: (reply, { fault } = {}) =>
        callAction("release", { reply, fault }).catch((error) => {
          if (error.status !== 404) throw error;
        }),
    };
  }

  /** Return the location of each entry of the scenario that has not played. @returns {Promise<string[]>} */
  async getUnplayed() {
    return (await this.#callForAccount("GET", "unplayed")).unplayed;
  }

  /** Return the new `mock_error` messages, which then no longer fail the test. @returns {Promise<string[]>} */
  async takeMistakes() {
    const messages = (await this.#getReport()).mock_errors.slice(this.#takenErrorCount);
    this.#takenErrorCount += messages.length;
    return messages;
  }

  /** End open requests, and reset the balance, counters, faults, clock and journal. The scenario remains. */
  async reset() {
    // A reset forgets what has played, which must not turn a finished script into an unplayed one.
    this.#isPlayRequired &&= (await this.#getReport()).unplayed.length > 0;
    await this.#callForAccount("POST", "reset");
    this.#takenErrorCount = 0;
  }

  /** Delete the account. Throw if it received a `mock_error`, or if a required entry never played. */
  async stop() {
    if (this.#isStopped) return;
    this.#isStopped = true;
    releaseInterception(this.#server);
    const report = await this.#getReport();
    const mistakes = report.mock_errors.slice(this.#takenErrorCount);
    const unplayed = [...this.#skippedEntries, ...(this.#isPlayRequired ? report.unplayed : [])];
    for (const note of report.notes) process.emitWarning(note, "ShannonMockNote");
    await callControlApi(this.#server, "DELETE", this.#accountPath);
    if (mistakes.length) throw new Error(`shannon-mock returned a mock_error:\n${[...new Set(mistakes)].join("\n")}`);
    if (unplayed.length) {
      const remedy = "If the test is meant to stop early, pass { partial: true } to startShannon() or use().";
      throw new Error(`these entries of the shannon-mock script never played:\n${unplayed.join("\n")}\n${remedy}`);
    }
  }

  [Symbol.asyncDispose]() {
    return this.stop();
  }

  /** @returns {Promise<{ mock_errors: string[], unplayed: string[], notes: string[] }>} */
  #getReport() {
    return this.#callForAccount("GET", "report");
  }

  /** @param {Record<string, unknown>} query @returns {Promise<RequestRecord[]>} */
  async #listRequests(query) {
    return (await this.#callForAccount("GET", "requests", query)).requests.map(convertKeysToCamelCase);
  }

  /** @param {string} method @param {string} path @param {Record<string, unknown>} [query] @param {object} [body] */
  #callForAccount(method, path, query, body) {
    return callControlApi(this.#server, method, path, { account: this.apiKey, ...query }, body);
  }
}

/**
 * Uses node:http, because a test may have replaced `fetch`.
 * @param {Server} server @param {string} method @param {string} path
 * @param {Record<string, unknown>} [query] @param {object} [body] @returns {Promise<any>}
 */
async function callControlApi(server, method, path, query = {}, body = undefined) {
  const url = new URL(`${server.url}/_mock/${path}`);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }
  const data = body instanceof Buffer ? body : JSON.stringify(body, rejectFunction);
  const headers = server.token ? { authorization: `Bearer ${server.token}` } : {};
  /** @type {http.IncomingMessage} */
  const response = await new Promise((resolve, reject) => {
    (url.protocol === "https:" ? https : http)
      .request(url, { method, headers, agent: false }, resolve)
      .on("error", (cause) => reject(new Error(`cannot reach shannon-mock at ${server.url}`, { cause })))
      .end(data);
  });
  const payload = await text(response);
  const status = response.statusCode;
  if (status === 200) return JSON.parse(payload);
  const isJson = response.headers["content-type"]?.includes("json");
  const message = isJson ? JSON.parse(payload).error.message : `${server.url} answered with the status ${status}`;
  throw Object.assign(new Error(`shannon-mock: ${message}`), { status });
}

/** JSON.stringify would silently omit a function. @param {string} key @param {unknown} value */
function rejectFunction(key, value) {
  if (typeof value === "function") throw new TypeError(`shannon-mock: ${key} is a function; use vars or a hold`);
  return value;
}

/** Converts only the top level, because nested objects hold the client's own data. @param {object} record @returns {any} */
function convertKeysToCamelCase(record) {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => [key.replace(/_(.)/g, (_, letter) => letter.toUpperCase()), value]),
  );
}

/** @type {Promise<Server> | undefined} */
let ownServer;

function getOwnServer() {
  ownServer ??= spawnServer();
  return ownServer;
}

/** Start a server that stops when its stdin closes, and so with this process, however that ends. @returns {Promise<Server>} */
function spawnServer() {
  const program = process.env.SHANNON_MOCK_COMMAND || "shannon-mock";
  const options = "--host 127.0.0.1 --port 0 --quiet --fast-retries --intercept --watch-stdin".split(" ");
  const token = randomUUID();
  const env = { ...process.env, SHANNON_MOCK_CONTROL_TOKEN: token, SHANNON_MOCK_TLS: "0" };
  const child = spawn(program, ["serve", ...options], { env });
  return new Promise((resolve, reject) => {
    let banner = "";
    let errors = "";
    child.on("error", (cause) => {
      reject(new Error(`cannot run ${program}; install it, or set SHANNON_MOCK_COMMAND to its path`, { cause }));
    });
    child.on("close", (exitCode) => reject(new Error(`${program} exited with ${exitCode}:\n${errors}`)));
    child.stderr.setEncoding("utf8").on("data", (data) => {
      errors += data;
    });
    child.stdout.setEncoding("utf8").on("data", (data) => {
      banner += data;
      if (!/^export ANTHROPIC_API_KEY=.*\n/m.test(banner)) return;
      const exports = banner.matchAll(/^export (\w+)='?(.*?)'?\r?$/gm);
      const variables = Object.fromEntries(exports.map(([, name, value]) => [name, value.replaceAll(`'"'"'`, "'")]));
      for (const handle of /** @type {any[]} */ ([child, ...child.stdio])) handle.unref();
      resolve({ url: variables.ANTHROPIC_BASE_URL, token, variables });
    });
  });
}

let interceptionCount = 0;
let restoreGlobalProxy = () => {};
let isAuthorityTrusted = false;

/** Send this process's requests for the providers' hosts to its own `server`, as `run` would. @param {Server} server */
function acquireInterception({ variables }) {
  if (!variables.HTTPS_PROXY || interceptionCount++ > 0) return;
  restoreGlobalProxy = http.setGlobalProxyFromEnv(variables);
  if (isAuthorityTrusted) return;
  isAuthorityTrusted = true;
  const certificates = readFileSync(variables.NODE_EXTRA_CA_CERTS, "ascii").split(/(?=-----BEGIN)/);
  tls.setDefaultCACertificates([...tls.getCACertificates(), ...certificates]);
}

/** @param {Server} server */
function releaseInterception({ variables }) {
  if (variables.HTTPS_PROXY && --interceptionCount === 0) restoreGlobalProxy();
}
