// The Rank view: uploads images, follows their ranking, and opens batches.

import { getJson, postJson, uploadFile } from "./api.js";
import { initializeGrid, showBatch } from "./culling.js";
import {
  createElement,
  createLine,
  createNotice,
  formatImageCount,
  formatTime,
  getElement,
  setChildren,
  setVisibility,
} from "./dom.js";
import { JobPanel } from "./job_panel.js";
import { formatFragment, isSavedFragment, saveFragment } from "./navigation.js";

const UPLOAD_CONCURRENCY = 3;
const REFRESH_MS = 700;

let jobPanel;
let selection = { files: [] }; // Or `{ directory }`, a path on the server.
let navigationCount = 0; // A response is dropped if the user has opened something else since.

export function initializeRanking() {
  jobPanel = new JobPanel(getElement("rank-job"));
  initializeGrid((error) => jobPanel.showError(error));
  getElement("choose-images").onclick = () => getElement("rank-files").click();
  getElement("rank-files").onchange = ({ target }) => {
    selectFiles([...target.files]);
    target.value = "";
  };
  getElement("rank-form").onsubmit = (event) => {
    event.preventDefault();
    startRanking()
      .catch((error) => jobPanel.showError(error))
      .finally(renderSelection);
  };
  getElement("open-form").onsubmit = (event) => {
    event.preventDefault();
    location.hash = formatFragment("rank", { path: getElement("batch-path").value.trim() });
  };
  renderSelection();
}

export async function openRanking(parameters) {
  const { path, job } = parameters;
  if (job && isSavedFragment("rank", parameters)) return;
  const navigation = ++navigationCount;
  jobPanel.detachJob();
  try {
    if (job) return await followJob(job);
    const batch = path ? await getJson("batch", { path }) : null;
    if (navigation !== navigationCount) return;
    if (batch && !batch.items) selection = { directory: batch.path };
    showScreen(batch?.items ? batch : null);
  } catch (error) {
    showScreen(null);
    jobPanel.showError(error);
  }
}

export function selectFiles(files) {
  navigationCount++;
  selection = { files };
  jobPanel.detachJob();
  showScreen(null);
  getElement("rank-prompt").focus();
}

/** Shows the grid of `batch`, or the start screen if it is null. */
function showScreen(batch) {
  setVisibility({ "rank-start": !batch, "batch-list": !batch, "batch-header": batch, batch });
  saveFragment("rank", { path: batch?.path, job: jobPanel.jobId });
  if (batch) return showBatch(batch);
  renderSelection();
  renderBatchList().catch(() => {}); // The connection notice reports the failure.
}

function renderSelection() {
  const { files, directory } = selection;
  const name =
    directory ?? (files.length ? `${files.length} file${files.length > 1 ? "s" : ""}` : "");
  getElement("selection-summary").textContent = name
    ? `Selected: ${name}. Now choose Rank.`
    : "Nothing is selected yet.";
  getElement("start-ranking").disabled = !name;
}

async function renderBatchList() {
  const createLink = ({ path, name, time }) =>
    createElement(
      "a",
      { class: "card", href: formatFragment("rank", { path }) },
      createLine(name),
      createElement("small", {}, formatTime(time)),
    );
  const batches = await getJson("batches");
  setChildren(
    getElement("batches"),
    batches.map((batch) => createElement("li", {}, createLink(batch))),
  );
}

/** Returns the stored `paths` in the order of `files`, and the `errors` of the other files. */
async function uploadFiles(files) {
  const [paths, errors, queue] = [[], [], [...files.entries()]];
  let [finishedCount, isCancelled] = [0, false];
  jobPanel.showProgress("Uploading", () => (isCancelled = true));
  const uploadQueue = async () => {
    while (queue.length && !isCancelled) {
      const [index, file] = queue.shift();
      paths[index] = await uploadFile(file).catch((error) => void errors.push(error.message));
      jobPanel.setProgress(
        `Uploaded ${++finishedCount} of ${files.length}`,
        finishedCount / files.length,
      );
    }
  };
  await Promise.all(Array.from({ length: UPLOAD_CONCURRENCY }, uploadQueue));
  return { paths: paths.filter(Boolean), errors, isCancelled };
}

async function startRanking() {
  const navigation = ++navigationCount;
  const { files, directory } = selection;
  getElement("start-ranking").disabled = true;
  const { paths, errors, isCancelled } = files
    ? await uploadFiles(files)
    : { paths: [directory], errors: [] };
  if (navigation !== navigationCount) return;
  if (isCancelled) return jobPanel.showNotice();
  if (!paths.length) throw new Error(errors[0]);
  const job = await postJson("rankings", {
    images: paths,
    prompt: getElement("rank-prompt").value,
  });
  const state = await followJob(job.id);
  if (state?.status !== "done") return;
  selection = { files: [] };
  if (errors.length) {
    const title = `${errors.length} of ${files.length} files were skipped`;
    jobPanel.showNotice(createNotice("uncertain", title, ...errors.slice(0, 3)));
  }
}

async function followJob(id) {
  const navigation = navigationCount;
  let state = null;
  let pendingRefresh = null;
  const refreshBatch = async () => {
    // The directory is removed if no image could be ranked, and the job's error then says why.
    const batch = await getJson("batch", { path: state.path }).catch(() => null);
    if (navigation !== navigationCount) return;
    const count = batch?.items?.length ?? 0;
    if (count || state.status !== "running") showScreen(count ? batch : null);
    if (state.status === "running" && !state.is_downloading) {
      jobPanel.setProgress(
        `Ranked ${count} of ${formatImageCount(state.image_count)}`,
        count / state.image_count,
      );
    }
  };
  const pendingState = jobPanel.attachJob(id, (runningState) => {
    state = runningState;
    if (!state.path || pendingRefresh) return;
    pendingRefresh = new Promise((resolve) => setTimeout(resolve, REFRESH_MS))
      .then(refreshBatch)
      .finally(() => (pendingRefresh = null));
  });
  saveFragment("rank", { job: id });
  const lastState = await pendingState;
  if (!lastState) return null;
  state = { ...state, ...lastState };
  await pendingRefresh;
  if (state.path) await refreshBatch();
  else showScreen(null);
  return state;
}
