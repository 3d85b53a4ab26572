// The installed hardware and its pins. This is the only file to edit.
#pragma once
#include <Arduino.h>

enum Driver : uint8_t { NO_MOTORS, H_BRIDGE, SHIELD_V2 };

// ---- Parts. `rovuno firmware` fills these in from the robot's parameter file. ----

constexpr uint8_t COLOR_SENSORS = 3;  // 0 to 8, on multiplexer channels 0, 1, ... from the left
constexpr bool MULTIPLEXER = true;    // required for more than one sensor
constexpr bool SONAR_FRONT = false;
constexpr bool SONAR_LEFT = false;
constexpr bool SONAR_RIGHT = false;
constexpr bool SONAR_REAR = false;
constexpr Driver MOTOR_DRIVER = H_BRIDGE;
constexpr bool STEERED = false;  // the two channels are drive and steering, not left and right
constexpr bool STEERING_SERVO = false;
constexpr bool HAS_BUTTON = true;
constexpr bool HAS_LED = true;
constexpr uint32_t BAUD = 115200;
constexpr bool BLE_MODULE = false;  // on D0 and D1; its throughput is below its baud rate

// ---- Pins. D0 and D1 are the serial link, A4 and A5 the I2C bus. ----

constexpr uint8_t BUTTON_PIN = 2;  // to ground
constexpr uint8_t LED_PIN = 13;

// Front, left, right, rear.
constexpr uint8_t TRIGGER_PINS[] = {3, 11, 12, 10};
constexpr uint8_t ECHO_PINS[] = {A0, A1, A2, A3};

// H-bridge: the first channel (left wheel, or drive), then the second (right wheel, or steering).
constexpr uint8_t PWM_PINS[] = {5, 6};
constexpr uint8_t IN1_PINS[] = {4, 8};
constexpr uint8_t IN2_PINS[] = {7, 9};

// Motor Shield V2: the terminals of each channel. Combine several with |.
constexpr uint8_t M1 = 1, M2 = 2, M3 = 4, M4 = 8;
constexpr uint8_t SHIELD_FIRST = STEERED ? M2 | M4 : M1;
constexpr uint8_t SHIELD_SECOND = STEERED ? M3 : M2;
constexpr uint8_t SHIELD_ADDRESS = 0x60;

constexpr uint8_t SERVO_PIN = 9;  // 9 or 10
constexpr int16_t SERVO_CENTRE_US = 1500;
constexpr int16_t SERVO_TRAVEL_US = 400;  // from straight ahead to full lock

constexpr uint8_t MULTIPLEXER_ADDRESS = 0x70;
