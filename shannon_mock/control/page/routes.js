// The URL fragment, #VIEW?PARAMETERS, is the only store of the view, its filters and the open request.

/** @typedef {Record<string, string>} Parameters An empty value is the same as an absent one. */

/** @type {Set<() => void>} */
const listeners = new Set();

/**
 * @param {string} viewName
 * @param {Parameters} parameters
 */
export function buildUrl(viewName, parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return query ? `#${viewName}?${query}` : `#${viewName}`;
}

export function getRoute() {
  const [viewName, ...queryParts] = location.hash.slice(1).split("?");
  /** @type {Parameters} */
  const parameters = Object.fromEntries(new URLSearchParams(queryParts.join("?")));
  return { viewName: viewName || "requests", parameters };
}

/**
 * Merge `changes` into the current view's parameters.
 * @param {Parameters} changes
 * @param {{replace?: boolean}} options `replace` overwrites the current history entry.
 */
export function updateRoute(changes, { replace = false } = {}) {
  const { viewName, parameters } = getRoute();
  const url = buildUrl(viewName, { ...parameters, ...changes });
  if (url === buildUrl(viewName, parameters)) return;
  if (replace) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  notifyListeners();
}

/** @param {() => void} listener */
export function addRouteListener(listener) {
  listeners.add(listener);
}

function notifyListeners() {
  for (const listener of listeners) listener();
}

addEventListener("hashchange", notifyListeners);
