"""Routes, and the tracking of route progress from tape colours."""
