#include "motor_shield.h"

#include "i2c_bus.h"
#include "timing.h"

namespace motor_shield {
namespace {

constexpr uint8_t MODE1 = 0x00, CHANNEL_0 = 0x06, ALL_OFF_HIGH = 0xFD, PRESCALE = 0xFE;
constexpr uint8_t AUTO_INCREMENT = 0x20, SLEEP = 0x10, ALL_CALL = 0x01;
constexpr uint8_t MIN_PRESCALE = 3;  // 1526 Hz
constexpr uint16_t FULL_ON_OFF_BIT = 0x1000;
constexpr uint16_t OSCILLATOR_STARTUP_US = 500;
constexpr uint16_t CHECK_PERIOD_MS = 100;
constexpr uint16_t RESPONSE_TIMEOUT_MS = 250;
// Each terminal has 3 consecutive channels: PWM, IN2, IN1 for M1 and M3, reversed for M2 and M4.
constexpr uint8_t FIRST_CHANNELS[] = {8, 11, 2, 5};

struct Channel {
  uint16_t on, off;
};

Stopwatch sinceCheck, sinceResponse;

Channel encodeLevel(uint8_t level) {
  if (level == 0) return {0, FULL_ON_OFF_BIT};
  return level == UINT8_MAX ? Channel{FULL_ON_OFF_BIT, 0}
                            : Channel{0, uint16_t(level << 4 | level >> 4)};
}

}  // namespace

// ALL_CALL stays clear, or the chip would also respond at 0x70, the multiplexer's address.
bool begin() {
  const bool succeeded = i2c_bus::write(SHIELD_ADDRESS, ALL_OFF_HIGH, highByte(FULL_ON_OFF_BIT)) &&
                         i2c_bus::write(SHIELD_ADDRESS, MODE1, SLEEP) &&
                         i2c_bus::write(SHIELD_ADDRESS, PRESCALE, MIN_PRESCALE) &&
                         i2c_bus::write(SHIELD_ADDRESS, MODE1, AUTO_INCREMENT);
  delayMicroseconds(OSCILLATOR_STARTUP_US);
  return succeeded;
}

bool setTerminals(uint8_t terminals, BridgeInputs inputs) {
  const Channel pwm = encodeLevel(inputs.pwm);
  const Channel in1 = encodeLevel(inputs.in1 * UINT8_MAX);
  const Channel in2 = encodeLevel(inputs.in2 * UINT8_MAX);
  bool succeeded = true;
  for (uint8_t terminal = 0; terminal < sizeof(FIRST_CHANNELS); terminal++) {
    if (!bitRead(terminals, terminal)) continue;
    const bool isReversed = terminal % 2;
    const struct {
      uint8_t reg;
      Channel channels[3];
    } block = {uint8_t(CHANNEL_0 + sizeof(Channel) * FIRST_CHANNELS[terminal]),
               {isReversed ? in1 : pwm, in2, isReversed ? pwm : in1}};
    succeeded &= i2c_bus::write(SHIELD_ADDRESS, &block.reg, sizeof(block));
  }
  return succeeded;
}

bool verifyConfig() {
  if (!sinceCheck.hasElapsed(CHECK_PERIOD_MS)) return false;
  sinceCheck.restart();
  uint8_t mode;
  if (!i2c_bus::read(SHIELD_ADDRESS, MODE1, &mode, 1)) return false;
  sinceResponse.restart();
  return (mode & (AUTO_INCREMENT | SLEEP | ALL_CALL)) == AUTO_INCREMENT || begin();
}

bool isUnresponsive() {
  return MOTOR_DRIVER == SHIELD_V2 && sinceResponse.hasElapsed(RESPONSE_TIMEOUT_MS);
}

}  // namespace motor_shield
