"""A model of one direction of a BLE UART module's radio link."""

from robot_bridge.protocol.timing import BLE_PACKET_BYTES, BLE_PACKET_INTERVAL


class RadioChannel:
    """A byte queue that delivers one 20-byte packet per `interval` seconds, unless `stalled`."""

    def __init__(self, interval=BLE_PACKET_INTERVAL):
        self.queue = bytearray()
        self.stalled = False
        self._interval = interval
        self._slot_index = None

    def __call__(self, data, now):
        """Enqueue `data`, and return the bytes that are delivered at `now`."""
        self.queue += data
        previous_index, self._slot_index = self._slot_index, int(now / self._interval)
        if self.stalled or previous_index == self._slot_index:
            return b""
        packet = bytes(self.queue[:BLE_PACKET_BYTES])
        del self.queue[:BLE_PACKET_BYTES]
        return packet
