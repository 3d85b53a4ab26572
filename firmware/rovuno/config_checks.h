// Compile-time validation of robot.h.
#pragma once
#include "robot.h"

namespace config_checks {

constexpr uint32_t getPinMask(bool isUsed, uint8_t pin) { return isUsed ? 1UL << pin : 0; }

constexpr bool areDisjoint(uint32_t) { return true; }

template <typename... Masks>
constexpr bool areDisjoint(uint32_t usedMask, uint32_t nextMask, Masks... rest) {
  return !(usedMask & nextMask) && areDisjoint(usedMask | nextMask, rest...);
}

constexpr bool USES_FIRST_BRIDGE = MOTOR_DRIVER == H_BRIDGE;
constexpr bool USES_SECOND_BRIDGE = USES_FIRST_BRIDGE && !STEERING_SERVO;

static_assert(
    areDisjoint(
        getPinMask(true, 0), getPinMask(true, 1), getPinMask(true, SDA), getPinMask(true, SCL),
        getPinMask(HAS_BUTTON, BUTTON_PIN), getPinMask(HAS_LED, LED_PIN),
        getPinMask(STEERING_SERVO, SERVO_PIN), getPinMask(SONAR_FRONT, TRIGGER_PINS[0]),
        getPinMask(SONAR_FRONT, ECHO_PINS[0]), getPinMask(SONAR_LEFT, TRIGGER_PINS[1]),
        getPinMask(SONAR_LEFT, ECHO_PINS[1]), getPinMask(SONAR_RIGHT, TRIGGER_PINS[2]),
        getPinMask(SONAR_RIGHT, ECHO_PINS[2]), getPinMask(SONAR_REAR, TRIGGER_PINS[3]),
        getPinMask(SONAR_REAR, ECHO_PINS[3]), getPinMask(USES_FIRST_BRIDGE, PWM_PINS[0]),
        getPinMask(USES_FIRST_BRIDGE, IN1_PINS[0]), getPinMask(USES_FIRST_BRIDGE, IN2_PINS[0]),
        getPinMask(USES_SECOND_BRIDGE, PWM_PINS[1]), getPinMask(USES_SECOND_BRIDGE, IN1_PINS[1]),
        getPinMask(USES_SECOND_BRIDGE, IN2_PINS[1])),
    "two parts share a pin in robot.h");
static_assert(digitalPinHasPWM(PWM_PINS[0]) && digitalPinHasPWM(PWM_PINS[1]),
              "PWM_PINS in robot.h must be among 3, 5, 6, 9, 10 and 11");
static_assert(SERVO_PIN == 9 || SERVO_PIN == 10, "SERVO_PIN in robot.h must be 9 or 10");
static_assert(!(USES_FIRST_BRIDGE && STEERING_SERVO && (PWM_PINS[0] == 9 || PWM_PINS[0] == 10)),
              "the servo uses the timer of pins 9 and 10, so PWM_PINS must use other pins");
static_assert(STEERED || !STEERING_SERVO, "STEERING_SERVO in robot.h requires STEERED");
static_assert(!(SHIELD_FIRST & SHIELD_SECOND), "two channels share a shield terminal in robot.h");
static_assert(COLOR_SENSORS <= (MULTIPLEXER ? 8 : 1),
              "COLOR_SENSORS must be at most 8 with a multiplexer, and at most 1 without");

}  // namespace config_checks
