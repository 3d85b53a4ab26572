#include "motors.h"

#include "motor_shield.h"
#include "timing.h"

namespace motors {
namespace {

constexpr uint8_t DC_CHANNELS = STEERING_SERVO ? 1 : 2;
constexpr uint8_t SERVO_TICKS_PER_US = 2;
constexpr uint16_t SERVO_PERIOD_US = 20000;

DrivePacket targetDuty;
bool needsUpdate;
Stopwatch sinceDrive;

// Both inputs high brakes a TB6612, and an L298N while it is enabled. A steering motor coasts
// instead, so that its spring can centre it.
BridgeInputs getBridgeInputs(int16_t duty, bool isSteering) {
  if (duty) return {duty > 0, duty < 0, uint8_t(abs(duty))};
  return isSteering ? BridgeInputs{false, false, 0} : BridgeInputs{true, true, MAX_DUTY};
}

void setBridge(uint8_t channel, BridgeInputs inputs) {
  digitalWrite(IN1_PINS[channel], inputs.in1);
  digitalWrite(IN2_PINS[channel], inputs.in2);
  analogWrite(PWM_PINS[channel], inputs.pwm);
}

void setServo(int16_t duty) {
  const int16_t pulseUs = SERVO_CENTRE_US + int32_t(duty) * SERVO_TRAVEL_US / MAX_DUTY;
  (SERVO_PIN == 9 ? OCR1A : OCR1B) = pulseUs * SERVO_TICKS_PER_US;
}

// Timer 1 generates the pulses in hardware, so interrupts cause no jitter.
void beginServo() {
  TCCR1A = _BV(WGM11) | (SERVO_PIN == 9 ? _BV(COM1A1) : _BV(COM1B1));
  TCCR1B = _BV(WGM13) | _BV(WGM12) | _BV(CS11);
  ICR1 = SERVO_PERIOD_US * SERVO_TICKS_PER_US - 1;
  setServo(0);
  pinMode(SERVO_PIN, OUTPUT);
}

// Returns false if an I2C write failed and must be retried.
bool applyTargetDuty() {
  bool succeeded = true;
  for (uint8_t channel = 0; channel < DC_CHANNELS; channel++) {
    const BridgeInputs inputs =
        getBridgeInputs(channel ? targetDuty.second : targetDuty.first, STEERED && channel);
    if (MOTOR_DRIVER == H_BRIDGE) setBridge(channel, inputs);
    if (MOTOR_DRIVER == SHIELD_V2)
      succeeded &= motor_shield::setTerminals(channel ? SHIELD_SECOND : SHIELD_FIRST, inputs);
  }
  if (STEERING_SERVO) setServo(targetDuty.second);
  return succeeded;
}

}  // namespace

void begin() {
  if (MOTOR_DRIVER == SHIELD_V2) motor_shield::begin();
  for (uint8_t channel = 0; MOTOR_DRIVER == H_BRIDGE && channel < DC_CHANNELS; channel++) {
    pinMode(IN1_PINS[channel], OUTPUT);
    pinMode(IN2_PINS[channel], OUTPUT);
  }
  if (STEERING_SERVO) beginServo();
  stop();
}

void drive(DrivePacket duty) {
  needsUpdate |= duty.first != targetDuty.first || duty.second != targetDuty.second;
  targetDuty = duty;
  sinceDrive.restart();
}

void stop() {
  targetDuty = {};
  needsUpdate = !applyTargetDuty();
}

void poll() {
  if (sinceDrive.hasElapsed(MOTOR_TIMEOUT_MS)) drive({});
  // Noise can corrupt a write or reset the chip, so the outputs are rewritten periodically.
  if (MOTOR_DRIVER == SHIELD_V2) needsUpdate |= motor_shield::verifyConfig();
  if (needsUpdate) needsUpdate = !applyTargetDuty();
}

}  // namespace motors
