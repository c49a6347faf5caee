// The URL's fragment holds the view and its state, so that a reload restores them.

import { formatQuery } from "./api.js";
import { getElement } from "./dom.js";

export function formatFragment(view, parameters = {}) {
  return `#${view}${formatQuery(parameters)}`;
}

export function parseFragment() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function isViewVisible(view) {
  return !getElement(`${view}-view`).hidden;
}

/** Records the state of `view`, which may be hidden, without opening it again. */
export function saveFragment(view, parameters) {
  const fragment = formatFragment(view, parameters);
  getElement(`${view}-link`).setAttribute("href", fragment);
  if (isViewVisible(view)) history.replaceState(null, "", fragment);
}

export function isSavedFragment(view, parameters) {
  return getElement(`${view}-link`).getAttribute("href") === formatFragment(view, parameters);
}
