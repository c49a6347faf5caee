// The grid of a batch: filters, keep and discard by keyboard, and the export link.

import { getThumbnailUrl, getUrl, postJson } from "./api.js";
import {
  ARROW_DIRECTIONS,
  createElement,
  createLine,
  createScore,
  createStatusTag,
  getElement,
  isTyping,
  reconcileChildren,
  setAttributes,
  setChildren,
  setChildrenKeepingFocus,
  setVisibility,
} from "./dom.js";
import { formatFragment, isViewVisible } from "./navigation.js";

const PAGE_SIZE = 500;
const MARK_KEYS = { k: "keep", x: "discard", u: null };

const cards = new Map(); // By item key.
const hiddenStatuses = new Set();
let batch = { items: [] };
let matchingItems = [];
let currentItem = null;
let displayLimit = PAGE_SIZE;
let pendingSave = Promise.resolve(); // Saves are sequential, so the last decision wins.
let reportError;

export function initializeGrid(onError) {
  reportError = onError;
  getElement("fault-filter").onchange = getElement("mark-filter").onchange = renderGrid;
  getElement("more-items").onclick = () => {
    displayLimit += PAGE_SIZE;
    renderGrid();
  };
  getElement("export").onclick = async (event) => {
    event.preventDefault();
    await pendingSave;
    createElement("a", {
      href: getUrl("archive", { path: batch.path }),
      download: `${batch.name}-kept.zip`,
    }).click();
  };
  const dialog = getElement("item-dialog");
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  dialog.onclose = () => selectItem(currentItem);
  addEventListener("keydown", handleKey);
}

/** Shows `newBatch`. If it is the displayed one with more items, the selection and marks stay. */
export function showBatch(newBatch) {
  if (newBatch.path !== batch.path) {
    batch = { items: [] };
    cards.clear();
    hiddenStatuses.clear();
    [currentItem, displayLimit] = [null, PAGE_SIZE];
    getElement("fault-filter").value = getElement("mark-filter").value = "";
    document.activeElement.blur();
  }
  if (newBatch.prompt !== batch.prompt) cards.clear(); // A caption omits a prompt that all share.
  const knownItems = new Map(batch.items.map((item) => [item.key, item]));
  batch = { ...newBatch, items: newBatch.items.map((item) => knownItems.get(item.key) ?? item) };
  getElement("batch-name").textContent = batch.prompt ?? batch.name;
  renderFilters();
  renderGrid();
  renderExport();
}

function countValues(values) {
  return [...Map.groupBy(values, (value) => value)].map(([value, group]) => [value, group.length]);
}

function renderFilters() {
  const createChip = ([status, count]) => {
    const checkbox = createElement("input", { type: "checkbox", "data-key": status });
    checkbox.checked = !hiddenStatuses.has(status);
    checkbox.onchange = () => {
      hiddenStatuses[checkbox.checked ? "delete" : "add"](status);
      renderGrid();
    };
    return createElement("label", { class: "chip" }, checkbox, `${count} ${status}`);
  };
  const statusCounts = countValues(batch.items.map(({ status }) => status));
  setChildrenKeepingFocus(getElement("status-filters"), statusCounts.map(createChip));
  const select = getElement("fault-filter");
  const { value } = select;
  const faultCounts = countValues(batch.items.flatMap(({ faults }) => [...new Set(faults)]));
  const options = faultCounts
    .sort((a, b) => b[1] - a[1])
    .map(([fault, count]) =>
      createElement("option", { value: fault }, `Not met: ${fault} (${count})`),
    );
  setChildren(select, createElement("option", { value: "" }, "Any requirement"), options);
  select.value = value;
}

function renderGrid() {
  const [fault, mark] = ["fault-filter", "mark-filter"].map((id) => getElement(id).value);
  matchingItems = batch.items.filter(
    (item) =>
      !hiddenStatuses.has(item.status) &&
      (!fault || item.faults.includes(fault)) &&
      (!mark || (item.mark ?? "none") === mark),
  );
  for (const item of matchingItems.slice(0, displayLimit)) {
    if (!cards.has(item.key)) cards.set(item.key, createCard(item));
  }
  const elements = matchingItems.slice(0, displayLimit).map(({ key }) => cards.get(key));
  reconcileChildren(getElement("items"), elements);
  setVisibility({
    "no-items": !matchingItems.length,
    "more-items": matchingItems.length > displayLimit,
  });
  // Until the user selects an item, the selection follows the best one.
  const isRetained = currentItem?.wasSelected && matchingItems.includes(currentItem);
  setCurrentItem(isRetained ? currentItem : matchingItems[0]);
}

function renderExport() {
  const count = batch.items.filter(({ mark }) => mark === "keep").length;
  const link = getElement("export");
  link.replaceChildren(link.firstChild, `Export ${count} kept`);
  const href = count ? getUrl("archive", { path: batch.path }) : null;
  setAttributes(link, { href, "aria-disabled": !count });
}

