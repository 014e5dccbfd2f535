"""ONNX Runtime, as frozen layers and exports both use it. No torch is imported."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

RUNTIME_OPERATORS = "com.microsoft"
LARGEST_WEIGHT = 63  # with 127, the sums of a CPU without VNNI would overflow


def open_session(graph: bytes, files: Mapping[str, bytes] | None = None) -> Any:
    """On one thread. `files` are those that the graph names for its weights.

    From a path, the library would map them, so that Windows could not delete them. Some of its
    releases also refuse the links of the Hub's cache.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or the library reports its use online
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # or each session would keep its largest pass's memory
    options.log_severity_level = 4  # its errors are raised too
    if files:
        contents = list(files.values())
        options.add_external_initializers_from_files_in_memory(
            list(files), contents, list(map(len, contents))
        )
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def rounded(matrix: np.ndarray, axis: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and the size of a step, which is one along `axis`."""
    steps = np.abs(matrix).max(axis=axis, keepdims=True).clip(min=1e-12) / largest
    return (matrix / steps).round().astype(np.int8), steps
