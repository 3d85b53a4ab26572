"""Trains a policy on a dataset and exports it. Most of these modules import TensorFlow."""

import os
import platform

# TensorFlow reads this variable at import. By default it enables oneDNN only on server processors,
# although oneDNN also trains faster on the others.
if platform.machine() in ("x86_64", "AMD64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
