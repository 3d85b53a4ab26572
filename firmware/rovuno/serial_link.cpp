#include "serial_link.h"

#include <util/crc16.h>

#include "timing.h"

namespace serial_link {

uint8_t damagedCount, lostCount;

namespace {

constexpr uint8_t CRC_BYTES = 2;
// COBS adds one byte, and the delimiters two.
constexpr uint8_t FRAME_OVERHEAD_BYTES = sizeof(FrameHeader) + CRC_BYTES + 3;
constexpr uint8_t MAX_PAYLOAD_BYTES = 8 * sizeof(ColorCounts);
constexpr uint16_t BYTE_TIME_US = 1000000UL / LINK_RATE;

uint8_t rxBuffer[1 + sizeof(Packet) + CRC_BYTES];
uint8_t rxSize;  // sizeof(rxBuffer) + 1 marks an oversized frame
uint8_t sequence, expectedSequence;
bool hasExpectedSequence;
uint32_t drainTimeUs;
Stopwatch sinceSend;

uint16_t computeCrc(const uint8_t* bytes, uint8_t size) {
  uint16_t crc = 0xFFFF;
  while (size--) crc = _crc_xmodem_update(crc, *bytes++);
  return crc;
}

// Decodes COBS in place, leaving the body at rxBuffer + 1. A code byte is the offset of the next.
bool decodeCobs(uint8_t size) {
  uint16_t next = rxBuffer[0];
  while (next < size) {
    const uint8_t offset = rxBuffer[next];
    rxBuffer[next] = 0;
    next += offset;
  }
  return next == size;
}

bool isValidPayloadSize(uint8_t type, uint8_t size) {
  return (type == PACKET_IDENTIFY && size == 0) ||
         (type == PACKET_SETTINGS && size == sizeof(SettingsPacket)) ||
         (type == PACKET_DRIVE && size == sizeof(DrivePacket));
}

bool decodeFrame(uint8_t size) {
  constexpr uint8_t EMPTY_FRAME_BYTES = 1 + sizeof(FrameHeader) + CRC_BYTES;
  return size >= EMPTY_FRAME_BYTES && size <= sizeof(rxBuffer) && decodeCobs(size) &&
         isValidPayloadSize(rxBuffer[1], size - EMPTY_FRAME_BYTES) &&
         computeCrc(rxBuffer + 1, size - 1) == 0;
}

}  // namespace

void begin() { Serial.begin(BAUD); }

bool receive(Packet& packet) {
  const uint8_t received = Serial.read();
  if (received) {
    if (rxSize < sizeof(rxBuffer)) rxBuffer[rxSize] = received;
    if (rxSize <= sizeof(rxBuffer)) rxSize++;
    return false;
  }
  const uint8_t size = rxSize;
  rxSize = 0;
  if (size == 0) return false;
  if (!decodeFrame(size)) {
    damagedCount++;
    return false;
  }
  memcpy(&packet, rxBuffer + 1, sizeof(packet));
  if (hasExpectedSequence) lostCount += packet.header.sequence - expectedSequence;
  expectedSequence = packet.header.sequence + 1;
  hasExpectedSequence = true;
  return true;
}

void resetSequence() { hasExpectedSequence = false; }

bool canSend(uint8_t size) { return Serial.availableForWrite() >= size + FRAME_OVERHEAD_BYTES; }

bool isBusy() { return int32_t(drainTimeUs - micros()) > MAX_IDLE_BACKLOG_US; }

bool isHeartbeatDue() { return sinceSend.hasElapsed(HEARTBEAT_PERIOD_MS); }

void send(PacketType type, const void* payload, uint8_t size) {
  uint8_t frame[FRAME_OVERHEAD_BYTES + MAX_PAYLOAD_BYTES];
  uint8_t* const body = frame + 2;
  const FrameHeader header = {type, sequence++, uint16_t(millis())};
  memcpy(body, &header, sizeof(header));
  memcpy(body + sizeof(header), payload, size);
  uint8_t* end = body + sizeof(header) + size;
  const uint16_t crc = computeCrc(body, end - body);
  *end++ = highByte(crc);
  *end++ = lowByte(crc);
  frame[0] = frame[1] = *end = 0;
  // Encode COBS from the end: each zero is replaced by the offset of the next zero.
  for (uint8_t *cursor = end - 1, *nextZero = end; cursor > frame; cursor--) {
    if (*cursor == 0) {
      *cursor = nextZero - cursor;
      nextZero = cursor;
    }
  }
  const uint32_t now = micros();
  if (int32_t(drainTimeUs - now) < 0) drainTimeUs = now;
  drainTimeUs += uint32_t(size + FRAME_OVERHEAD_BYTES) * BYTE_TIME_US;
  sinceSend.restart();
  Serial.write(frame, size + FRAME_OVERHEAD_BYTES);
}

}  // namespace serial_link
