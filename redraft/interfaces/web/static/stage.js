// The image, its tools and the action bar. It turns pointer input into edit requests.

import { configuration, getJson, getUrl, postJson, watchJob } from "./api.js";
import { BoxLayer, isSameBox, positionElement } from "./box_layer.js";
import { BrushLayer } from "./brush_layer.js";
import { createElement, getElement, setAttributes, setChildren, setVisibility } from "./dom.js";
import { DOWNLOAD_ADVICE } from "./job_panel.js";

const EDGES = ["left", "top", "right", "bottom"];
const TOOL_KEYS = { v: "select", b: "brush", c: "compare" };

const parseBox = (xyxy) => xyxy && Object.fromEntries(EDGES.map((edge, i) => [edge, xyxy[i]]));
const createObject = ({ noun, box }) => ({ label: noun, box, source: box, isDeleted: false });

export class Stage {
  tool = "select";
  isBusy = false;
  /** The displayed `image` path and `size`, and optionally `objects`, `before` and `changed`. */
  view = null;
  #proposal = null;
  #showsChanges = false;
  #detectedObjects = new Map(); // By image path.
  #detection = null; // The running or failed detection of the displayed image.
  #boxes = new BoxLayer(getElement("box-layer"), () => this.#handleSelection());
  #brush = new BrushLayer(() => this.render());

