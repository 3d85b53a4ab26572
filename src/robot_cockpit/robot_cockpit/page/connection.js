// The control WebSocket: receives telemetry, sends commands and requests, and reconnects.

const TELEMETRY_TIMEOUT_MS = 1000; // after which the connection counts as lost
const RECONNECT_TIMEOUT_MS = 4000; // after which a socket that delivers nothing is replaced
const RETRY_DELAY_MS = 500; // after the socket closes
const HTTP_FORBIDDEN = 403;

/** Open a WebSocket to `path` on the page's server, with the token from the page's URL. */
export function openWebSocket(path) {
  return new WebSocket(`ws://${location.host}/${path}${location.search}`);
}

export class ControlConnection {
  #socket = null;
  #telemetryTime = null; // `time` of the latest telemetry; null while disconnected
  #timer;
  #isEstopPending = false;

  /**
   * `onTelemetry(telemetry)` must respond with `sendDriveCommand` or `sendAcknowledgment`.
   * `onDisconnect(isTokenExpired)` is called when the connection is lost.
   */
  constructor(onTelemetry, onDisconnect) {
    this.onTelemetry = onTelemetry;
    this.onDisconnect = onDisconnect;
  }

  get isConnected() {
    return this.#telemetryTime !== null;
  }

  open() {
    this.close();
    this.#socket = openWebSocket("control");
    this.#socket.onmessage = ({ data }) => this.#handleTelemetry(JSON.parse(data));
    this.#socket.onclose = () => this.#handleClose();
    this.#restartTimer(RECONNECT_TIMEOUT_MS, () => this.open());
  }

  close() {
    clearTimeout(this.#timer);
    this.#telemetryTime = null;
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  sendAcknowledgment() {
    this.#sendTimestamped({ type: "ack" });
  }

  sendDriveCommand({ steer, throttle }) {
    this.#sendTimestamped({ type: "drive", steer, throttle });
  }

  requestAction(action, value = "") {
    this.#sendTimestamped({ type: "action", action, value });
  }

  sendJoystickRelease() {
    this.#send({ type: "release_joystick" });
  }

  /** Send an emergency stop. It is the only message that is sent again after a reconnection. */
  sendEmergencyStop() {
    this.#isEstopPending = true;
    this.#send({ type: "estop" });
  }

  #sendTimestamped(message) {
    if (this.isConnected) this.#send({ ...message, telemetry_time: this.#telemetryTime });
  }

  #send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #handleTelemetry(telemetry) {
    if (this.#isEstopPending && !this.isConnected) this.sendEmergencyStop();
    if (telemetry.statuses.bridge?.estop) this.#isEstopPending = false;
    this.#telemetryTime = telemetry.time;
    this.#restartTimer(TELEMETRY_TIMEOUT_MS, () => {
      this.#telemetryTime = null;
      this.#restartTimer(RECONNECT_TIMEOUT_MS, () => this.open());
      this.onDisconnect(false);
    });
    this.onTelemetry(telemetry);
  }

  /** Schedule a reconnection, and cancel it if the server rejects the token. */
  async #handleClose() {
    this.close();
    this.#restartTimer(RETRY_DELAY_MS, () => this.open());
    this.onDisconnect(false);
    const response = await fetch(location.href, { method: "HEAD" }).catch(() => null);
    if (response?.status !== HTTP_FORBIDDEN) return;
    this.close();
    this.onDisconnect(true);
  }

  #restartTimer(delayMs, callback) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(callback, delayMs);
  }
}
