// Starts the page: routing, the theme, and dropped or pasted files.

import { configuration, getJson, startHeartbeat } from "./api.js";
import { getElement, insertIcons, isTyping, setAttributes } from "./dom.js";
import { initializeEditor, openEditor, openFile } from "./editor.js";
import { isViewVisible, parseFragment } from "./navigation.js";
import { initializeRanking, openRanking, selectFiles } from "./ranking.js";
import { openRuns } from "./runs.js";

const VIEWS = { edit: openEditor, rank: openRanking, runs: openRuns };
const THEME_KEY = "redraft-theme";

function showView(view) {
  for (const name of Object.keys(VIEWS)) {
    getElement(`${name}-view`).hidden = name !== view;
    setAttributes(getElement(`${name}-link`), { "aria-current": name === view ? "page" : null });
  }
}

function openFragment() {
  const { view, parameters } = parseFragment();
  const name = Object.hasOwn(VIEWS, view) ? view : "edit";
  showView(name);
  VIEWS[name](parameters);
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
}

function toggleTheme() {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (localStorage.getItem(THEME_KEY) ?? systemTheme) === "dark" ? "light" : "dark";
  if (theme === systemTheme) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, theme);
  applyTheme();
}

async function readEntryFiles(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((...callbacks) => entry.file(...callbacks))];
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const entries = await new Promise((...callbacks) => reader.readEntries(...callbacks));
    if (!entries.length) return files;
    files.push(...(await Promise.all(entries.map(readEntryFiles))).flat());
  }
}

async function receiveFiles(event, transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  if (!items.length) return;
  event.preventDefault();
  // `transfer` is emptied when the event ends, so every item is read before the first await.
  const pendingFiles = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? readEntryFiles(entry) : [item.getAsFile()];
  });
  const files = (await Promise.all(pendingFiles)).flat();
  const isRanking = files.length !== 1 || isViewVisible("rank");
  history.pushState(null, "", getElement(isRanking ? "rank-link" : "edit-link").href);
  showView(isRanking ? "rank" : "edit");
  if (isRanking) selectFiles(files);
  else openFile(files[0]);
}

function listenForFiles() {
  const setDragging = (isDragging) => document.body.classList.toggle("is-dragging", isDragging);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setDragging(true);
  });
  addEventListener("dragleave", () => setDragging(false));
  addEventListener("drop", (event) => {
    setDragging(false);
    receiveFiles(event, event.dataTransfer);
  });
  addEventListener("paste", (event) => {
    // Office programs copy text together with a picture of it.
    const isText = isTyping(event) && event.clipboardData.types.includes("text/plain");
    if (!isText) receiveFiles(event, event.clipboardData);
  });
}

function showHostedRoles() {
  const roles = configuration.hosted_roles;
  for (const element of document.querySelectorAll(".hosted-roles")) {
    element.hidden = !roles.length;
    element.textContent = `Hosted roles, which receive prompts and images: ${roles.join(", ")}.`;
  }
}

applyTheme();
insertIcons();
Object.assign(configuration, await getJson("configuration"));
showHostedRoles();
initializeEditor();
initializeRanking();
listenForFiles();
getElement("toggle-theme").onclick = toggleTheme;
getElement("show-shortcuts").onclick = () => getElement("shortcuts").showModal();
addEventListener("keydown", (event) => {
  if (event.key === "?" && !isTyping(event)) getElement("shortcuts").showModal();
});
addEventListener("hashchange", openFragment);
openFragment();
startHeartbeat();
