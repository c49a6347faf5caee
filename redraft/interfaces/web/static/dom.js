// Builds elements. Strings always become text nodes, so no text is ever parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const ICON_PATHS = {
  add: "M12 5v14M5 12h14",
  brush: "M20 4l-9 9M11 13c-4-1-5 2-5 4 0 1-1 2-2 2 5 2 9 0 8-5z",
  compare: "M12 3v18M8 6H4v12h4M16 6h4v12h-4",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9h.1",
  keyboard: "M3 7h18v11H3zM7 11h.1M12 11h.1M17 11h.1M8 15h8",
  pointer: "M6 4l13 8-6 1.5L10 20z",
  redo: "M15 5l5 5-5 5M20 10H9a5 5 0 0 0 0 10h2",
  region: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M9 13l4-4M11 16l5-5",
  remove: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
  theme: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16v16M12 9l6-2M12 13l8-2M12 17l7-2",
  undo: "M9 5l-5 5 5 5M4 10h11a5 5 0 0 1 0 10h-2",
};

export function getElement(id) {
  return document.getElementById(id);
}

/** `attributes` named `onEVENT` are listeners. Null values and false children are omitted. */
export function createElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvgElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

function populateElement(element, attributes, children) {
  setAttributes(element, attributes);
  setChildren(element, children);
  return element;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value == null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

/** Replaces the children, and moves the focus to the new element with the same `data-key`. */
export function setChildrenKeepingFocus(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  setChildren(element, children);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

/** Makes `children` the children of `element`. Those that stay keep their layout and the focus. */
export function reconcileChildren(element, children) {
  const retained = new Set(children);
  for (const child of [...element.children]) if (!retained.has(child)) child.remove();
  let next = element.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
}

/** Shows or hides elements, given a boolean for each id. */
export function setVisibility(visibilityById) {
  for (const [id, isVisible] of Object.entries(visibilityById)) {
    getElement(id).toggleAttribute("hidden", !isVisible);
  }
}

export function insertIcons() {
  for (const element of document.querySelectorAll("[data-icon]")) {
    const path = createSvgElement("path", { d: ICON_PATHS[element.dataset.icon] });
    const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true };
    element.prepend(createSvgElement("svg", attributes, path));
  }
}

export function createStatusTag(status) {
  return createElement("span", { class: `tag ${status}` }, status);
}

export function createScore(score) {
  return (
    score != null && createElement("span", { class: "score", title: "Score" }, score.toFixed(2))
  );
}

export function createLine(text, tag = "p") {
  return createElement(tag, { class: "one-line", dir: "auto", title: text }, text);
}

/** `kind` is a status class, or "" for neutral information. A string becomes a paragraph. */
export function createNotice(kind, title, ...paragraphs) {
  return createElement(
    "div",
    { class: `notice ${kind}`, role: kind ? "alert" : "status" },
    createElement("b", {}, title),
    paragraphs.map((part) => (typeof part === "string" ? createElement("p", {}, part) : part)),
  );
}

export function formatTime(seconds) {
  const options = { dateStyle: "medium", timeStyle: "short" };
  return new Date(seconds * 1000).toLocaleString(undefined, options);
}

export function formatImageCount(count) {
  return `${count} image${count === 1 ? "" : "s"}`;
}

export function isTyping(event) {
  const textFields = "textarea, select, input:not([type=range], [type=checkbox], [type=color])";
  return event.target.matches(textFields);
}

export const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
