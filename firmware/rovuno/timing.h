// The protocol's timeouts, periods and rate limits. robot_bridge/protocol/timing.py has the same.
#pragma once
#include "robot.h"

constexpr uint16_t MOTOR_TIMEOUT_MS = 160;
constexpr uint16_t HOST_TIMEOUT_MS = 2000;
constexpr uint16_t MAX_FRAME_AGE_MS = 250;
constexpr uint16_t CONGESTION_AGE_MS = 200;
constexpr uint16_t CONGESTION_HOLD_TIME_MS = 500;
constexpr uint16_t HELLO_PERIOD_MS = 100;
constexpr uint16_t STATUS_PERIOD_MS = 500;
constexpr uint16_t HEARTBEAT_PERIOD_MS = 50;
constexpr int32_t MAX_IDLE_BACKLOG_US = 3000;

// Rate limit in bytes/s: 90% of the UART's capacity, or of BLE's 20 bytes per 30 ms.
constexpr uint16_t LINK_RATE = BLE_MODULE ? 600 : BAUD / 10 * 9 / 10;

// Measures the time since restart(). It is correct across the overflow of millis().
class Stopwatch {
 public:
  void restart() { startTimeMs_ = millis(); }
  bool hasElapsed(uint16_t durationMs) const { return millis() - startTimeMs_ >= durationMs; }

 private:
  uint32_t startTimeMs_ = 0;
};