  /** `onEdit` receives the fields of an edit request. */
  constructor({ onEdit, onSelection, onRender }) {
    Object.assign(this, { onEdit, onSelection, onRender });
    for (const button of document.querySelectorAll("[data-tool]")) {
      button.onclick = () => this.setTool(button.dataset.tool);
    }
    const actions = {
      "show-changes": () => (this.#showsChanges = !this.#showsChanges),
      "detect-objects": () => this.#detectObjects(),
      eraser: () => (this.#brush.isEraser = !this.#brush.isEraser),
      remove: () => this.#removeSelection(),
      restore: () => this.#setDeleted(false),
      "apply-moves": () => this.#applyMoves(),
      reset: () => this.#resetSelection(),
    };
    for (const [id, action] of Object.entries(actions)) {
      getElement(id).onclick = () => {
        action();
        this.render();
      };
    }
    getElement("split").oninput = ({ target }) =>
      target.parentNode.style.setProperty("--split", `${target.value}%`);
    this.#createSwatches();
  }

  /** The selected object or brushed region: its `name`, and the request `fields` that target it. */
  get selection() {
    const { selected } = this.#boxes;
    if (this.tool === "brush" && this.#brush.hasMask) {
      return { name: "this", fields: { strokes: this.#brush.strokes } };
    }
    if (this.tool !== "select" || !selected || this.#proposal) return null;
    return { name: `the ${selected.label}`, fields: { target: selected.source } };
  }

  get hasStrokes() {
    return this.tool === "brush" && this.#brush.strokes.length > 0;
  }

  showImage(view) {
    this.view = view;
    this.#proposal = null;
    this.#displayImage(view.image, view.size);
    const objects = this.#detectedObjects.get(view.image) ?? view.objects ?? [];
    this.#boxes.setObjects(objects.map(createObject), view.size, getElement("image").src);
    this.#brush.setImageSize(view.size);
    if (this.tool === "compare" && !view.before) this.tool = "select";
    if (this.#detection?.image !== view.image) this.#cancelDetection();
    // A hosted detector would receive the image, so it runs only on request.
    if (!configuration.hosted_roles.includes("detector")) this.#detectObjects();
    this.render();
  }

  /** Shows the planned boxes of `proposal` on its image, for the user to adjust. */
  async showProposal(proposal) {
    this.#proposal = proposal;
    const { size } = (await getJson("history", { path: proposal.image })).at(-1);
    if (this.#proposal !== proposal) return;
    const objects = Object.entries(proposal.boxes).map(([id, xyxy]) => {
      const source = parseBox(proposal.current_boxes[id]) ?? null;
      const planned = parseBox(xyxy);
      const state = { isDeleted: !planned, isPlanned: proposal.edited_ids.includes(Number(id)) };
      return { id, label: proposal.labels[id], box: planned ?? source, source, planned, ...state };
    });
    this.tool = "select";
    this.#displayImage(proposal.image, size);
    this.#boxes.setObjects(objects, size, getElement("image").src);
    this.render();
  }

  /** Returns the boxes that differ from the proposal's, by id. Null deletes an object. */
  getBoxChanges() {
    const isChanged = ({ box, planned, isDeleted }) =>
      isDeleted ? planned : !planned || !isSameBox(box, planned);
    const objects = this.#proposal ? this.#boxes.objects.filter((o) => o.id && isChanged(o)) : [];
    return Object.fromEntries(
      objects.map(({ id, box, isDeleted }) => [id, isDeleted ? null : box]),
    );
  }

  endProposal() {
    if (this.#proposal && this.view) this.showImage(this.view);
    this.#proposal = null;
  }

  highlightFinding(finding) {
    const createBox = (box) => {
      const element = createElement("div", { class: `box highlight ${finding.status}` });
      return positionElement(element, box, this.view.size);
    };
    setChildren(getElement("highlight-layer"), !this.#proposal && finding?.boxes.map(createBox));
  }

  setTool(tool) {
    if (this.#proposal || (tool === "compare" && !this.view?.before)) return;
    this.tool = tool;
    this.render();
  }

  /** Removes the last brush stroke, and returns whether there was one. */
  undoStroke() {
    const { hasStrokes } = this;
    if (hasStrokes) this.#brush.undoStroke();
    return hasStrokes;
  }

  /** Returns whether `event` is a shortcut of the stage. */
  handleKey({ key, target }) {
    if (key === "Enter" && target.matches(".box") && !this.#boxes.movedObjects.length) {
      // Tab would pass through the other boxes, and select each.
      getElement("action-bar").querySelector("button:not([hidden])")?.focus();
      return true;
    }
    const buttonIds = {
      m: ["show-changes"],
      Delete: ["remove", "restore"],
      Backspace: ["remove", "restore"],
      Enter: target.matches(".box") ? ["apply-moves"] : [],
    }[key];
    if (TOOL_KEYS[key]) this.setTool(TOOL_KEYS[key]);
    else if (key === "Escape" && !this.isBusy) this.#resetSelection();
    else if (buttonIds?.length)
      buttonIds
        .map(getElement)
        .find(({ hidden }) => !hidden)
        ?.click();
    else return false;
    return true;
  }

  render() {
    const { tool, view, selection } = this;
    const [proposal, { selected, hovered }] = [this.#proposal, this.#boxes];
    const isIdle = !this.isBusy && !proposal;
    const hasMoves = isIdle && tool === "select" && this.#boxes.movedObjects.length > 0;
    const isBrushing = isIdle && tool === "brush";
    const canEdit = isIdle && selection && !hasMoves;
    const showsChanges = Boolean(this.#showsChanges && view?.changed && !proposal);
    const isUndetected =
      view && !this.#detectedObjects.has(view.image) && !this.#detection?.isRunning;
    setVisibility({
      "box-layer": tool === "select",
      "brush-layer": tool === "brush",
      "compare-layer": tool === "compare",
      "change-layer": showsChanges,
      "detect-objects": isIdle && tool === "select" && !selected && isUndetected,
      "brush-size-label": isBrushing,
      eraser: isBrushing && selection,
      remove: canEdit || (proposal && selected && !selected.isDeleted),
      restore: proposal && selected?.isDeleted,
      swatches: canEdit,
      "apply-moves": hasMoves,
      reset: hasMoves || (isBrushing && selection),
    });
    for (const button of document.querySelectorAll("[data-tool]")) {
      button.ariaPressed = button.dataset.tool === tool;
      button.disabled = Boolean(proposal) || (button.dataset.tool === "compare" && !view?.before);
    }
    Object.assign(getElement("show-changes"), {
      ariaPressed: showsChanges,
      disabled: !view?.changed,
    });
    getElement("eraser").ariaPressed = this.#brush.isEraser;
    getElement("frame").classList.toggle("is-busy", this.isBusy && !proposal);
    if (tool === "compare")
      getElement("before-image").src = getUrl("preview", { path: view.before });
    if (showsChanges) {
      const href = getUrl("preview", { path: view.changed });
      setAttributes(getElement("change-mask").firstChild, { href });
    }
    const label = tool === "select" && (selected ?? hovered)?.label;
    getElement("hint").textContent = label || this.#getHint();
    getElement("hint").classList.toggle("is-label", Boolean(label));
    getElement("follow-up").placeholder = selection
      ? `Type an edit for ${tool === "brush" ? "the brushed region" : selection.name}`
      : 'Edit, ask, "try again" or "undo"';
    this.onRender();
  }

  #getHint() {
    if (this.#proposal)
      return "The plan: drag or resize a box, or select one to keep or remove it.";
    if (this.isBusy) return "";
    if (this.tool === "compare") return "Before on the left, after on the right. Drag to compare.";
    if (this.tool === "brush") return this.#brush.hasMask ? "" : "Paint over the whole object.";
    if (this.#detection?.isDownloading) return `${this.#detection.message}. ${DOWNLOAD_ADVICE}`;
    if (this.#boxes.objects.length)
      return "Click an object to remove or recolor it. Drag to move it.";
    return this.#detection?.message ?? "No objects yet. Use the brush, or type an edit.";
  }

  #displayImage(path, [width, height]) {
    getElement("viewport").style.setProperty("--aspect", width / height);
    getElement("image").src = getUrl("preview", { path });
    this.highlightFinding(null);
  }

  #handleSelection() {
    if (this.#boxes.selected && this.#boxes.selected !== this.lastSelected) this.onSelection();
    this.lastSelected = this.#boxes.selected;
    this.render();
  }

  #createSwatches() {
    const recolor = (color) => this.#editSelection((name) => `make ${name} ${color}`);
    const swatches = Object.entries(configuration.colors).map(([color, rgb]) => {
      const title = `Recolor ${color}`;
      const swatch = createElement("button", { title, "aria-label": title });
      swatch.onclick = () => recolor(color);
      swatch.style.background = `rgb(${rgb})`;
      return swatch;
    });
    const title = "Recolor with a custom color";
    const picker = createElement("input", { type: "color", title, "aria-label": title });
    picker.onchange = () => recolor(picker.value);
    setChildren(getElement("swatches"), swatches, picker);
  }

  #editSelection(formatInstruction) {
    const { name, fields } = this.selection;
    this.onEdit({ prompt: formatInstruction(name), ...fields });
  }

  #removeSelection() {
    if (this.#proposal) this.#setDeleted(true);
    else this.#editSelection((name) => `remove ${name}`);
  }

  #setDeleted(isDeleted) {
    this.#boxes.selected.isDeleted = isDeleted;
    this.#boxes.renderBoxes();
  }

  #applyMoves() {
    const describeMove = ({ label, source, box }, id) => ({
      id,
      noun: label,
      source_box: source,
      box,
    });
    this.onEdit({ layout: this.#boxes.movedObjects.map(describeMove) });
  }

  #resetSelection() {
    this.#brush.clearStrokes();
    this.#boxes.resetBoxes();
  }

  #cancelDetection() {
    const { isRunning, job } = this.#detection ?? {};
    if (isRunning) job.then(({ id }) => postJson(`jobs/${id}/cancel`)).catch(() => {});
    this.#detection = null;
  }

  async #detectObjects() {
    const { image, objects: knownObjects = [] } = this.view;
    if (this.#detectedObjects.has(image) || this.#detection?.isRunning) return;
    const job = postJson("detections", { path: image });
    const detection = { image, job, isRunning: true, message: "Detecting objects" };
    const updateDetection = ({ messages, is_downloading }) => {
      detection.message = messages.at(-1) ?? detection.message;
      detection.isDownloading = is_downloading;
      this.render();
    };
    this.#detection = detection;
    const { result, error } = await job
      .then(({ id }) => watchJob(id, updateDetection))
      .catch(({ message }) => ({ error: message }));
    if (result) this.#detectedObjects.set(image, result);
    if (this.#detection !== detection) return;
    const message = error || "No objects were detected. Use the brush, or type an edit.";
    this.#detection = { image, message };
    // The result starts with the known objects, which are displayed already.
    if (result && !this.#proposal) {
      this.#boxes.addObjects(result.slice(knownObjects.length).map(createObject));
    }
    this.render();
  }
}
