// Sends the input devices' position as drive commands, and draws the on-screen joystick.

import { appendSvgElement, getElement } from "./dom.js";
import { GamepadInput, KeyboardInput, PointerInput } from "./input_devices.js";
import { GRID_HALF_SIZE, SectorGrid } from "./sector_grid.js";

const MIN_SEND_INTERVAL_MS = 20; // between commands that input events trigger
const KNOB_RADIUS = 13; // SVG units
const SECTOR_COUNT = 9;

export class Teleop {
  #isDriving = false;
  #sendTime = 0;

  /** `onShortcut` is called with "estop", "record" or "discard" for a key or a gamepad button. */
  constructor(connection, onShortcut) {
    const onChange = () => this.#handleInputChange();
    this.connection = connection;
    this.svg = getElement("joystick");
    this.grid = new SectorGrid(this.svg);
    this.knob = appendSvgElement(this.svg, "circle", { id: "knob", r: KNOB_RADIUS });
    this.gamepadInput = new GamepadInput(onShortcut);
    this.devices = [ // in order of priority
      new PointerInput(this.svg, onChange),
      new KeyboardInput(onChange, onShortcut),
      this.gamepadInput,
    ];
  }

  /**
   * Send a drive command or an acknowledgment. No timer repeats the command, so a page that
   * receives no telemetry stops driving.
   */
  respondToTelemetry({ control_lock }) {
    this.gamepadInput.poll();
    // A held input would otherwise move the robot as soon as the lock became free.
    if (control_lock === "owned_by_other") this.resetInputs();
    if (!this.#sendCommand()) this.connection.sendAcknowledgment();
  }

  /** Stop driving until an input is released and applied again. */
  resetInputs() {
    for (const device of this.devices) device.reset();
    this.#sendCommand();
  }

  render({ sector_geometry, control_lock, joystick_sector, statuses: { recorder } }) {
    const labels = recorder?.recording ? recorder.sector_counts.map(String) : [];
    const intensities = Array.from({ length: SECTOR_COUNT }, (_, sector) =>
      Number(this.#isDriving && sector === joystick_sector));
    this.grid.render(sector_geometry, intensities, labels);
    this.svg.classList.toggle("locked", control_lock === "owned_by_other");
  }

  get #position() {
    return this.devices.map((device) => device.position).find(Boolean);
  }

  #handleInputChange() {
    if (!this.connection.isConnected) {
      this.resetInputs();
    } else if (!this.#position || performance.now() - this.#sendTime >= MIN_SEND_INTERVAL_MS) {
      this.#sendCommand();
    }
  }

  /** Send the current position, or one release message. Return whether an input is active. */
  #sendCommand() {
    const position = this.#position;
    if (position) {
      this.connection.sendDriveCommand(position);
      this.#sendTime = performance.now();
    } else if (this.#isDriving) {
      this.connection.sendJoystickRelease();
    }
    this.#isDriving = Boolean(position);
    const { steer = 0, throttle = 0 } = position ?? {};
    this.knob.style.translate = `${-steer * GRID_HALF_SIZE}px ${-throttle * GRID_HALF_SIZE}px`;
    this.svg.classList.toggle("active", this.#isDriving);
    return this.#isDriving;
  }
}
