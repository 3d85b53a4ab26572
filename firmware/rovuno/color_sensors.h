// TCS34725 colour sensors. They all integrate at once, and each sample is read once.
#pragma once
#include "protocol.h"
#include "robot.h"

namespace color_sensors {

// Restarts every sensor if the settings differ. Returns false, and changes nothing, if the chip
// does not support them.
bool configure(uint16_t integrationSteps, uint8_t gain);

// Services one sensor. Returns true when every working sensor has a new sample in `counts`.
bool poll();

extern ColorCounts counts[];             // zeros for a failed sensor
extern uint8_t absentMask, stalledMask;  // one bit per sensor

}  // namespace color_sensors
