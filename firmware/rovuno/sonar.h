// HC-SR04 sonars, triggered one at a time and timed by interrupt.
#pragma once
#include "protocol.h"
#include "robot.h"

namespace sonar {

constexpr uint8_t INSTALLED_MASK =
    SONAR_FRONT | SONAR_LEFT << 1 | SONAR_RIGHT << 2 | SONAR_REAR << 3;

void begin();

// Returns true, and fills `range`, when a measurement has ended.
bool poll(RangePacket& range);

extern uint8_t stuckMask;  // one bit per sonar

}  // namespace sonar
