"""Typed status records, one module per node. On the wire each is a DiagnosticStatus."""
