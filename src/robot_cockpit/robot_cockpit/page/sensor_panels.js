// Read-only panels: colour sensors, sonar ranges, the policy's confidences, and diagnostics.

import { capitalize, formatPercent, getElement, renderList, setText, setVisible } from "./dom.js";
import { SectorGrid } from "./sector_grid.js";

const RANGE_FULL_SCALE = 2; // m at which a range bar is full
const RANGE_WARNING_DISTANCE = 0.35; // m
const RANGE_STATE_LABELS = { no_reading: "no reading", no_echo: "no echo", too_near: "too near" };
const MIN_LABELED_CONFIDENCE = 0.05;

const confidenceGrid = new SectorGrid(getElement("confidences"));

export function renderSensorPanels(telemetry) {
  const { colors, confidences, diagnostics, ranges, sector_geometry, statuses } = telemetry;
  setVisible(getElement("color-card"), statuses.classifier);
  renderList(getElement("swatches"), "swatch-template", colors, renderSwatch);

  setVisible(getElement("sonar-card"), Object.keys(ranges).length);
  renderList(getElement("sonars"), "sonar-template", Object.entries(ranges), renderRange);

  setVisible(confidenceGrid.svg, confidences.length);
  const labels = confidences.map((confidence) =>
    confidence >= MIN_LABELED_CONFIDENCE ? formatPercent(confidence) : "");
  confidenceGrid.render(sector_geometry, confidences, labels);

  const diagnosticEntries = Object.entries(diagnostics);
  renderList(getElement("diagnostics"), "diagnostic-template", diagnosticEntries, renderDiagnostic);
}

function renderSwatch(swatch, { label, coverage, rgb }) {
  const [colorElement, labelElement, coverageElement] = swatch.children;
  colorElement.style.backgroundColor = `rgb(${rgb})`;
  setText(labelElement, label);
  setText(coverageElement, coverage === null ? "" : formatPercent(coverage));
}

function renderRange(row, [sonarName, { state, distance }]) {
  const [nameElement, barElement, valueElement] = row.children;
  setText(nameElement, capitalize(sonarName));
  setText(valueElement, RANGE_STATE_LABELS[state] ?? `${distance.toFixed(2)} m`);
  barElement.firstElementChild.style.width = formatPercent(Math.min(1, distance / RANGE_FULL_SCALE));
  if (state === "no_echo") row.dataset.level = "idle";
  else row.dataset.level = distance === null || distance < RANGE_WARNING_DISTANCE ? "warn" : "ok";
}

function renderDiagnostic(element, [nodeName, { level, message, values }]) {
  const [title, summary, details] = element.querySelectorAll("b, span, p");
  title.dataset.level = level;
  setText(title, nodeName);
  setText(summary, message);
  const lines = Object.entries(values).map(([key, value]) => `${key}: ${value}`);
  setText(details, lines.join("\n"));
}
