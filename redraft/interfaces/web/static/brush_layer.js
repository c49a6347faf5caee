// The brush. Strokes stay vectors in image pixels, so their cost is independent of the image size.

import { clamp } from "./box_layer.js";
import {
  ARROW_DIRECTIONS,
  createSvgElement,
  getElement,
  setAttributes,
  setChildren,
} from "./dom.js";

const SIZE_UNIT = 0.004; // The radius per unit of the size slider, of the image's longer side.

export class BrushLayer {
  strokes = [];
  isEraser = false;
  #element = getElement("brush-layer");
  #mask = getElement("brush-mask");
  #sizeInput = getElement("brush-size");

  constructor(onChange) {
    this.onChange = onChange;
    this.#sizeInput.oninput = () => this.#moveCursor(this.cursor);
    this.#element.onkeydown = (event) => this.#handleKey(event);
    this.#element.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.#element.setPointerCapture(event.pointerId);
      this.#moveCursor(this.#getPoint(event));
      this.#startStroke();
    };
    this.#element.onpointermove = (event) => {
      this.#moveCursor(this.#getPoint(event));
      if (this.#element.hasPointerCapture(event.pointerId)) this.#extendStroke();
    };
  }

  get hasMask() {
    return this.strokes.some((stroke) => !stroke.is_eraser);
  }

  get #radius() {
    return this.#sizeInput.valueAsNumber * SIZE_UNIT * Math.max(...this.size);
  }

  setImageSize(size) {
    this.size = size;
    setAttributes(this.#element, { viewBox: `0 0 ${size.join(" ")}` });
    this.#moveCursor(size.map((side) => side / 2));
    this.clearStrokes();
  }

  clearStrokes() {
    this.strokes = [];
    this.isEraser = false;
    setChildren(this.#mask);
  }

  undoStroke() {
    this.strokes.pop();
    this.#mask.lastChild.remove();
    this.onChange();
  }

  #getPoint(event) {
    const bounds = this.#element.getBoundingClientRect();
    const scale = this.size[0] / bounds.width;
    return [(event.clientX - bounds.left) * scale, (event.clientY - bounds.top) * scale];
  }

  #moveCursor(point) {
    this.cursor = point.map(Math.round);
    const [cx, cy] = this.cursor;
    setAttributes(getElement("brush-cursor"), { cx, cy, r: this.#radius });
  }

  #startStroke() {
    // A polyline needs two points to draw a dot.
    this.strokes.push({ points: [this.cursor], radius: this.#radius, is_eraser: this.isEraser });
    const attributes = {
      stroke: this.isEraser ? "#000" : "#fff",
      "stroke-width": 2 * this.#radius,
    };
    this.#mask.append(createSvgElement("polyline", attributes));
    this.#extendStroke();
    this.onChange();
  }

  #extendStroke() {
    const points = this.strokes.at(-1)?.points;
    points?.push(this.cursor);
    this.#mask.lastChild?.setAttribute("points", points.join(" "));
  }

  #handleKey(event) {
    const direction = ARROW_DIRECTIONS[event.key];
    if (direction) {
      const move = (value, axis) =>
        clamp(value + direction[axis] * this.#radius, 0, this.size[axis]);
      this.#moveCursor(this.cursor.map(move));
    } else if (event.key === " ") this.#startStroke();
    else return;
    event.preventDefault();
  }
}
