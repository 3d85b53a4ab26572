// The packets, which are the payloads of frames. robot_bridge/protocol/messages.py declares the
// same layouts.
#pragma once
#include <stdint.h>

constexpr uint8_t PROTOCOL_VERSION = 1;
constexpr int16_t MAX_DUTY = 255;

enum PacketType : uint8_t {
  PACKET_HELLO = 0x01,
  PACKET_STATUS = 0x02,
  PACKET_HEARTBEAT = 0x03,
  PACKET_COLOR = 0x04,
  PACKET_RANGE = 0x05,
  PACKET_IDENTIFY = 0x81,
  PACKET_SETTINGS = 0x82,
  PACKET_DRIVE = 0x83,
};

enum BusFault : uint8_t { BUS_STUCK = 1, BUS_CLEARED = 2, SHIELD_UNRESPONSIVE = 4 };
enum ButtonEvent : uint8_t { NO_EVENT, START, STOP, HOLD };

// avr-gcc adds no padding, so each struct's memory layout is its wire format.
struct HelloPacket {
  uint8_t version, isVirtual, isSteered, motorDriver, colorSensorCount, sonarMask;
  uint8_t hasButton, hasLed;
  uint16_t linkRate;  // bytes/s
};

struct SettingsPacket {
  uint16_t integrationSteps;
  uint8_t gain, armed, ledPattern;
};

struct StatusPacket {
  SettingsPacket settings;
  uint8_t absentColorMask, stalledColorMask, stuckSonarMask, busFaults;
  uint8_t lastButtonEvent, buttonEventCount;
  uint8_t damagedCount, lostCount, staleCount;
};

struct ColorCounts {
  uint16_t red, green, blue, clear;
};

constexpr uint16_t TOO_NEAR = 0, NO_ECHO = 0x3FFE, ECHO_FAULT = 0x3FFF;
struct RangePacket {
  uint16_t distanceMm : 14;
  uint16_t sonarIndex : 2;
};

struct DrivePacket {
  int16_t first, second;
};

struct FrameHeader {
  uint8_t type, sequence;
  uint16_t timeMs;  // the Uno's clock; the host echoes the latest value that it has received
};

struct Packet {
  FrameHeader header;
  union {
    SettingsPacket settings;
    DrivePacket drive;
  };
};
