"""Switches ONNX Runtime's telemetry off, when Labelfront or its runtime is imported.

ONNX Runtime reads the variable once, on its import. Without it, the import alone writes a device id
into the user's home, and starts a thread that reports to Microsoft. No later call stops it.
"""

import os
import sys

_SWITCH = "ORT_DISABLE_TELEMETRY"

STARTED_EARLIER = "onnxruntime" in sys.modules and os.environ.get(_SWITCH) != "1"
ADVICE = (
    "This program imported onnxruntime before Labelfront, so ONNX Runtime reports to Microsoft "
    f"that it has started. To stop that, set {_SWITCH}=1 or import Labelfront first."
)

os.environ[_SWITCH] = "1"
