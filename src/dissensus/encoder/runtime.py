"""ONNX Runtime, as frozen layers and exports both use it. No torch is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dissensus.environment import environment_defaults

RUNTIME_OPERATORS = "com.microsoft"
LARGEST_WEIGHT = 63  # with 127, the sums of a CPU without VNNI would overflow


def open_session(graph: bytes, files: Mapping[str, bytes] | None = None) -> Any:
    """Open a single-threaded session. `files` holds the graph's external weights, by name.

    Given a path, ONNX Runtime would memory-map them, so that Windows could not delete them. Some
    of its releases also refuse the symbolic links of the Hub's cache.
    """
    with environment_defaults(ORT_DISABLE_TELEMETRY="1"):  # or it reports its use online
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
    """Quantise a matrix to int8. Also return the scales, which are constant along `axis`."""
    steps = np.abs(matrix).max(axis=axis, keepdims=True).clip(min=1e-12) / largest
    return (matrix / steps).round().astype(np.int8), steps
