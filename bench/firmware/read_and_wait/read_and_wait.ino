// The baseline: three TCS34725 read as Adafruit's library reads them, four words at 100 kHz and
// then a sleep of one integration time, here 9.6 ms. It prints one line per reading of all three.
#include <Wire.h>

constexpr uint8_t MULTIPLEXER_ADDRESS = 0x70, SENSOR_ADDRESS = 0x29, COMMAND = 0x80;
constexpr uint8_t ENABLE = 0x00, ATIME = 0x01, DATA = 0x14, RUNNING = 0x03;
constexpr uint8_t SENSOR_COUNT = 3, INTEGRATION_STEPS = 4;

void writeBytes(uint8_t address, uint8_t first, int16_t second = -1) {
  Wire.beginTransmission(address);
  Wire.write(first);
  if (second >= 0) Wire.write(second);
  Wire.endTransmission();
}

void setup() {
  Serial.begin(115200);
  Wire.begin();
  for (uint8_t sensor = 0; sensor < SENSOR_COUNT; sensor++) {
    writeBytes(MULTIPLEXER_ADDRESS, _BV(sensor));
    writeBytes(SENSOR_ADDRESS, COMMAND | ATIME, 256 - INTEGRATION_STEPS);
    writeBytes(SENSOR_ADDRESS, COMMAND | ENABLE, RUNNING);
  }
}

void loop() {
  for (uint8_t sensor = 0; sensor < SENSOR_COUNT; sensor++) {
    writeBytes(MULTIPLEXER_ADDRESS, _BV(sensor));
    for (uint8_t reg = DATA; reg < DATA + 8; reg += 2) {
      writeBytes(SENSOR_ADDRESS, COMMAND | reg);
      Wire.requestFrom(SENSOR_ADDRESS, uint8_t(2));
    }
    delay(INTEGRATION_STEPS * 12 / 5 + 1);
  }
  Serial.println();
}
