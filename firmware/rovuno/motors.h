// The two motor channels, independent of the motor driver.
#pragma once
#include "protocol.h"

namespace motors {

// Initializes the driver, and stops any motor that was running before the reset.
void begin();

// Sets the duty until the next call, or until MOTOR_TIMEOUT_MS has elapsed. Zero brakes.
void drive(DrivePacket duty);

// Stops the motors immediately. It writes the outputs even if the target duty is already zero.
void stop();

// Applies the timeout and brings the outputs up to date.
void poll();

}  // namespace motors