function createCaption(item, createText) {
  return createElement(
    "div",
    { class: "caption" },
    createElement(
      "div",
      { class: "caption-heading" },
      createStatusTag(item.status),
      createScore(item.score),
    ),
    createText(item.name, "p"),
    item.prompt !== batch.prompt && item.prompt && createText(item.prompt, "small"),
    item.faults.length > 0 && createText(`Not met: ${item.faults.join("; ")}`, "small"),
    item.error && createElement("small", {}, item.error),
  );
}

function createMarkButtons(item, tabindex) {
  const createButton = (mark, label, status) =>
    createElement(
      "button",
      {
        class: `quiet ${status}`,
        value: mark,
        tabindex,
        "data-key": mark,
        "aria-pressed": item.mark === mark,
        onclick: () => setMark(item, item.mark === mark ? null : mark),
      },
      label,
    );
  return (
    item.image && [createButton("keep", "Keep", "met"), createButton("discard", "Discard", "unmet")]
  );
}

function createCard(item) {
  const image = {
    src: item.image && getThumbnailUrl(item.thumbnail),
    alt: "",
    onclick: () => enlargeItem(item),
  };
  return createElement(
    "li",
    {
      class: "card",
      tabindex: -1,
      "data-key": item.key,
      "data-mark": item.mark,
      "aria-label": item.name,
      onfocusin: () => setCurrentItem(Object.assign(item, { wasSelected: true })),
    },
    item.image
      ? createElement("img", { loading: "lazy", decoding: "async", ...image })
      : createElement("div", { class: "placeholder" }, "No image"),
    createCaption(item, createLine),
    createElement("div", { class: "marks" }, createMarkButtons(item, -1)),
  );
}

function setCurrentItem(item) {
  cards.get(currentItem?.key)?.setAttribute("tabindex", -1);
  currentItem = item;
  cards.get(item?.key)?.setAttribute("tabindex", 0);
}

function selectItem(item) {
  if (!item) return;
  item.wasSelected = true;
  const index = matchingItems.indexOf(item);
  if (index >= displayLimit) {
    displayLimit = index + PAGE_SIZE;
    renderGrid();
  }
  setCurrentItem(item);
  if (getElement("item-dialog").open) return enlargeItem(item);
  cards.get(item.key).focus({ preventScroll: true });
  cards.get(item.key).scrollIntoView({ block: "nearest" });
}

function enlargeItem(item) {
  const dialog = getElement("item-dialog");
  const editLink = {
    class: "button",
    href: formatFragment("edit", { image: item.image }),
    onclick: () => dialog.close(),
  };
  setChildrenKeepingFocus(
    dialog,
    item.image &&
      createElement("img", { src: getUrl("preview", { path: item.image }), alt: item.name }),
    createCaption(item, (text, tag) => createElement(tag, { dir: "auto" }, text)),
    createElement(
      "div",
      { class: "marks" },
      createMarkButtons(item, 0),
      item.image && createElement("a", editLink, "Findings and edits"),
      createElement("button", { onclick: () => dialog.close() }, "Close"),
    ),
  );
  if (dialog.open) return;
  dialog.showModal();
  dialog.focus();
}

function renderMark(item, mark) {
  item.mark = mark;
  const card = cards.get(item.key);
  if (card) setAttributes(card, { "data-mark": mark });
  for (const button of card?.querySelectorAll("button") ?? [])
    button.ariaPressed = button.value === mark;
  if (getElement("item-dialog").open && item === currentItem) enlargeItem(item);
  renderExport();
}

function setMark(item, mark) {
  if (!item.image) return;
  const previousMark = item.mark;
  const body = { path: batch.path, marks: { [item.key]: mark } };
  renderMark(item, mark);
  pendingSave = pendingSave
    .then(() => postJson("marks", body))
    .catch((error) => {
      renderMark(item, previousMark);
      reportError(error);
    });
}

function handleKey(event) {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  const isGridVisible = isViewVisible("rank") && !getElement("batch").hidden;
  if (
    !isGridVisible ||
    !currentItem ||
    hasModifier ||
    isTyping(event) ||
    getElement("shortcuts").open
  )
    return;
  const index = matchingItems.indexOf(currentItem);
  const [key, direction] = [event.key.toLowerCase(), ARROW_DIRECTIONS[event.key]];
  if (direction) {
    const columnCount = getComputedStyle(getElement("items")).gridTemplateColumns.split(" ").length;
    selectItem(matchingItems[index + direction[0] + direction[1] * columnCount]);
  } else if (key === "home" || key === "end") {
    selectItem(matchingItems.at(key === "home" ? 0 : -1));
  } else if (key in MARK_KEYS) {
    setMark(currentItem, MARK_KEYS[key]);
    selectItem((MARK_KEYS[key] && matchingItems[index + 1]) || currentItem);
  } else if ((key === "enter" || key === " ") && !event.target.matches("a, button, input")) {
    if (getElement("item-dialog").open) getElement("item-dialog").close();
    else enlargeItem(currentItem);
  } else return;
  event.preventDefault();
}
