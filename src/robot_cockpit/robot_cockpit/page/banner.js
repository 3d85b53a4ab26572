// The header and the banner: the command source or stop reason, the connection, and action results.

import { capitalize, getElement, setText, setVisible } from "./dom.js";

const NOTIFICATION_DURATION_MS = 5000;
const ROUND_TRIP_WARNING_TIME = 0.1; // s; commands start to expire at about twice this
const COMMAND_SOURCE_HEADLINES = {
  person: "A person is driving",
  line: "Following the line",
  policy: "The policy is driving",
  recovery: "Getting unstuck",
  tuning: "Measuring the drivetrain",
};
const TELEOP_HEADLINES = { // by the state of the control lock
  owned: "You are driving",
  owned_by_other: "Someone else is driving",
};
const TERMINAL_FOLLOWER_STATES = {
  finished: { level: "idle", headline: "Finished" },
  lost: { level: "warn", headline: "Lost the line" },
  fault: { level: "error", headline: "The follower has stopped" },
};

let notificationTimer;

export function renderBanner(telemetry) {
  const { namespace, robot, speed, statuses: { arbiter, bridge } } = telemetry;
  const canResume = arbiter?.armed && (arbiter.suspended || arbiter.resumable)
    && arbiter.mode !== "teleop" && arbiter.driver !== "person";
  setBanner(getBannerContent(telemetry));
  setVisible(getElement("release"), bridge?.estop);
  setVisible(getElement("resume"), canResume);
  setVisible(getElement("speed"), speed !== null && arbiter?.armed && !canResume);
  // Rounding first keeps a small negative speed from displaying as "-0.00".
  setText(getElement("speed-value"), (Math.round(100 * speed) / 100).toFixed(2));
  setVisible(getElement("simulated"), robot?.simulated);
  setText(getElement("namespace"), namespace === "/" ? "" : namespace);
  renderRoundTripTime(telemetry);
  for (const { success, text, is_displayed } of telemetry.results) {
    if (is_displayed) showNotification(success, text);
  }
}

export function renderDisconnected(isTokenExpired) {
  const [headline, reason] = isTokenExpired
    ? ["This link has expired", "Open the one printed when the robot last started."]
    : ["No connection", "This page is not driving, and cannot stop the robot. Retrying."];
  setBanner({ level: "error", headline, reason });
  setConnectionStatus("error", "offline");
  for (const id of ["release", "resume", "speed"]) setVisible(getElement(id), false);
}

export function showNotification(success, text) {
  const notification = getElement("notification");
  setText(notification, text);
  notification.dataset.level = success ? "ok" : "error";
  setVisible(notification, true);
  clearTimeout(notificationTimer);
  notificationTimer = setTimeout(() => setVisible(notification, false), NOTIFICATION_DURATION_MS);
}

/** Return the banner's `{level, headline, reason}` for a telemetry message. */
function getBannerContent({ is_responding, control_lock, statuses }) {
  const { arbiter, bridge, follower, policy } = statuses;
  if (!is_responding || !arbiter || !bridge) {
    const reason = "Its bridge and arbiter are not responding yet.";
    return { level: "warn", headline: "Waiting for the robot", reason };
  }
  if (bridge.estop) {
    const reason = "The motors are off until you release it and arm.";
    return { level: "error", headline: "Emergency stop", reason };
  }
  if (!bridge.connected) return { level: "error", headline: "No Uno", reason: bridge.message };
  if (!bridge.armed) {
    const canArm = bridge.reason_code === "disarmed";
    const reason = canArm ? `${bridge.detail} Press Arm to start.`.trim() : bridge.message;
    return { level: "warn", headline: "Disarmed", reason };
  }
  // The arbiter reports a behaviour as driving even if it commands zero velocity.
  const { driver, mode, suspended } = arbiter;
  const isBehaviorActive = !suspended && driver !== "person";
  if (isBehaviorActive && mode === "line" && follower?.state in TERMINAL_FOLLOWER_STATES) {
    return { ...TERMINAL_FOLLOWER_STATES[follower.state], reason: follower.message };
  }
  if (isBehaviorActive && mode === "imitation" && policy && policy.level !== "ok") {
    return { level: policy.level, headline: "Stopped", reason: `The policy is ${policy.message}` };
  }
  const headline =
    (driver === "person" && TELEOP_HEADLINES[control_lock]) || COMMAND_SOURCE_HEADLINES[driver];
  const reason = getArbiterReason(arbiter);
  if (!headline) return { level: "idle", headline: "Stopped", reason };
  return { level: arbiter.level, headline, reason };
}

/** Return the arbiter's message, or a usage hint if that message would repeat the headline. */
function getArbiterReason({ reason_code, driver, mode, message }) {
  if (reason_code === "driving") {
    return driver === "person" ? "Letting go stops the robot." : "Move the joystick to take over.";
  }
  if (reason_code === "command_timeout" && mode === "teleop") {
    return "Drive by joystick, keys or gamepad.";
  }
  return message;
}

function setBanner({ level, headline, reason }) {
  getElement("banner").dataset.level = level;
  setText(getElement("headline"), headline);
  setText(getElement("reason"), capitalize(reason));
}

/** Display the round-trip time, rounded up to 10 ms, and the client count if it is above 1. */
function renderRoundTripTime({ round_trip_time, client_count }) {
  const level = round_trip_time > ROUND_TRIP_WARNING_TIME ? "warn" : "ok";
  const suffix = client_count > 1 ? ` · ${client_count} pages` : "";
  setConnectionStatus(level, `${Math.ceil(round_trip_time * 100) * 10} ms${suffix}`);
}

function setConnectionStatus(level, text) {
  getElement("connection-status").dataset.level = level;
  setText(getElement("connection-status"), text);
}
