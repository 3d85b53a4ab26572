#include "button_led.h"

#include "timing.h"

namespace button_led {
namespace {

constexpr uint16_t DEBOUNCE_MS = 20;
constexpr uint16_t HOLD_MS = 1500;
constexpr uint8_t PATTERN_BIT_TIME_SHIFT = 7;  // 128 ms per bit

// A button that is held at power-up produces no event.
bool isPressed = true, isPressHandled = true, isLedOn;
Stopwatch debounceTimer, sincePress;

}  // namespace

void begin() {
  if (HAS_BUTTON) pinMode(BUTTON_PIN, INPUT_PULLUP);
  if (HAS_LED) pinMode(LED_PIN, OUTPUT);
}

ButtonEvent poll(bool armed) {
  if (!HAS_BUTTON) return NO_EVENT;
  if ((digitalRead(BUTTON_PIN) == LOW) == isPressed) {
    debounceTimer.restart();
  } else if (debounceTimer.hasElapsed(DEBOUNCE_MS)) {
    isPressed = !isPressed;
    debounceTimer.restart();
    sincePress.restart();
    if (isPressed) isPressHandled = false;
  }
  if (isPressHandled) return NO_EVENT;
  const ButtonEvent event = armed                            ? STOP
                            : !isPressed                     ? START
                            : sincePress.hasElapsed(HOLD_MS) ? HOLD
                                                             : NO_EVENT;
  isPressHandled = event != NO_EVENT;
  return event;
}

void showPattern(uint8_t pattern) {
  const bool shouldBeOn = bitRead(pattern, (uint16_t(millis()) >> PATTERN_BIT_TIME_SHIFT) % 8);
  if (HAS_LED && shouldBeOn != isLedOn) digitalWrite(LED_PIN, isLedOn = shouldBeOn);
}

}  // namespace button_led
