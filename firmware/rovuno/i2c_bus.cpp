#include "i2c_bus.h"

#include <Wire.h>

#include "protocol.h"
#include "timing.h"

namespace i2c_bus {
namespace {

constexpr uint32_t CLOCK_HZ = 400000;
constexpr uint32_t TIMEOUT_US = 2000;  // the longest transfer takes 0.5 ms
constexpr uint8_t HALF_CLOCK_US = 5;
constexpr uint8_t CLOCKS_PER_BYTE = 9;
constexpr uint16_t CLEARED_FLAG_DURATION_MS = 1000;
constexpr uint8_t WIRE_SUCCESS = 0, WIRE_DATA_NACK = 3;  // higher codes are bus errors

bool hasBusError, wasCleared;
Stopwatch sinceCleared;

void pullLow(uint8_t pin) {
  digitalWrite(pin, LOW);
  pinMode(pin, OUTPUT);
  delayMicroseconds(HALF_CLOCK_US);
}

void releasePin(uint8_t pin) {
  pinMode(pin, INPUT_PULLUP);
  delayMicroseconds(HALF_CLOCK_US);
}

// The I2C specification's bus clear: clocks SCL until SDA is released. Returns true on success.
bool clearBus() {
  releasePin(SDA);
  releasePin(SCL);
  for (uint8_t clock = 0; clock < CLOCKS_PER_BYTE && !digitalRead(SDA); clock++) {
    pullLow(SCL);
    releasePin(SCL);
  }
  pullLow(SDA);  // a START and a STOP condition, after which every device is idle
  releasePin(SDA);
  if (!digitalRead(SDA) || !digitalRead(SCL)) return false;
  Wire.begin();
  Wire.setClock(CLOCK_HZ);
  Wire.setWireTimeout(TIMEOUT_US, true);
  return true;
}

}  // namespace

// A reset in the middle of a transfer leaves a device holding the bus.
void begin() { hasBusError = !clearBus(); }

bool write(uint8_t address, const uint8_t* bytes, uint8_t size) {
  if (hasBusError) return false;
  Wire.beginTransmission(address);
  Wire.write(bytes, size);
  const uint8_t result = Wire.endTransmission();
  hasBusError = result > WIRE_DATA_NACK || Wire.getWireTimeoutFlag();
  return result == WIRE_SUCCESS && !hasBusError;
}

bool write(uint8_t address, uint8_t value) { return write(address, &value, 1); }

bool write(uint8_t address, uint8_t reg, uint8_t value) {
  const uint8_t bytes[] = {reg, value};
  return write(address, bytes, sizeof(bytes));
}

bool read(uint8_t address, uint8_t reg, void* buffer, uint8_t size) {
  if (!write(address, reg)) return false;
  const bool isComplete = Wire.requestFrom(address, size) == size;
  hasBusError = Wire.getWireTimeoutFlag();
  if (!isComplete || hasBusError) return false;
  for (uint8_t index = 0; index < size; index++) static_cast<uint8_t*>(buffer)[index] = Wire.read();
  return true;
}

bool isHung() { return hasBusError; }

bool recover() {
  Wire.end();
  hasBusError = !clearBus();
  wasCleared = !hasBusError;
  sinceCleared.restart();
  return !hasBusError;
}

uint8_t getFaults() {
  if (hasBusError) return BUS_STUCK;
  return wasCleared && !sinceCleared.hasElapsed(CLEARED_FLAG_DURATION_MS) ? BUS_CLEARED : 0;
}

}  // namespace i2c_bus
