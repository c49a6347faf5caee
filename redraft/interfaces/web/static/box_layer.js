// The selectable, draggable and resizable boxes over the image. Coordinates are image pixels.

import { ARROW_DIRECTIONS, createElement, createSvgElement, setChildren } from "./dom.js";

const DRAG_THRESHOLD_PX = 4;
const KEY_STEP = 0.02; // Of the image's side.
const KEY_SCALES = { "+": 1.1, "=": 1.1, "-": 1 / 1.1 };
const MIN_SIDE = 0.01; // Of the image's longer side.
const CORNERS = [
  ["left", "top"],
  ["right", "top"],
  ["left", "bottom"],
  ["right", "bottom"],
];
const OPPOSITE_EDGES = { left: "right", right: "left", top: "bottom", bottom: "top" };

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const getWidth = (box) => box.right - box.left;
const getHeight = (box) => box.bottom - box.top;
const getArea = (box) => getWidth(box) * getHeight(box);

export function isSameBox(a, b) {
  return Object.keys(OPPOSITE_EDGES).every((edge) => a[edge] === b[edge]);
}

export function positionElement(element, box, [width, height]) {
  Object.assign(element.style, {
    left: `${(100 * box.left) / width}%`,
    top: `${(100 * box.top) / height}%`,
    width: `${(100 * getWidth(box)) / width}%`,
    height: `${(100 * getHeight(box)) / height}%`,
  });
  return element;
}

function translateBox(box, dx, dy, [width, height]) {
  const left = clamp(box.left + dx, 0, Math.max(width - getWidth(box), 0));
  const top = clamp(box.top + dy, 0, Math.max(height - getHeight(box), 0));
  return { left, top, right: left + getWidth(box), bottom: top + getHeight(box) };
}

/** Scales `box` about `anchor`, by at most the factors that keep it inside the image. */
function scaleBox(box, anchor, factors, size, keepsAspect) {
  const spans = [
    [box.left, box.right],
    [box.top, box.bottom],
  ];
  const limits = spans.map(([low, high], axis) => {
    const [before, after] = [anchor[axis] - low, high - anchor[axis]];
    const maximum = Math.min(
      before > 0 ? anchor[axis] / before : Infinity,
      after > 0 ? (size[axis] - anchor[axis]) / after : Infinity,
    );
    return [Math.min(1, (MIN_SIDE * Math.max(...size)) / (high - low)), Math.max(1, maximum)];
  });
  const uniformFactor = clamp(
    (factors[0] + factors[1]) / 2,
    Math.max(limits[0][0], limits[1][0]),
    Math.min(limits[0][1], limits[1][1]),
  );
  const [[left, right], [top, bottom]] = spans.map((span, axis) => {
    const factor = keepsAspect ? uniformFactor : clamp(factors[axis], ...limits[axis]);
    return span.map((edge) => anchor[axis] + (edge - anchor[axis]) * factor);
  });
  return { left, top, right, bottom };
}

/**
 * An object has `label`, `box`, `source` (its box in the image, or null if it is to be added),
 * `isDeleted`, and `isPlanned` if a proposal edits it. The layer changes `box` in place.
 */
export class BoxLayer {
  objects = [];
  selected = null;
  hovered = null;
  #views = new Map();

  constructor(element, onChange) {
    this.element = element;
    this.onChange = onChange;
    element.onpointerdown = ({ target }) => {
      if (target === element) this.selectObject(null);
    };
  }

  get movedObjects() {
    return this.objects.filter(({ box, source }) => source && !isSameBox(box, source));
  }

  setObjects(objects, size, imageUrl) {
    Object.assign(this, { objects: [], selected: null, hovered: null, size, imageUrl });
    this.#views.clear();
    setChildren(this.element);
    this.addObjects(objects);
  }

  /** Adds boxes without replacing the others, one of which may be in a drag. */
  addObjects(objects) {
    this.objects.push(...objects);
    for (const object of objects.toSorted((a, b) => a.box.left - b.box.left)) {
      const view = this.#createView(object);
      this.#views.set(object, view);
      this.element.append(view.origin, view.button);
    }
    this.renderBoxes();
  }

