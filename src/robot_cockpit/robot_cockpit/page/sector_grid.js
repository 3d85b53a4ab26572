// Draws the nine joystick sectors in an SVG square centered on the origin, with forward at the top.

import { appendSvgElement, setText } from "./dom.js";

export const GRID_HALF_SIZE = 100; // SVG units; corresponds to full deflection
const STOP_SECTOR = 4;
const ARROW_PATH = "M-7 4 0-4 7 4";

export class SectorGrid {
  #cells = []; // indexed by sector

  constructor(svg) {
    this.svg = svg;
    const size = 2 * GRID_HALF_SIZE;
    svg.setAttribute("viewBox", `${-GRID_HALF_SIZE} ${-GRID_HALF_SIZE} ${size} ${size}`);
    this.layer = appendSvgElement(svg, "g");
  }

  /**
   * Update the cells. `intensities` (0 to 1) and `labels` are indexed by sector. `boundary` and
   * `stop_radius` are fractions of full deflection.
   */
  render({ boundary, stop_radius }, intensities, labels) {
    if (!this.#cells.length) {
      this.#createCells(GRID_HALF_SIZE * boundary, GRID_HALF_SIZE * stop_radius);
    }
    this.#cells.forEach(({ group, label }, sector) => {
      group.style.setProperty("--intensity", (intensities[sector] ?? 0).toFixed(1));
      group.classList.toggle("labeled", Boolean(labels[sector]));
      setText(label, labels[sector] ?? "");
    });
  }

  #createCells(boundary, stopRadius) {
    const halfSize = GRID_HALF_SIZE;
    const outerSize = halfSize - boundary;
    const rectangles = { // by sector: x, y, width, height, and the arrow's angle in degrees
      0: [-halfSize, 0, outerSize, halfSize, -135],
      1: [-boundary, boundary, 2 * boundary, outerSize, 180],
      2: [boundary, 0, outerSize, halfSize, 135],
      3: [-boundary, -boundary, 2 * boundary, boundary, 0],
      5: [-boundary, 0, 2 * boundary, boundary, 180],
      6: [-halfSize, -halfSize, outerSize, halfSize, -45],
      7: [-boundary, -halfSize, 2 * boundary, outerSize, 0],
      8: [boundary, -halfSize, outerSize, halfSize, 45],
    };
    for (const [sector, [x, y, width, height, angle]] of Object.entries(rectangles)) {
      const isSlowSector = height === boundary;
      // Shift the center column's labels outward, or the knob covers them at 0 and half throttle.
      const labelScaleY = x === -boundary ? 1.2 : 1;
      const [labelX, labelY] = [x + width / 2, (y + height / 2) * labelScaleY];
      const group = appendSvgElement(this.layer, "g");
      appendSvgElement(group, "rect", { x, y, width, height });
      const arrowScale = isSlowSector ? 0.6 : 1;
      const transform = `translate(${labelX} ${labelY}) rotate(${angle}) scale(${arrowScale})`;
      appendSvgElement(group, "path", { d: ARROW_PATH, transform });
      const label = appendSvgElement(group, "text", { x: labelX, y: labelY });
      this.#cells[sector] = { group, label };
    }
    const group = appendSvgElement(this.layer, "g", { class: "stop" });
    appendSvgElement(group, "circle", { r: stopRadius });
    const label = appendSvgElement(group, "text", { x: stopRadius + 3, y: 0 });
    this.#cells[STOP_SECTOR] = { group, label };
  }
}
