"""Byte streams to the Uno: USB serial and BLE UART."""
