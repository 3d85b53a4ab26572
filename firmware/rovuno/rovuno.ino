// Rovuno's firmware: sends the sensors' readings to the host, and moves the motors only while the
// host has armed it and keeps sending fresh commands. Set the parts and pins in robot.h.
#include <avr/wdt.h>

#include "button_led.h"
#include "color_sensors.h"
#include "config_checks.h"
#include "i2c_bus.h"
#include "motor_shield.h"
#include "motors.h"
#include "serial_link.h"
#include "sonar.h"
#include "timing.h"

constexpr uint8_t NO_HOST_LED_PATTERN = 0b00000001;

StatusPacket status;
bool isConfigured;  // the host has responded to a HelloPacket
bool canArm;        // since the last reset or button stop, the host has sent disarmed settings
bool isStatusDue = true;
bool isCongested;
Stopwatch sinceStatus, sinceHostPacket;

void disarm() {
  status.settings.armed = false;
  motors::stop();
}

void restartHandshake() {
  disarm();
  serial_link::resetSequence();
  isConfigured = canArm = false;
  isStatusDue = true;
}

void applySettings(const SettingsPacket& requested) {
  if ((requested.armed && !canArm) ||
      !color_sensors::configure(requested.integrationSteps, requested.gain)) {
    return;
  }
  status.settings = requested;
  isConfigured = canArm = isStatusDue = true;
}

bool isValidDuty(int16_t duty) { return -MAX_DUTY <= duty && duty <= MAX_DUTY; }

void handlePacket(const Packet& packet) {
  const uint8_t type = packet.header.type;
  if (type == PACKET_IDENTIFY) {
    restartHandshake();
    return;
  }
  const uint16_t ageMs = uint16_t(millis()) - packet.header.timeMs;
  isCongested = ageMs > CONGESTION_AGE_MS;
  sinceHostPacket.restart();
  if (type == PACKET_SETTINGS && !packet.settings.armed) disarm();  // at any age
  if (ageMs > MAX_FRAME_AGE_MS) {
    status.staleCount++;
  } else if (type == PACKET_SETTINGS) {
    applySettings(packet.settings);
  } else if (status.settings.armed && isValidDuty(packet.drive.first) &&
             isValidDuty(packet.drive.second)) {
    motors::drive(packet.drive);
  }
}

void pollButton() {
  const ButtonEvent event = button_led::poll(status.settings.armed);
  if (event == NO_EVENT) return;
  if (event == STOP) {
    disarm();
    canArm = false;
  }
  status.lastButtonEvent = event;
  status.buttonEventCount++;
  isStatusDue = true;
}

// A colour reading is dropped rather than queued, so that it does not delay ranges and commands.
void sendReadings() {
  RangePacket range;
  if (serial_link::canSend(sizeof(range)) && sonar::poll(range)) {
    serial_link::send(PACKET_RANGE, &range, sizeof(range));
  }
  if (color_sensors::poll() && !serial_link::isBusy() &&
      (!isCongested || sinceHostPacket.hasElapsed(CONGESTION_HOLD_TIME_MS))) {
    serial_link::send(PACKET_COLOR, color_sensors::counts, COLOR_SENSORS * sizeof(ColorCounts));
  }
}

void updateStatusField(uint8_t& field, uint8_t value) {
  isStatusDue |= field != value;
  field = value;
}

void sendStatus() {
  updateStatusField(status.absentColorMask, color_sensors::absentMask);
  updateStatusField(status.stalledColorMask, color_sensors::stalledMask);
  updateStatusField(status.stuckSonarMask, sonar::stuckMask);
  updateStatusField(
      status.busFaults,
      i2c_bus::getFaults() | (motor_shield::isUnresponsive() ? SHIELD_UNRESPONSIVE : 0));
  isStatusDue |= sinceStatus.hasElapsed(isConfigured ? STATUS_PERIOD_MS : HELLO_PERIOD_MS);
  if (!isStatusDue || !serial_link::canSend(sizeof(status))) return;
  isStatusDue = false;
  sinceStatus.restart();
  if (isConfigured) {
    status.damagedCount = serial_link::damagedCount;
    status.lostCount = serial_link::lostCount;
    serial_link::send(PACKET_STATUS, &status, sizeof(status));
  } else {
    const HelloPacket hello = {PROTOCOL_VERSION, false,         STEERED,
                               MOTOR_DRIVER,     COLOR_SENSORS, sonar::INSTALLED_MASK,
                               HAS_BUTTON,       HAS_LED,       LINK_RATE};
    serial_link::send(PACKET_HELLO, &hello, sizeof(hello));
  }
}

void setup() {
  MCUSR = 0;  // otherwise a watchdog reset forces the watchdog's shortest timeout
  wdt_enable(WDTO_30MS);
  i2c_bus::begin();
  motors::begin();
  sonar::begin();
  button_led::begin();
  serial_link::begin();
}

void loop() {
  wdt_reset();
  if (i2c_bus::isHung() && i2c_bus::recover()) motors::stop();
  // The host cannot detect a broken wire to the Uno, whose repair must not start the motors.
  if (status.settings.armed && sinceHostPacket.hasElapsed(HOST_TIMEOUT_MS)) restartHandshake();
  Packet packet;
  for (uint8_t byteCount = Serial.available(); byteCount; byteCount--) {
    if (serial_link::receive(packet)) handlePacket(packet);
  }
  pollButton();
  motors::poll();
  if (isConfigured) sendReadings();
  sendStatus();
  if (isConfigured && serial_link::isHeartbeatDue() && serial_link::canSend(0)) {
    serial_link::send(PACKET_HEARTBEAT, nullptr, 0);
  }
  button_led::showPattern(isConfigured && !sinceHostPacket.hasElapsed(HOST_TIMEOUT_MS)
                              ? status.settings.ledPattern
                              : NO_HOST_LED_PATTERN);
}
