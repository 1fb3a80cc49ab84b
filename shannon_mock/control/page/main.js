// Displays the view that the URL fragment selects. Of the views, only that one polls.

/** @import { Parameters } from "./routes.js" */

import * as accounts from "./accounts.js";
import { getElement, queryElement } from "./dom.js";
import { startFaultPolling } from "./faults.js";
import { startHoldPolling } from "./holds.js";
import * as requests from "./requests.js";
import { addRouteListener, buildUrl, getRoute } from "./routes.js";
import { startScenarioPolling } from "./scenario-status.js";
import * as scenarios from "./scenarios.js";
import "./sign-in.js";
import * as timeline from "./timeline.js";
import * as tryView from "./try.js";

/**
 * @typedef {object} View
 * @property {(parameters: Parameters) => void} showView Called on entry, and whenever the parameters change.
 * @property {() => void} [leaveView]
 */

/** @type {Record<string, View>} */
const VIEWS = { requests, timeline, scenarios, accounts, try: tryView };

function showCurrentView() {
  const { viewName, parameters } = getRoute();
  if (!Object.hasOwn(VIEWS, viewName)) {
    location.replace("#requests");
    return;
  }
  const wasFocusInView = Boolean(document.activeElement?.closest("main"));
  for (const [name, view] of Object.entries(VIEWS)) {
    const isActive = name === viewName;
    getElement(`view-${name}`).hidden = !isActive;
    getNavigationLink(name).ariaCurrent = isActive ? "page" : null;
    if (!isActive) view.leaveView?.();
  }
  // The link returns to the view as it was left.
  getNavigationLink(viewName).setAttribute("href", buildUrl(viewName, parameters));
  VIEWS[viewName].showView(parameters);
  // The activated link may have been hidden with its view, which would lose the focus.
  if (wasFocusInView && !document.activeElement?.closest(`#view-${viewName}`)) getNavigationLink(viewName).focus();
}

/** @param {string} viewName */
function getNavigationLink(viewName) {
  return queryElement(document, `nav a[href^="#${viewName}"]`);
}

/** @param {KeyboardEvent} event */
function handleSearchShortcut(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey) return;
  if (event.target instanceof Element && event.target.closest("input, textarea, dialog")) return;
  const searchInput = document.querySelector("main > :not([hidden]) input[aria-keyshortcuts='/']");
  if (!(searchInput instanceof HTMLElement)) return;
  event.preventDefault();
  searchInput.focus();
}

addRouteListener(showCurrentView);
addEventListener("keydown", handleSearchShortcut);
startScenarioPolling();
startFaultPolling();
startHoldPolling();
showCurrentView();
