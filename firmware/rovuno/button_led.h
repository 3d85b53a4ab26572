// The button and the LED.
#pragma once
#include "protocol.h"

namespace button_led {

void begin();

// Returns STOP as soon as the button is pressed while `armed`. Otherwise a short press gives START,
// and a long press gives HOLD.
ButtonEvent poll(bool armed);

// `pattern` has one bit per eighth of a second.
void showPattern(uint8_t pattern);

}  // namespace button_led
