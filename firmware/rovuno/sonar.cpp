#include "sonar.h"

#include "timing.h"

namespace sonar {

uint8_t stuckMask;

namespace {

constexpr uint8_t MAX_SONARS = 4, FRONT = 0, NO_SONAR = MAX_SONARS;
// The front sonar uses every second time slot, so no sonar is triggered twice within 60 ms.
constexpr uint32_t TIME_SLOT_US = 30000;
constexpr uint8_t MIN_CYCLE_SLOTS = 2;  // the data sheet requires 60 ms between pings of one module
constexpr uint8_t TRIGGER_PULSE_US = 12;
constexpr uint16_t ECHO_US_PER_METER = 5800;
constexpr uint16_t MIN_RANGE_MM = 20, MAX_RANGE_MM = 4000;
constexpr uint32_t MAX_ECHO_US = uint32_t(MAX_RANGE_MM) * ECHO_US_PER_METER / 1000;
constexpr uint16_t STUCK_TIMEOUT_MS = 250;  // some modules stay high for 200 ms without an echo

enum State : uint8_t { IDLE, TRIGGERED, ECHO_STARTED, ECHO_ENDED };

volatile State state;
volatile uint32_t riseTimeUs, fallTimeUs;
volatile uint8_t* volatile echoPort;
volatile uint8_t echoMask;
uint8_t activeIndex;
uint8_t idleSlots[MAX_SONARS];  // since each sonar was last selected
uint32_t slotStartUs;
Stopwatch sinceTrigger[MAX_SONARS];

// A module that holds its echo pin after a ping with no echo cannot be triggered. One that holds it
// for too long is ready, so that its slot reports the fault.
bool isReady(uint8_t index) {
  return idleSlots[index] >= MIN_CYCLE_SLOTS &&
         (!digitalRead(ECHO_PINS[index]) || sinceTrigger[index].hasElapsed(STUCK_TIMEOUT_MS));
}

// Returns the front sonar if it is ready, or else the ready one that has waited longest.
uint8_t selectNextSonar() {
  uint8_t selected = NO_SONAR;
  for (uint8_t index = 0; index < MAX_SONARS; index++) {
    if (!bitRead(INSTALLED_MASK, index)) continue;
    idleSlots[index]++;
    if (selected == FRONT || !isReady(index)) continue;
    if (selected == NO_SONAR || idleSlots[index] > idleSlots[selected]) selected = index;
  }
  if (selected != NO_SONAR) idleSlots[selected] = 0;
  return selected;
}

void sendTriggerPulse() {
  echoPort = portInputRegister(digitalPinToPort(ECHO_PINS[activeIndex]));
  echoMask = digitalPinToBitMask(ECHO_PINS[activeIndex]);
  state = TRIGGERED;
  digitalWrite(TRIGGER_PINS[activeIndex], HIGH);
  delayMicroseconds(TRIGGER_PULSE_US);
  digitalWrite(TRIGGER_PINS[activeIndex], LOW);
}

uint16_t computeDistanceMm(uint32_t widthUs) {
  if (widthUs > MAX_ECHO_US) return NO_ECHO;
  const uint16_t distance = widthUs * 1000 / ECHO_US_PER_METER;
  return distance < MIN_RANGE_MM ? TOO_NEAR : distance;
}

bool finishMeasurement(RangePacket& range, uint16_t result) {
  state = IDLE;
  range = {result, activeIndex};
  bitWrite(stuckMask, activeIndex, result == ECHO_FAULT);
  return true;
}

}  // namespace

void begin() {
  for (uint8_t index = 0; index < MAX_SONARS; index++) {
    if (!bitRead(INSTALLED_MASK, index)) continue;
    const uint8_t pin = ECHO_PINS[index];
    idleSlots[index] = MIN_CYCLE_SLOTS;
    pinMode(TRIGGER_PINS[index], OUTPUT);
    pinMode(pin, INPUT_PULLUP);  // so that a loose wire reads as stuck, not as noise
    *digitalPinToPCMSK(pin) |= _BV(digitalPinToPCMSKbit(pin));
    PCICR |= _BV(digitalPinToPCICRbit(pin));
  }
}

bool poll(RangePacket& range) {
  if (!INSTALLED_MASK) return false;
  const State snapshot = state;
  if (snapshot == ECHO_ENDED) {
    return finishMeasurement(range, computeDistanceMm(fallTimeUs - riseTimeUs));
  }
  const uint32_t now = micros();
  const bool hasSlotEnded = now - slotStartUs >= TIME_SLOT_US;
  if (snapshot == ECHO_STARTED && (hasSlotEnded || now - riseTimeUs > MAX_ECHO_US) &&
      state == ECHO_STARTED) {
    return finishMeasurement(range, NO_ECHO);
  }
  if (!hasSlotEnded || snapshot == ECHO_STARTED) return false;
  if (snapshot == TRIGGERED) return finishMeasurement(range, ECHO_FAULT);
  slotStartUs = now;
  activeIndex = selectNextSonar();
  if (activeIndex == NO_SONAR) return false;
  if (digitalRead(ECHO_PINS[activeIndex])) return finishMeasurement(range, ECHO_FAULT);
  sinceTrigger[activeIndex].restart();
  sendTriggerPulse();
  return false;
}

ISR(PCINT0_vect) {
  if (state == TRIGGERED && (*echoPort & echoMask)) {
    riseTimeUs = micros();
    state = ECHO_STARTED;
  } else if (state == ECHO_STARTED && !(*echoPort & echoMask)) {
    fallTimeUs = micros();
    state = ECHO_ENDED;
  }
}
ISR(PCINT1_vect, ISR_ALIASOF(PCINT0_vect));
ISR(PCINT2_vect, ISR_ALIASOF(PCINT0_vect));

}  // namespace sonar
