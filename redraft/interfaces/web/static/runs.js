// The Runs view: running jobs, and earlier runs.

import { getJson, getThumbnailUrl, postJson } from "./api.js";
import {
  createElement,
  createLine,
  createNotice,
  createScore,
  createStatusTag,
  formatTime,
  getElement,
  setChildren,
  setVisibility,
} from "./dom.js";
import { formatFragment } from "./navigation.js";

export async function openRuns() {
  setChildren(getElement("runs-notice"));
  try {
    const jobs = (await getJson("jobs")).filter(({ kind }) => kind === "run" || kind === "ranking");
    setChildren(getElement("active-jobs"), jobs.map(createJobLink));
    await loadRuns(0);
    setVisibility({ "no-runs": !jobs.length && !getElement("runs").children.length });
  } catch (error) {
    showError(error);
  }
}

function showError(error) {
  setChildren(getElement("runs-notice"), createNotice("error", "That did not work", error.message));
}

async function loadRuns(offset) {
  const { runs, next_offset } = await getJson("runs", { offset });
  const list = getElement("runs");
  setChildren(list, offset > 0 && [...list.children], runs.map(createRunCard));
  setVisibility({ "more-runs": next_offset });
  getElement("more-runs").onclick = () => loadRuns(next_offset).catch(showError);
}

function createJobLink({ id, kind, title, image, proposal }) {
  const href = formatFragment(kind === "run" ? "edit" : "rank", { image, job: id });
  const tag = createElement(
    "small",
    { class: "tag uncertain" },
    proposal ? "needs approval" : "running",
  );
  return createElement(
    "li",
    {},
    createElement("a", { class: "card", href }, createLine(title || kind), tag),
  );
}

async function resumeRun(path) {
  location.hash = formatFragment("edit", { job: (await postJson("resume", { path })).id });
}

function createRunCard({ path, image, thumbnail, title, task, status, score, time }) {
  const caption = createElement(
    "div",
    { class: "caption" },
    createElement(
      "div",
      { class: "caption-heading" },
      createStatusTag(status ?? "interrupted"),
      createScore(score),
    ),
    createLine(title),
    createLine(`${task} · ${formatTime(time)}`, "small"),
  );
  if (!image) {
    const button = createElement(
      "button",
      { onclick: () => resumeRun(path).catch(showError) },
      "Resume",
    );
    return createElement(
      "li",
      { class: "card" },
      createElement("div", { class: "placeholder" }, button),
      caption,
    );
  }
  const preview = createElement("img", {
    loading: "lazy",
    src: getThumbnailUrl(thumbnail),
    alt: "",
  });
  const link = createElement("a", { href: formatFragment("edit", { image }) }, preview, caption);
  return createElement("li", { class: "card" }, link);
}
