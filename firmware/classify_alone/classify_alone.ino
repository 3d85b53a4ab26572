// Classifies the colour under one TCS34725 without a computer. Prints "red,green,blue,clear,name"
// for each sample, at 115200 baud. First export your model into this directory:
//   rovuno color export colors.json -o color_model.h
#include <Wire.h>

#include "color_model.h"

constexpr uint8_t MULTIPLEXER_CHANNEL = 0;  // ignored if there is no multiplexer
constexpr uint8_t MULTIPLEXER_ADDRESS = 0x70, SENSOR_ADDRESS = 0x29;
// Registers, with the command and auto-increment bits set.
constexpr uint8_t ENABLE = 0xA0, ATIME = 0xA1, PERSISTENCE = 0xAC, CONTROL = 0xAF;
constexpr uint8_t STATUS = 0xB3, DATA = 0xB4, CLEAR_INTERRUPT = 0xE6;
constexpr uint8_t POWER_ON = 0x01, ADC_ENABLE = 0x02, INTERRUPT = 0x10;
constexpr uint8_t GAIN_CODE = COLOR_GAIN == 1 ? 0 : COLOR_GAIN == 4 ? 1 : COLOR_GAIN == 16 ? 2 : 3;
constexpr uint16_t SAMPLE_TIMEOUT_MS = 1500;  // the longest cycle takes 0.62 s

// Unsigned: an Uno's `int` would turn counts over 32767 negative.
struct Counts {
  uint16_t clear, red, green, blue;
};

uint32_t lastSampleMs;

bool writeByte(uint8_t address, uint8_t value) {
  Wire.beginTransmission(address);
  Wire.write(value);
  return Wire.endTransmission() == 0;
}

void setRegister(uint8_t reg, uint8_t value) {
  Wire.beginTransmission(SENSOR_ADDRESS);
  Wire.write(reg);
  Wire.write(value);
  Wire.endTransmission();
}

bool readRegisters(uint8_t reg, void* buffer, uint8_t size) {
  return writeByte(SENSOR_ADDRESS, reg) && Wire.requestFrom(SENSOR_ADDRESS, size) == size &&
         Wire.readBytes(static_cast<uint8_t*>(buffer), size) == size;
}

// The interrupt flag works with the INT pin disabled, which keeps an LED that is wired to it lit.
void startSensor(bool isInterruptPinEnabled) {
  writeByte(MULTIPLEXER_ADDRESS, _BV(MULTIPLEXER_CHANNEL));
  setRegister(ENABLE, POWER_ON);
  setRegister(ATIME, 256 - COLOR_STEPS);
  setRegister(CONTROL, GAIN_CODE);
  setRegister(PERSISTENCE, 0);  // set the interrupt flag after every cycle
  delay(3);
  writeByte(SENSOR_ADDRESS, CLEAR_INTERRUPT);
  setRegister(ENABLE, POWER_ON | ADC_ENABLE | (isInterruptPinEnabled ? INTERRUPT : 0));
  lastSampleMs = millis();
}

// Returns true once for each new sample.
bool readSample(Counts& counts) {
  uint8_t status;
  return readRegisters(STATUS, &status, 1) && (status & INTERRUPT) &&
         readRegisters(DATA, &counts, sizeof(counts)) &&
         writeByte(SENSOR_ADDRESS, CLEAR_INTERRUPT);
}

void printCount(uint16_t count) {
  Serial.print(count);
  Serial.print(',');
}

void setup() {
  Serial.begin(115200);
  Wire.begin();
  Wire.setClock(400000);
  Wire.setWireTimeout(2000, true);
  startSensor(false);
}

void loop() {
  Counts counts;
  if (readSample(counts)) {
    lastSampleMs = millis();
    const int8_t color = classifyColor(counts.red, counts.green, counts.blue, counts.clear);
    printCount(counts.red);
    printCount(counts.green);
    printCount(counts.blue);
    printCount(counts.clear);
    Serial.println(color == COLOR_UNSURE ? "unsure" : COLOR_NAMES[color]);
  } else if (millis() - lastSampleMs > SAMPLE_TIMEOUT_MS) {
    Serial.println(F("The colour sensor gives no samples; check its wiring."));
    static bool isInterruptPinEnabled;  // every second retry enables it, in case a clone needs that
    isInterruptPinEnabled = !isInterruptPinEnabled;
    startSensor(isInterruptPinEnabled);
  }
}
