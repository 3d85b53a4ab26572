"""Imports TensorFlow without its startup logs, which look like errors on a computer with no GPU."""

import logging
import os
from pathlib import Path

STDERR_DESCRIPTOR = 2


def load_tensorflow() -> str:
    """Import TensorFlow, and return the type of device that it trains on: "GPU" or "CPU"."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    original_stderr = os.dup(STDERR_DESCRIPTOR)
    try:
        # Some messages are written before any log level applies.
        with Path(os.devnull).open("w") as null_device:
            os.dup2(null_device.fileno(), STDERR_DESCRIPTOR)
        import tensorflow as tf

        gpus = tf.config.list_physical_devices("GPU")
    finally:
        os.dup2(original_stderr, STDERR_DESCRIPTOR)
        os.close(original_stderr)
    logging.getLogger("absl").setLevel(logging.ERROR)
    return "GPU" if gpus else "CPU"
