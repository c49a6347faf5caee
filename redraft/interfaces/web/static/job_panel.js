// Displays one job's progress and proposals, and the notice that follows it.

import { postJson, watchJob } from "./api.js";
import { createElement, createLine, createNotice, setAttributes, setChildren } from "./dom.js";

const EARLIER_MESSAGE_COUNT = 3;
export const DOWNLOAD_ADVICE =
  "Each model is downloaded once, which can take several minutes. Keep redraft running: " +
  "this continues by itself, and the terminal shows the download's progress.";

export class JobPanel {
  jobId = null;
  #cancel = null;
  #proposalNumber = 0;
  #message = createElement("span", { role: "status", dir: "auto" });
  #cancelButton = createElement("button", { onclick: () => this.#requestCancel() });
  #progressBar = createElement("progress", { "aria-label": "Progress" });
  #log = createElement("ol");
  #progress = createElement(
    "div",
    { class: "card job-progress" },
    createElement("div", { class: "section-heading" }, this.#message, this.#cancelButton),
    this.#progressBar,
    this.#log,
  );
  #downloadNotice = createNotice("", "First run: downloading a model", DOWNLOAD_ADVICE);

  /** `getBoxChanges` returns the boxes that the user adjusted in a proposed edit. */
  constructor(container, getBoxChanges = () => ({})) {
    this.container = container;
    this.getBoxChanges = getBoxChanges;
    container.classList.add("job");
  }

  showNotice(...notices) {
    setChildren(this.container, notices);
    this.container.firstChild?.scrollIntoView({ block: "nearest" });
  }

  showError(error) {
    this.showNotice(createNotice("error", "That did not work", error.message));
  }

  /** Shows `message` with a progress bar. Without `cancel`, there is no Cancel button. */
  showProgress(message, cancel = null) {
    this.#cancel = cancel;
    this.#cancelButton.hidden = !cancel;
    this.#cancelButton.disabled = false;
    this.#cancelButton.textContent = "Cancel";
    this.#downloadNotice.hidden = true;
    this.setProgress(message);
    setChildren(this.#log);
    this.showNotice(this.#progress, this.#downloadNotice);
  }

  /** A null `fraction` makes the bar indeterminate. */
  setProgress(message, fraction = null) {
    this.#message.textContent = message;
    setAttributes(this.#progressBar, { value: fraction });
  }

  /** Stops displaying the job, which continues on the server. */
  detachJob() {
    this.jobId = null;
    this.showNotice();
  }

  /** Displays the job until it ends, and returns its last state, or null if it was detached. */
  async attachJob(id, onState) {
    const token = (this.attachment = Symbol());
    const isAttached = () => this.jobId === id && this.attachment === token;
    const cancel = () => postJson(`jobs/${id}/cancel`);
    this.jobId = id;
    this.#proposalNumber = 0;
    this.showProgress("Starting", cancel);
    const lastState = await watchJob(id, (state) => {
      if (!isAttached()) return;
      this.#renderState(state, cancel);
      onState(state);
    });
    if (!isAttached()) return null;
    this.detachJob();
    if (lastState.status === "failed") this.showError(new Error(lastState.error));
    if (lastState.status === "cancelled") this.showNotice(createNotice("", "Cancelled"));
    return lastState;
  }

  #renderState(state, cancel) {
    if (state.proposal) {
      if (state.proposal_number !== this.#proposalNumber) this.#showProposal(state);
      this.#proposalNumber = state.proposal_number;
      return;
    }
    if (!this.#progress.isConnected) this.showProgress("Continuing", cancel);
    this.#downloadNotice.hidden = !state.is_downloading;
    if (state.kind === "ranking" && !state.is_downloading) return;
    const earlierMessages = state.messages.slice(-1 - EARLIER_MESSAGE_COUNT, -1).reverse();
    this.setProgress(state.messages.at(-1) ?? "Starting");
    setChildren(this.#log, state.kind === "run" && earlierMessages.map((m) => createLine(m, "li")));
  }

  async #requestCancel() {
    this.#cancelButton.disabled = true;
    this.#cancelButton.textContent = "Cancelling";
    await Promise.try(this.#cancel).catch(() => (this.#cancelButton.disabled = false));
  }

  #showProposal({ id, proposal, proposal_number }) {
    const prompt =
      proposal.kind === "draw" &&
      createElement("textarea", { "aria-label": "Proposed prompt", dir: "auto" }, proposal.prompt);
    const problem = createElement("p", { role: "alert" }, proposal.problem);
    const sendDecision = (decision) =>
      postJson(`jobs/${id}/answer`, { proposal_number, decision }).catch((error) => {
        problem.textContent = error.message;
      });
    const accept = () =>
      sendDecision(prompt ? { prompt: prompt.value } : { boxes: this.getBoxChanges() });
    const acceptButton = createElement("button", { class: "primary", onclick: accept }, "Accept");
    const stopButton = createElement("button", { onclick: () => sendDecision("stop") }, "Stop");
    const buttons = createElement("div", { class: "button-row" }, acceptButton, stopButton);
    const notice = createNotice(
      "",
      "Approve this step?",
      proposal.summary,
      prompt,
      problem,
      buttons,
    );
    this.showNotice(notice);
    // The notice takes the focus, not Accept, so that a stray Enter approves nothing.
    notice.tabIndex = -1;
    notice.focus({ preventScroll: true });
  }
}
