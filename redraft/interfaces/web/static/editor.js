// The Edit view: starts runs, and moves through the history of an image.

import { configuration, getJson, getUrl, postJson, uploadFile } from "./api.js";
import { createElement, createNotice, getElement, isTyping, setAttributes } from "./dom.js";
import { JobPanel } from "./job_panel.js";
import { formatFragment, isSavedFragment, isViewVisible, saveFragment } from "./navigation.js";
import { Stage } from "./stage.js";
import { renderHistory, renderVerdict } from "./verdict.js";

const OPTION_NAMES = ["seed", "size", "rounds", "candidate_count"];
const DECLINE_ADVICE =
  "The image is unchanged. Select the object or brush over it, or reword the edit. " +
  "For a harder edit, restart redraft with another editor.";

let stage, jobPanel;
let steps = [];
let stepIndex = 0;
let isBusy = false;
let hasProposal = false;
let pendingRequest = null; // The last request, until the step changes. "Try again" repeats it.
let filledPrompt = ""; // The last text that the page, not the user, put in the prompt field.
let navigationCount = 0; // A response is dropped if the user has opened something else since.

const getOptionField = (name) => getElement("prompt-form").elements[name];
const createSeed = () => crypto.getRandomValues(new Uint32Array(1))[0];

export function initializeEditor() {
  stage = new Stage({
    onEdit: (fields) => startRun({ task: "edit", ...fields }),
    onSelection: () => selectFinding(null),
    onRender: renderControls,
  });
  jobPanel = new JobPanel(getElement("edit-job"), () => stage.getBoxChanges());
  initializeOptions();
  getElement("prompt-form").onsubmit = (event) => {
    event.preventDefault();
    startRun({ task: event.submitter.value, prompt: getElement("prompt").value });
  };
  getElement("prompt").onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    getElement("prompt-form").querySelector(".primary").click();
  };
  getElement("follow-up-form").onsubmit = (event) => {
    event.preventDefault();
    sendFollowUp(getElement("follow-up").value).catch((error) => jobPanel.showError(error));
  };
  getElement("open-image").onclick = () => getElement("image-file").click();
  getElement("image-file").onchange = ({ target }) => {
    if (target.files.length) openFile(target.files[0]);
    target.value = "";
  };
  getElement("undo").onclick = () => stage.undoStroke() || selectStep(stepIndex - 1);
  getElement("redo").onclick = () => selectStep(stepIndex + 1);
  addEventListener("keydown", handleKey);
  renderControls();
}

function initializeOptions() {
  for (const name of OPTION_NAMES) getOptionField(name).value = configuration[name] ?? "";
  for (const name of ["rounds", "candidate_count"]) getOptionField(name).max = configuration[name];
  getOptionField("candidate_count").parentNode.hidden = configuration.candidate_count === 1;
  getOptionField("approve").checked = getOptionField("approve").disabled = configuration.approve;
}

function readOptions() {
  const entries = OPTION_NAMES.map((name) => [name, getOptionField(name).value.trim() || null]);
  const options = Object.fromEntries(entries);
  return {
    ...options,
    seed: options.seed ?? createSeed(),
    approve: getOptionField("approve").checked,
  };
}

export async function openEditor(parameters) {
  if ((parameters.image || parameters.job) && isSavedFragment("edit", parameters)) return;
  const navigation = resetEditor();
  try {
    if (parameters.image) await loadHistory(parameters.image, parameters.step);
    if (navigation !== navigationCount) return;
    if (parameters.job) await followJob(parameters.job);
  } catch (error) {
    jobPanel.showError(error);
  }
  if (navigation === navigationCount) saveState();
  if (!steps.length) getElement("prompt").focus();
}

export async function openFile(file) {
  const navigation = ++navigationCount;
  document.activeElement.blur(); // Shortcuts do not apply in a text field.
  jobPanel.detachJob();
  jobPanel.showProgress(`Opening ${file.name}`);
  setBusy(true);
  try {
    const path = await uploadFile(file);
    if (navigation === navigationCount) await loadHistory(path);
    if (navigation === navigationCount) jobPanel.showNotice();
  } catch (error) {
    jobPanel.showError(error);
  }
  if (navigation === navigationCount) setBusy(false);
}

function resetEditor() {
  jobPanel.detachJob();
  steps = [];
  stage.view = null;
  fillPrompt("");
  setBusy(false);
  return ++navigationCount;
}

async function loadHistory(path, index) {
  const navigation = navigationCount;
  const loadedSteps = await getJson("history", { path });
  if (navigation !== navigationCount) return;
  steps = loadedSteps;
  // An image's own prompt replaces typed text. Otherwise typed text stays.
  if (steps.length === 1 && steps[0].prompt) getElement("prompt").value = "";
  showStep(index in steps ? Number(index) : steps.length - 1);
}

function saveState() {
  const step = stepIndex < steps.length - 1 ? stepIndex : null;
  saveFragment("edit", { image: steps.at(-1)?.image, step, job: jobPanel.jobId });
}

function fillPrompt(prompt) {
  const field = getElement("prompt");
  if (!field.value || field.value === filledPrompt) field.value = filledPrompt = prompt;
}

function selectStep(index) {
  if (isBusy || !(index in steps)) return;
  jobPanel.showNotice();
  showStep(index);
}

function showStep(index) {
  stepIndex = index;
  pendingRequest = null;
  const { image, size, run } = steps[index];
  const { objects, changed } = run?.candidates[run.index] ?? {};
  const before = run?.index ? run.candidates[0].image : null;
  stage.showImage({ image, size, objects, changed, before });
  fillPrompt(steps.slice(0, index + 1).findLast(({ prompt }) => prompt)?.prompt ?? "");
  setAttributes(getElement("download"), {
    href: getUrl("image", { path: image }),
    download: getFileName(),
  });
  selectFinding(null);
  renderHistory(steps, index, selectStep);
  renderControls();
  saveState();
}