  selectObject(object) {
    this.selected = object;
    this.renderBoxes();
    this.onChange();
  }

  resetBoxes() {
    for (const object of this.movedObjects) object.box = object.source;
    this.selectObject(null);
  }

  renderBoxes() {
    // Smaller boxes are on top, so that each one can be clicked.
    const objects = this.objects.toSorted((a, b) => getArea(b.box) - getArea(a.box));
    const movedObjects = new Set(this.movedObjects);
    for (const [index, object] of objects.entries()) {
      const { button, origin, cutout } = this.#views.get(object);
      positionElement(button, object.box, this.size).style.zIndex = index + 1;
      button.ariaPressed = object === this.selected;
      button.classList.toggle("is-deleted", object.isDeleted);
      origin.hidden = !movedObjects.has(object) || object.isDeleted;
      cutout.toggleAttribute("hidden", origin.hidden);
    }
  }

  #createView(object) {
    const source = object.source ?? object.box;
    const viewBox = [source.left, source.top, getWidth(source), getHeight(source)].join(" ");
    const [width, height] = this.size;
    const image = createSvgElement("image", { href: this.imageUrl, width, height });
    const attributes = { class: "cutout", viewBox, preserveAspectRatio: "none" };
    const cutout = createSvgElement("svg", attributes, image);
    const setHovered = (hovered) => {
      this.hovered = hovered;
      this.onChange();
    };
    const button = createElement(
      "button",
      {
        class: object.isPlanned ? "box is-planned" : "box",
        "aria-label": object.label,
        onfocus: () => this.selectObject(object),
        onpointerdown: (event) => this.#startDrag(event, object),
        onpointerenter: () => setHovered(object),
        onpointerleave: () => setHovered(null),
        onkeydown: (event) => this.#handleKey(event, object),
      },
      cutout,
      CORNERS.map(([x, y]) => createElement("span", { class: "corner", "data-x": x, "data-y": y })),
    );
    const origin = positionElement(
      createElement("div", { class: "box origin" }),
      source,
      this.size,
    );
    return { button, origin, cutout };
  }

  #setBox(object, box) {
    if (!object.isDeleted) object.box = box;
    this.selectObject(object);
  }

  #startDrag(start, object) {
    if (start.button !== 0) return;
    const { box } = object;
    const { x: xEdge, y: yEdge } = start.target.dataset;
    const button = start.currentTarget;
    const scale = this.size[0] / this.element.getBoundingClientRect().width;
    let isDragging = false;
    this.selectObject(object);
    button.setPointerCapture(start.pointerId);
    button.onlostpointercapture = () => (button.onpointermove = null);
    button.onpointermove = (event) => {
      const offsets = [event.clientX - start.clientX, event.clientY - start.clientY];
      isDragging ||= Math.hypot(...offsets) > DRAG_THRESHOLD_PX;
      if (!isDragging) return;
      const [dx, dy] = offsets.map((offset) => offset * scale);
      if (!xEdge) return this.#setBox(object, translateBox(box, dx, dy, this.size));
      const anchor = [box[OPPOSITE_EDGES[xEdge]], box[OPPOSITE_EDGES[yEdge]]];
      const factors = [1 + dx / (box[xEdge] - anchor[0]), 1 + dy / (box[yEdge] - anchor[1])];
      this.#setBox(object, scaleBox(box, anchor, factors, this.size, !event.shiftKey));
    };
  }

  #handleKey(event, object) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { box } = object;
    const [direction, factor] = [ARROW_DIRECTIONS[event.key], KEY_SCALES[event.key]];
    if (direction) {
      const [dx, dy] = direction.map((sign, axis) => sign * KEY_STEP * this.size[axis]);
      this.#setBox(object, translateBox(box, dx, dy, this.size));
    } else if (factor) {
      const center = [(box.left + box.right) / 2, (box.top + box.bottom) / 2];
      this.#setBox(object, scaleBox(box, center, [factor, factor], this.size, true));
    } else return;
    event.preventDefault();
  }
}
