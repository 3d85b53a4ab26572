"""The wire protocol between the host and the Uno. docs/protocol.md specifies it."""
