"""The arbiter: selects the command source, and limits its commands near obstacles."""
