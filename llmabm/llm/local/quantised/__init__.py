"""``dtype=int8`` and ``int4``: a transformers model whose linear layers run on ONNX Runtime's integer kernels."""

import os

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
