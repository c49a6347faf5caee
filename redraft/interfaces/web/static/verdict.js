// The side panel's findings, rounds and history.

import { getThumbnailUrl, getUrl } from "./api.js";
import {
  createElement,
  createLine,
  createScore,
  createStatusTag,
  getElement,
  setChildrenKeepingFocus,
} from "./dom.js";

const ACTION_TITLES = { first: "First", edit: "Edit", rewrite: "Rewrite", resample: "New seed" };
const UNCHECKED_HINT =
  "Not checked yet. Enter a prompt, then Check or Fix; or edit the image directly.";

export function renderVerdict(step, selectedFinding, onFinding, onCandidate) {
  const { run } = step;
  const container = getElement("verdict");
  if (!run) return setChildrenKeepingFocus(container, createElement("small", {}, UNCHECKED_HINT));
  const { status, score, findings } = run.candidates[run.index];
  const reportLink = { href: getUrl("report", { path: step.image }), target: "_blank" };
  const createFinding = (finding, index) =>
    createElement(
      "button",
      {
        class: "finding quiet",
        "data-key": `finding-${index}`,
        "aria-pressed": finding === selectedFinding,
        onclick: () => onFinding(finding === selectedFinding ? null : finding),
      },
      createStatusTag(finding.status),
      createElement(
        "div",
        { dir: "auto" },
        finding.requirement,
        createElement("small", {}, finding.evidence),
      ),
    );
  const createRound = (candidate, index) =>
    createElement(
      "button",
      {
        class: "quiet",
        "data-key": `round-${index}`,
        "aria-pressed": index === run.index,
        title: `Round ${index}: ${candidate.status}${index === run.chosen ? ", kept" : ""}`,
        onclick: () => onCandidate(index),
      },
      createElement("img", { src: getThumbnailUrl(candidate.image), alt: `Round ${index}` }),
      ACTION_TITLES[candidate.action],
    );
  // The first two images of a successful edit are already in the history.
  const hasAlternatives = run.task !== "edit" || run.candidates.length > 2 || !run.chosen;
  const notes = [...run.notes, ...run.unchecked.map((text) => `Not checked: ${text}`)];
  setChildrenKeepingFocus(
    container,
    createElement(
      "div",
      { class: "verdict-heading" },
      createStatusTag(status),
      createScore(score),
      createElement("small", {}, "score"),
      createElement("a", reportLink, "Report"),
    ),
    createElement("div", {}, findings.map(createFinding)),
    !findings.length && createElement("small", {}, "Nothing was checked."),
    notes.map((note) => createElement("small", { dir: "auto" }, note)),
    hasAlternatives &&
      run.candidates.length > 1 &&
      createElement(
        "div",
        { class: "rounds", role: "group", "aria-label": "Rounds" },
        run.candidates.map(createRound),
      ),
  );
}

export function renderHistory(steps, currentIndex, onStep) {
  const createStep = ({ run, name, size, thumbnail }, index) => {
    const detail = run?.task === "generate" ? `generate, seed ${run.seed}` : run?.task;
    return createElement(
      "button",
      {
        class: "step quiet",
        "data-key": `step-${index}`,
        "aria-current": index === currentIndex ? "step" : null,
        onclick: () => onStep(index),
      },
      createElement("img", { src: getThumbnailUrl(thumbnail), alt: "" }),
      createElement(
        "div",
        {},
        createLine(run?.title ?? name),
        createElement("small", {}, detail ?? size.join(" × ")),
      ),
      run && createStatusTag(run.candidates[run.index].status),
    );
  };
  const items = steps.map((step, index) => createElement("li", {}, createStep(step, index)));
  setChildrenKeepingFocus(getElement("steps"), items);
}
