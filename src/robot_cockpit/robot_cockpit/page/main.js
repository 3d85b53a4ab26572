// The entry point: connects the WebSocket, the input devices and the panels.

import { renderBanner, renderDisconnected, showNotification } from "./banner.js";
import { ControlConnection } from "./connection.js";
import { bindControls, renderControls } from "./controls.js";
import { getElement } from "./dom.js";
import { ImageStream } from "./image_stream.js";
import { renderSensorPanels } from "./sensor_panels.js";
import { Teleop } from "./teleop.js";

const connection = new ControlConnection(handleTelemetry, handleDisconnect);
const teleop = new Teleop(connection, handleShortcut);
const imageStreams = ["camera", "map"].map((id) => new ImageStream(getElement(id)));

function handleTelemetry(telemetry) {
  teleop.respondToTelemetry(telemetry);
  teleop.render(telemetry);
  renderBanner(telemetry);
  renderSensorPanels(telemetry);
  renderControls(telemetry);
  for (const stream of imageStreams) stream.update(telemetry);
  document.body.classList.add("connected");
}

function handleDisconnect(isTokenExpired) {
  teleop.resetInputs();
  renderDisconnected(isTokenExpired);
  for (const stream of imageStreams) stream.close();
  document.body.classList.remove("connected");
}

function handleShortcut(buttonId) {
  if (buttonId === "estop") triggerEmergencyStop();
  else getElement(buttonId).click();
}

function triggerEmergencyStop() {
  connection.sendEmergencyStop();
  teleop.resetInputs();
  if (!connection.isConnected) {
    showNotification(false, "The stop has not reached the robot. It will be sent on reconnecting.");
  }
}

/** Disconnect while the page is hidden, so that it neither drives nor loads the robot's CPU. */
function handleVisibilityChange() {
  if (!document.hidden) return connection.open();
  handleDisconnect(false);
  connection.close();
}

// A second touch generates no click event, and a stop must not wait for the touch to end.
getElement("estop").addEventListener("pointerdown", triggerEmergencyStop);
getElement("estop").addEventListener("click", triggerEmergencyStop);
for (const type of ["blur", "pagehide", "gamepaddisconnected"]) {
  addEventListener(type, () => teleop.resetInputs());
}
addEventListener("contextmenu", (event) => event.defaultPrevented || teleop.resetInputs());
document.addEventListener("visibilitychange", handleVisibilityChange);
const imagePanel = getElement("images");
imagePanel.addEventListener("click", () => imagePanel.classList.toggle("map-first"));
bindControls(connection);
handleVisibilityChange();
