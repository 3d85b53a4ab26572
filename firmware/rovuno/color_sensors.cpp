#include "color_sensors.h"

#include "i2c_bus.h"
#include "timing.h"

namespace color_sensors {

constexpr uint8_t ARRAY_SIZE = COLOR_SENSORS ? COLOR_SENSORS : 1;
ColorCounts counts[ARRAY_SIZE];
uint8_t absentMask, stalledMask;

namespace {

constexpr uint8_t ADDRESS = 0x29;
// Registers, with the command and auto-increment bits set.
constexpr uint8_t ENABLE = 0xA0, ATIME = 0xA1, PERSISTENCE = 0xAC, CONTROL = 0xAF;
constexpr uint8_t STATUS = 0xB3, DATA = 0xB4, CLEAR_INTERRUPT = 0xE6;
constexpr uint8_t POWER_ON = 0x01, ADC_ENABLE = 0x02, INTERRUPT = 0x10;
constexpr uint8_t INTERRUPT_EVERY_CYCLE = 0;
constexpr uint8_t GAINS[] = {1, 4, 16, 60};
constexpr uint16_t MAX_INTEGRATION_STEPS = 256;
constexpr uint16_t INTEGRATION_STEP_US = 2400;
constexpr uint16_t POWER_UP_TIME_MS = 5;
constexpr uint16_t RETRY_PERIOD_MS = 100;
constexpr uint16_t STALL_MARGIN_MS = 10;
constexpr uint8_t ALL_SENSORS_MASK = (1 << COLOR_SENSORS) - 1;

enum State : uint8_t { UNCONFIGURED, FAILED, POWERING_UP, FIRST_CYCLE, RUNNING };

struct Sensor {
  State state;
  Stopwatch timer;  // restarted at each sample and state change
  // The data sheet sets the interrupt flag even with the INT pin disabled, which keeps an LED that
  // is wired to that pin lit. A first cycle that never ends toggles this, in case a clone differs.
  bool isInterruptPinEnabled;

  void setState(State nextState) {
    state = nextState;
    timer.restart();
  }
};

Sensor sensors[ARRAY_SIZE];
uint16_t integrationSteps, cycleMs;
uint8_t gainCode, sensorIndex, newSampleMask;
Stopwatch sinceReading;

bool selectChannel() {
  return !MULTIPLEXER || i2c_bus::write(MULTIPLEXER_ADDRESS, _BV(sensorIndex));
}

bool powerUp() {
  return selectChannel() && i2c_bus::write(ADDRESS, ENABLE, 0) &&
         i2c_bus::write(ADDRESS, ATIME, MAX_INTEGRATION_STEPS - integrationSteps) &&
         i2c_bus::write(ADDRESS, CONTROL, gainCode) &&
         i2c_bus::write(ADDRESS, PERSISTENCE, INTERRUPT_EVERY_CYCLE) &&
         i2c_bus::write(ADDRESS, ENABLE, POWER_ON);
}

bool startSampling(const Sensor& sensor) {
  const uint8_t interruptEnable = sensor.isInterruptPinEnabled ? INTERRUPT : 0;
  return selectChannel() && i2c_bus::write(ADDRESS, CLEAR_INTERRUPT) &&
         i2c_bus::write(ADDRESS, ENABLE, POWER_ON | ADC_ENABLE | interruptEnable);
}

// Only the interrupt flag indicates a new sample; AVALID stays set after the first one.
bool readSample(Sensor& sensor) {
  uint8_t status;
  if (!selectChannel() || !i2c_bus::read(ADDRESS, STATUS, &status, 1)) return false;
  if (!(status & INTERRUPT)) return true;
  uint16_t crgb[4];
  if (!i2c_bus::read(ADDRESS, DATA, crgb, sizeof(crgb)) ||
      !i2c_bus::write(ADDRESS, CLEAR_INTERRUPT)) {
    return false;
  }
  if (sensor.state == RUNNING) {  // the first cycle may have begun under the old settings
    counts[sensorIndex] = {crgb[1], crgb[2], crgb[3], crgb[0]};
    newSampleMask |= _BV(sensorIndex);
    absentMask &= ~_BV(sensorIndex);
    stalledMask &= ~_BV(sensorIndex);
  }
  sensor.setState(RUNNING);
  return true;
}

void markFailed(Sensor& sensor, bool isResponding) {
  bitWrite(absentMask, sensorIndex, !isResponding);
  bitWrite(stalledMask, sensorIndex, isResponding);
  counts[sensorIndex] = {};
  if (isResponding && sensor.state == FIRST_CYCLE) sensor.isInterruptPinEnabled ^= true;
  sensor.setState(FAILED);
}

// Runs one step of the sensor's state machine. Returns false if an I2C transfer failed.
bool updateSensor(Sensor& sensor) {
  if (sensor.state == UNCONFIGURED ||
      (sensor.state == FAILED && sensor.timer.hasElapsed(RETRY_PERIOD_MS))) {
    if (!powerUp()) return false;
    sensor.setState(POWERING_UP);
  } else if (sensor.state == POWERING_UP && sensor.timer.hasElapsed(POWER_UP_TIME_MS)) {
    if (!startSampling(sensor)) return false;
    sensor.setState(FIRST_CYCLE);
  } else if (sensor.state >= FIRST_CYCLE && sensor.timer.hasElapsed(cycleMs / 2)) {
    return readSample(sensor);
  }
  return true;
}

}  // namespace

bool configure(uint16_t newSteps, uint8_t gain) {
  uint8_t code = 0;
  while (code < sizeof(GAINS) && GAINS[code] != gain) code++;
  if (code == sizeof(GAINS) || newSteps < 1 || newSteps > MAX_INTEGRATION_STEPS) return false;
  if (newSteps == integrationSteps && code == gainCode) return true;
  integrationSteps = newSteps;
  gainCode = code;
  cycleMs = uint32_t(integrationSteps + 1) * INTEGRATION_STEP_US / 1000;
  newSampleMask = 0;
  for (Sensor& sensor : sensors) sensor.setState(UNCONFIGURED);
  return true;
}

bool poll() {
  if (!COLOR_SENSORS || !integrationSteps) return false;
  if (++sensorIndex == ARRAY_SIZE) sensorIndex = 0;
  Sensor& sensor = sensors[sensorIndex];
  // A hung bus counts as a sensor fault only once the stall timeout has elapsed.
  if (!updateSensor(sensor) && !i2c_bus::isHung()) {
    markFailed(sensor, false);
  } else if (sensor.state != FAILED && sensor.timer.hasElapsed(2 * cycleMs + STALL_MARGIN_MS)) {
    markFailed(sensor, true);  // a brown-out leaves it powered down
  }
  if ((newSampleMask | absentMask | stalledMask) != ALL_SENSORS_MASK ||
      !(newSampleMask || sinceReading.hasElapsed(RETRY_PERIOD_MS))) {
    return false;
  }
  newSampleMask = 0;
  sinceReading.restart();
  return true;
}

}  // namespace color_sensors
