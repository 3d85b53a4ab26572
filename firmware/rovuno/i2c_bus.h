// The I2C bus, with a timeout on each transfer. After a hang, transfers fail until recover().
#pragma once
#include <stdint.h>

namespace i2c_bus {

void begin();

bool write(uint8_t address, const uint8_t* bytes, uint8_t size);
bool write(uint8_t address, uint8_t value);
bool write(uint8_t address, uint8_t reg, uint8_t value);
bool read(uint8_t address, uint8_t reg, void* buffer, uint8_t size);

bool isHung();

// Clears the bus by clocking out a device's unfinished byte. Returns true if the bus is idle.
bool recover();

// Returns the BusFault flags BUS_STUCK and BUS_CLEARED.
uint8_t getFaults();

}  // namespace i2c_bus
