// Frames on the serial port: a header, a CRC-16, COBS encoding and zero delimiters.
#pragma once
#include "protocol.h"

namespace serial_link {

void begin();

// Reads one byte from the port. Returns true, and fills `packet`, if it completed a valid frame.
bool receive(Packet& packet);

// Returns whether a payload of `size` bytes can be sent without blocking.
bool canSend(uint8_t size);

// Returns whether the rate limiter's backlog exceeds MAX_IDLE_BACKLOG_US.
bool isBusy();

// Returns whether nothing was sent for HEARTBEAT_PERIOD_MS, so the host needs a newer timestamp.
bool isHeartbeatDue();

void send(PacketType type, const void* payload, uint8_t size);

// Accepts any next sequence number without counting a loss. Call it when the host restarts.
void resetSequence();

extern uint8_t damagedCount, lostCount;

}  // namespace serial_link
