// The pointer, keyboard and gamepad inputs. Each has `position`, which is `{steer, throttle}` in
// -1..1 (positive left and forward) or null when released, and `reset()`, after which the input is
// ignored until it is released and applied again.

import { GRID_HALF_SIZE } from "./sector_grid.js";

const KEY_THROTTLE = 0.5;
const KEY_SLOW_THROTTLE = 0.25; // with Shift; inside the slow sectors
const KEY_STEER = 0.7;
const GAMEPAD_DEAD_ZONE = 0.15; // fraction of full deflection
const KEY_DIRECTIONS = {
  KeyW: "up", KeyS: "down", KeyA: "left", KeyD: "right",
  ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right",
};
const KEY_SHORTCUTS = { KeyR: "record", KeyX: "discard" };
const GAMEPAD_SHORTCUTS = { 1: "estop", 2: "discard", 3: "record" }; // Xbox buttons B, X and Y

const clampAxis = (value) => Math.max(-1, Math.min(1, value));
const isTextInputEvent = (event) => event.target.type === "text";
const hasModifierKey = (event) => event.metaKey || event.ctrlKey || event.altKey;

/** Touch or mouse input on the joystick's `svg` element. */
export class PointerInput {
  position = null;
  #pointerId = null;

  constructor(svg, onChange) {
    const updatePosition = ({ pointerId, clientX, clientY }) => {
      if (pointerId !== this.#pointerId) return;
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
      this.position = {
        steer: clampAxis(-x / GRID_HALF_SIZE),
        throttle: clampAxis(-y / GRID_HALF_SIZE),
      };
      onChange();
    };
    svg.addEventListener("pointerdown", (event) => {
      if (this.#pointerId !== null || event.button !== 0) return;
      this.#pointerId = event.pointerId;
      svg.setPointerCapture(event.pointerId);
      updatePosition(event);
    });
    svg.addEventListener("pointermove", updatePosition);
    svg.addEventListener("contextmenu", (event) => event.preventDefault());
    for (const type of ["pointerup", "pointercancel", "lostpointercapture"]) {
      svg.addEventListener(type, ({ pointerId }) => {
        if (pointerId !== this.#pointerId) return;
        this.reset();
        onChange();
      });
    }
  }

  reset() {
    this.position = this.#pointerId = null;
  }
}

export class KeyboardInput {
  #pressedKeys = new Set();
  #isSlow = false;

  constructor(onChange, onShortcut) {
    const handleKeyEvent = (event) => {
      this.#isSlow = event.shiftKey;
      // A browser shortcut, or the menu that it opens, can suppress the keyup event.
      if (hasModifierKey(event)) this.reset();
      if (!event.repeat) onChange();
    };
    addEventListener("keydown", (event) => {
      this.#handleKeyDown(event, onShortcut);
      handleKeyEvent(event);
    });
    addEventListener("keyup", (event) => {
      // By default, releasing Space clicks the focused button.
      if (event.code === "Space" && !isTextInputEvent(event)) event.preventDefault();
      this.#pressedKeys.delete(event.code);
      handleKeyEvent(event);
    });
  }

  get position() {
    if (!this.#pressedKeys.size) return null;
    const directions = new Set([...this.#pressedKeys].map((code) => KEY_DIRECTIONS[code]));
    const throttle = this.#isSlow ? KEY_SLOW_THROTTLE : KEY_THROTTLE;
    return {
      steer: (directions.has("left") - directions.has("right")) * KEY_STEER,
      throttle: (directions.has("up") - directions.has("down")) * throttle,
    };
  }

  reset() {
    this.#pressedKeys.clear();
  }

  #handleKeyDown(event, onShortcut) {
    const { code } = event;
    if (code === "Escape" || (code === "Space" && !isTextInputEvent(event))) {
      event.preventDefault();
      return onShortcut("estop");
    }
    const isEditingControl = event.target.matches?.("input, select") && code.startsWith("Arrow");
    if (isTextInputEvent(event) || isEditingControl || hasModifierKey(event)) return;
    if (code in KEY_DIRECTIONS) event.preventDefault();
    if (event.repeat) return;
    if (code in KEY_DIRECTIONS) this.#pressedKeys.add(code);
    if (code in KEY_SHORTCUTS) onShortcut(KEY_SHORTCUTS[code]);
  }
}

export class GamepadInput {
  position = null;
  // A gamepad is ignored until its stick has been centered, so a stuck axis cannot drive.
  #centeredIndices = new Set();
  #pressedShortcuts = new Set();

  constructor(onShortcut) {
    this.onShortcut = onShortcut;
  }

  /** Read the gamepads. They emit no input events, and their state is stale without focus. */
  poll() {
    const gamepads = [...(navigator.getGamepads?.() ?? [])].filter(Boolean);
    const pressedShortcuts = new Set();
    this.position = null;
    for (const { index, axes: [x = 0, y = 0], buttons } of gamepads) {
      const deflection = Math.hypot(x, y);
      if (deflection <= GAMEPAD_DEAD_ZONE) this.#centeredIndices.add(index);
      else if (this.#centeredIndices.has(index) && document.hasFocus()) {
        const scale = (deflection - GAMEPAD_DEAD_ZONE) / (1 - GAMEPAD_DEAD_ZONE) / deflection;
        this.position = { steer: clampAxis(-x * scale), throttle: clampAxis(-y * scale) };
      }
      for (const [buttonIndex, shortcut] of Object.entries(GAMEPAD_SHORTCUTS)) {
        if (buttons[buttonIndex]?.pressed) pressedShortcuts.add(shortcut);
      }
    }
    const newlyPressed = [...pressedShortcuts].filter((name) => !this.#pressedShortcuts.has(name));
    this.#pressedShortcuts = pressedShortcuts;
    newlyPressed.forEach(this.onShortcut);
  }

  reset() {
    this.position = null;
    this.#centeredIndices.clear();
  }
}
