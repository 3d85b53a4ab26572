// Adafruit's Motor Shield V2: a PCA9685 that sets the inputs of two TB6612.
#pragma once
#include <stdint.h>

// The inputs of one H-bridge.
struct BridgeInputs {
  bool in1, in2;
  uint8_t pwm;
};

namespace motor_shield {

// Turns every output off, since they persist through a reset of the Uno, and configures the chip.
bool begin();

// `terminals` has a bit for each of M1 to M4.
bool setTerminals(uint8_t terminals, BridgeInputs inputs);

// Every 100 ms, reads the chip's mode and reconfigures it if it has lost power. Returns true if
// this call found or made it ready, so that the caller rewrites the outputs.
bool verifyConfig();

bool isUnresponsive();

}  // namespace motor_shield
