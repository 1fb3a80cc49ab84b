// A tab list with keyboard navigation. A tab's name is the id of its panel.

import { getChildren, getElement } from "./dom.js";

/** @param {HTMLElement | undefined} tab */
const getTabName = (tab) => tab?.getAttribute("aria-controls") ?? "";

/**
 * Show the tab `name`, or the first one if there is none of that name.
 * @param {HTMLElement} tabList
 * @param {string} name
 */
export function selectTab(tabList, name) {
  const tabs = getChildren(tabList);
  const selectedTab = tabs.find((tab) => getTabName(tab) === name) ?? tabs[0];
  for (const tab of tabs) {
    const isSelected = tab === selectedTab;
    tab.setAttribute("aria-selected", String(isSelected));
    tab.tabIndex = isSelected ? 0 : -1;
    getElement(getTabName(tab)).hidden = !isSelected;
  }
}

/**
 * @param {HTMLElement} tabList
 * @param {(name: string) => void} listener Called when the user activates a tab.
 */
export function setTabListener(tabList, listener) {
  const tabs = getChildren(tabList);
  for (const [index, tab] of tabs.entries()) {
    /** @type {Record<string, HTMLElement | undefined>} */
    const tabByKey = {
      ArrowRight: tabs[(index + 1) % tabs.length],
      ArrowLeft: tabs.at(index - 1),
      Home: tabs[0],
      End: tabs.at(-1),
    };
    tab.onclick = () => listener(getTabName(tab));
    tab.onkeydown = (event) => {
      const targetTab = tabByKey[event.key];
      if (!targetTab || event.altKey) return;
      event.preventDefault();
      listener(getTabName(targetTab));
      targetTab.focus();
    };
  }
}