function getFileName() {
  const { image, name, run } = steps[stepIndex];
  if (!run) return name;
  const [first] = steps;
  const stem = first.run ? first.run.title.slice(0, 60) : first.name.replace(/\.\w+$/, "");
  return `${stem}-redraft${stepIndex > 1 ? `-${stepIndex}` : ""}${image.match(/\.\w+$/) ?? ""}`;
}

function selectFinding(finding) {
  if (!steps.length) return;
  renderVerdict(steps[stepIndex], finding, selectFinding, selectCandidate);
  stage.highlightFinding(finding);
}

function selectCandidate(index) {
  if (isBusy) return;
  const step = steps[stepIndex];
  step.run.index = index;
  step.image = step.thumbnail = step.run.candidates[index].image;
  showStep(stepIndex);
}

function setBusy(value) {
  isBusy = stage.isBusy = value;
  if (!value) setProposal(null);
  stage.render();
  if (!value) saveState();
}

function setProposal(proposal) {
  hasProposal = proposal?.kind === "edit";
  if (hasProposal) stage.showProposal(proposal).catch((error) => jobPanel.showError(error));
  else stage.endProposal();
  renderControls();
}

function renderControls() {
  const isEmpty = !steps.length && !hasProposal;
  getElement("edit-view").classList.toggle("is-empty", isEmpty);
  const isGenerated = isEmpty || steps[stepIndex]?.run?.task === "generate";
  getElement("generate").classList.toggle("primary", isGenerated);
  getElement("fix").classList.toggle("primary", !isGenerated);
  for (const id of ["generate", "check", "fix", "send"]) getElement(id).disabled = isBusy;
  for (const id of ["verdict", "history", "download"]) getElement(id).hidden = !steps.length;
  getElement("undo").disabled = isBusy || (stepIndex === 0 && !stage.hasStrokes);
  getElement("redo").disabled = isBusy || stepIndex >= steps.length - 1;
}

/** Returns whether the run produced a new step. */
async function startRun(request) {
  if (isBusy) return false;
  const image = request.task === "generate" ? null : steps[stepIndex].image;
  const navigation = navigationCount;
  pendingRequest = request;
  setBusy(true);
  try {
    const job = await postJson("runs", { image, settings: readOptions(), ...request });
    return navigation === navigationCount && (await followJob(job.id));
  } catch (error) {
    jobPanel.showError(error);
    setBusy(false);
    return false;
  }
}

async function followJob(id) {
  let proposalKey = null;
  setBusy(true);
  const pendingState = jobPanel.attachJob(id, ({ proposal, proposal_number }) => {
    const key = proposal && proposal_number;
    if (key !== proposalKey) setProposal(proposal);
    proposalKey = key;
  });
  saveState();
  const state = await pendingState;
  if (!state) return false;
  const { result } = state;
  const hasNewStep = Boolean(result) && !(result.is_declined && steps.length);
  try {
    if (hasNewStep) await loadHistory(result.image);
  } finally {
    setBusy(false);
  }
  if (result?.stop_reason === "stopped") {
    const outcome = result.is_declined
      ? "The image is unchanged."
      : "This is the best image so far.";
    jobPanel.showNotice(createNotice("", "Cancelled", outcome));
  } else if (result?.is_declined) {
    const link = createElement(
      "a",
      { href: formatFragment("edit", { image: result.image }) },
      "See the details",
    );
    jobPanel.showNotice(
      createNotice("uncertain", "The edit was declined", ...result.reasons, DECLINE_ADVICE, link),
    );
  }
  return hasNewStep;
}

async function sendFollowUp(text) {
  const body = { text, image: steps[stepIndex].image, approve: readOptions().approve };
  setBusy(true);
  const { id } = await postJson("follow-ups", body).catch((error) => {
    setBusy(false);
    throw error;
  });
  const state = await jobPanel.attachJob(id, () => {});
  if (!state) return;
  setBusy(false);
  const isHandled = state.result && (await applyIntent(state.result, text));
  if (isHandled && getElement("follow-up").value === text) getElement("follow-up").value = "";
}

/** Acts on the server's classification of `message`, and returns whether that succeeded. */
async function applyIntent({ kind, text, reply }, message) {
  const { request } = steps[stepIndex];
  switch (kind) {
    case "instruction":
      return startRun({ task: "edit", prompt: text, ...stage.selection?.fields });
    case "prompt":
      return startRun({ task: "generate", prompt: text });
    case "fix":
      return startRun({ task: "fix", prompt: text || getElement("prompt").value });
    case "retry":
      if (pendingRequest ?? request) return retryRequest(pendingRequest ?? request);
      reply = "There is nothing to try again. Type an edit first.";
      break;
    case "undo":
      if (stepIndex > 0) {
        selectStep(stepIndex - 1);
        return true;
      }
      reply = "There is nothing to undo: this is the first image.";
  }
  jobPanel.showNotice(createNotice("", message, reply));
  return kind === "question";
}

function retryRequest(request) {
  return startRun({ ...request, settings: { ...readOptions(), seed: createSeed() } });
}

function handleKey(event) {
  if (!isViewVisible("edit") || document.querySelector("dialog[open]") || event.altKey) return;
  if (isTyping(event)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (!steps.length && !hasProposal) return;
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z" && key !== "y") return;
    getElement(key === "y" || event.shiftKey ? "redo" : "undo").click();
  } else if (key === "/") getElement("follow-up").focus();
  else if (!stage.handleKey(event)) return;
  if (event.key === "Escape") selectFinding(null);
  event.preventDefault();
}
