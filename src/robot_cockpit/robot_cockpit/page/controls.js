// Buttons and input fields. They display the robot's reported state, not the last requested value.

import { capitalize, getElement, renderList, setText, setVisible } from "./dom.js";

const REQUIRED_NODE_BY_MODE = { teleop: "arbiter", line: "follower", imitation: "policy" };
const SLIDER_HOLD_TIME_MS = 1000; // after user input, in which telemetry does not move the slider
const KEEPALIVE_PERIOD_MS = 250;

const topSpeedSlider = getElement("top-speed");
let sliderInputTime = -Infinity;
let isCollecting = false;
let isCollectionOwner = false; // whether this page requested the collection

/** Send an action request on `connection` for each button, form and slider event. */
export function bindControls(connection) {
  for (const button of document.querySelectorAll("[data-action]")) {
    // The second click of a double click would undo the first, and might arm the robot.
    button.onclick = ({ detail: clickCount }) => {
      const { action } = button.dataset;
      if (clickCount < 2 || action === "disarm") connection.requestAction(action, button.value);
    };
  }
  for (const [action, id] of [["set_route", "route"], ["start_collecting", "label"]]) {
    const field = getElement(id);
    field.form.onsubmit = (event) => {
      event.preventDefault();
      connection.requestAction(action, field.value.trim());
      field.blur();
    };
  }
  // The classifier ends a collection when the page that started it stops sending keepalives.
  getElement("collect-form").addEventListener("submit", () => (isCollectionOwner = true));
  setInterval(() => {
    if (isCollecting && isCollectionOwner) connection.requestAction("keep_collecting");
  }, KEEPALIVE_PERIOD_MS);
  getElement("calibration-target").onchange = ({ target }) =>
    connection.requestAction("set_calibration_target", target.value);
  topSpeedSlider.oninput = () => (sliderInputTime = performance.now());
  topSpeedSlider.onchange = () =>
    connection.requestAction("set_top_speed", topSpeedSlider.valueAsNumber);
  // A focused slider would consume the arrow keys, which also drive.
  topSpeedSlider.onpointerup = () => topSpeedSlider.blur();
}

export function renderControls({ available_actions, robot, statuses }) {
  const { arbiter, bridge, classifier, follower, recorder } = statuses;
  const isAvailable = (action) => available_actions.includes(action);
  if (bridge?.armed) setButtonAction(getElement("arm"), "disarm", "Disarm");
  else setButtonAction(getElement("arm"), "arm", "Arm");
  renderRecording(recorder);
  renderTopSpeed(arbiter, robot);
  renderRoute(follower);
  renderColorControls(classifier);

  const isBlocked = {
    arm: bridge?.estop,
    calibrate_black: classifier?.calibration !== "await_black",
    discard: !recorder?.recording,
  };
  for (const button of document.querySelectorAll("[data-action]")) {
    const { action } = button.dataset;
    const isNodeMissing = action === "set_mode" && !statuses[REQUIRED_NODE_BY_MODE[button.value]];
    button.disabled = Boolean(!isAvailable(action) || isBlocked[action] || isNodeMissing);
  }
  for (const button of getElement("modes").children) {
    button.ariaPressed = String(button.value === arbiter?.mode);
  }
  topSpeedSlider.disabled = !isAvailable("set_top_speed");
  setVisible(getElement("calibration-target"), isAvailable("set_calibration_target"));
  getElement("set-route").disabled = !isAvailable("set_route");
  getElement("collect").disabled = !isAvailable("start_collecting");
}

const formatMessage = (status) => capitalize(status?.message ?? "");
const splitRoute = (route) => route.split(",").map((step) => step.trim()).filter(Boolean);

function quoteShellArgument(text) {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function setButtonAction(button, action, label) {
  button.dataset.action = action;
  setText(button, label);
}

function renderRecording(recorder) {
  const { recording, path = "", frames = 0, level } = recorder ?? {};
  if (recording) setButtonAction(getElement("record"), "stop_recording", "Finish");
  else setButtonAction(getElement("record"), "start_recording", "Record");
  setVisible(getElement("recording-card"), path);
  const isSaved = level === "ok" && !recording;
  setText(getElement("recorder-message"), isSaved ? "Saved" : formatMessage(recorder));
  const hasFrames = frames > 0;
  setText(getElement("frames"), hasFrames ? `${frames} frames` : "");
  const trainCommand = `rovuno policy train ${quoteShellArgument(path)} -o mine.tflite`;
  setText(getElement("bag"), hasFrames && !recording ? trainCommand : path);
  setVisible(getElement("sector-count-hint"), hasFrames && recording);
}

function renderTopSpeed(arbiter, robot) {
  if (!arbiter || !robot) return;
  topSpeedSlider.max = robot.max_speed;
  const isEditing =
    topSpeedSlider.matches(":active") || performance.now() - sliderInputTime < SLIDER_HOLD_TIME_MS;
  const speedLimit = Math.min(arbiter.top_speed ?? Infinity, robot.max_speed);
  if (!isEditing) topSpeedSlider.value = speedLimit;
  const displayedSpeed = isEditing ? topSpeedSlider.valueAsNumber : speedLimit;
  setText(getElement("top-speed-value"), `${displayedSpeed.toFixed(2)} m/s`);
}

function renderRoute(follower) {
  const { route = "", step } = follower ?? {};
  setVisible(getElement("route-card"), follower);
  setText(getElement("line-message"), formatMessage(follower));
  getElement("route").defaultValue = route; // displayed until the user edits the field
  renderList(getElement("route-steps"), "step-template", splitRoute(route), (tag, name, index) => {
    setText(tag, name);
    tag.style.setProperty("--tape-color", CSS.supports("color", name) ? name : "transparent");
    tag.ariaCurrent = String(index === step);
  });
}

function renderColorControls(classifier) {
  const { calibration = "idle", collecting, collected, colors = [], warnings = "" } =
    classifier ?? {};
  if (isCollecting && !collecting) isCollectionOwner = false;
  isCollecting = Boolean(collecting);
  setText(getElement("color-message"), formatMessage(classifier));
  setText(getElement("color-warnings"), warnings);
  renderList(getElement("labels"), "option-template", colors, setText);
  setVisible(getElement("cancel-calibration"), !["idle", "failed"].includes(calibration));
  setVisible(getElement("collect"), !collecting);
  setVisible(getElement("stop-collecting"), collecting);
  setText(getElement("stop-collecting"), `Save ${collected}`);
}
