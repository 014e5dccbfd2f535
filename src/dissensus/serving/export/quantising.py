"""Quantise the large matrices of a float32 ONNX graph to int8.

A few channels of an encoder's activations are far larger than the rest, and ONNX Runtime's one
scale for each tensor would round the rest away. So each channel is first centred and scaled, and
the weights compensate (SmoothQuant, Xiao et al., 2023):  x W = ((x − mean) / s) (s W) + mean W.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dissensus.data.inputs import Text
from dissensus.encoder.runtime import LARGEST_WEIGHT, RUNTIME_OPERATORS, rounded
from dissensus.serving.export.graph import GRAPH, INPUT, Graph, session_of
from dissensus.serving.export.tracing import save_graph

CALIBRATION_TEXTS = 32
MIN_EMBEDDINGS = 1024  # a shorter table, such as that of positions, stays float32


def quantised(graph: Graph, texts: Sequence[Text], folder: Path) -> Graph:
    """Write an int8 copy of a graph to `folder`, calibrated on a sample of `texts`."""
    model = onnx.load(graph.folder / GRAPH)
    old, nodes, constants = model.graph, list[onnx.NodeProto](), list(model.graph.initializer)
    matrices = {tensor.name: tensor for tensor in constants if len(tensor.dims) == 2}

    def add(operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Append a node whose inputs are names or constant arrays. Return its output's name."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(value, f"constant{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        output = output or f"value{len(nodes)}"
        nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    products = [node for node in old.node if node.op_type == "MatMul" and node.input[1] in matrices]
    channels = _channels(graph, sorted({node.input[0] for node in products}), texts)
    smoothed: dict[str, str] = {}  # queries, keys and values share their input
    for node in old.node:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            source, weights = node.input[0], numpy_helper.to_array(matrices[node.input[1]])
            mean, scale = channels[source]
            if source not in smoothed:
                smoothed[source] = add("Mul", add("Sub", source, mean), 1 / scale)
            integers, steps = rounded(weights * scale[:, None], axis=0, largest=LARGEST_WEIGHT)
            inputs = smoothed[source], integers, steps[0], "", mean @ weights
            add("DynamicQuantizeMatMul", *inputs, output=node.output[0], domain=RUNTIME_OPERATORS)
        elif _is_embedding(node, matrices):
            table, ids = numpy_helper.to_array(matrices[node.input[0]]), node.input[1]
            integers, steps = rounded(table, axis=1, largest=127)
            rows = add("Cast", add("Gather", integers, ids), to=onnx.TensorProto.FLOAT)
            add("Mul", rows, add("Gather", steps, ids), output=node.output[0])
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    constants = [tensor for tensor in constants if tensor.name in used]
    new = helper.make_graph(nodes, old.name, old.input, old.output, constants)
    opsets = [*model.opset_import, helper.make_opsetid(RUNTIME_OPERATORS, 1)]
    save_graph(helper.make_model(new, opset_imports=opsets, ir_version=model.ir_version), folder)
    return replace(graph, folder=folder)


def _is_embedding(node: onnx.NodeProto, matrices: dict[str, onnx.TensorProto]) -> bool:
    if node.op_type != "Gather" or node.input[0] not in matrices:
        return False
    by_row = all(axis.i == 0 for axis in node.attribute)
    return by_row and matrices[node.input[0]].dims[0] > MIN_EMBEDDINGS


def _channels(graph: Graph, names: list[str], texts: Sequence[Text]) -> dict[str, Any]:
    """Return the mean and the scale of each channel of the named tensors, over some texts."""
    tapped = onnx.load(graph.folder / GRAPH, load_external_data=False)
    tapped.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session, statistics = session_of(graph.folder, tapped.SerializeToString()), []
    sample = texts[:: max(len(texts) // CALIBRATION_TEXTS, 1)][:CALIBRATION_TEXTS]
    for tokens in graph.tokenizer.cut(sample, graph.max_length)[0]:
        tensors = session.run(names, {INPUT: tokens.astype(np.int64)})
        rows = (tensor.reshape(-1, tensor.shape[-1]) for tensor in tensors)
        statistics.append([(r.mean(axis=0), r.min(axis=0), r.max(axis=0)) for r in rows])
    channels = {}
    for name, *by_text in zip(names, *statistics, strict=True):
        means, lowest, highest = np.swapaxes(by_text, 0, 1)
        mean = means.mean(axis=0)
        deviation = np.maximum(highest.max(axis=0) - mean, mean - lowest.min(axis=0))
        channels[name] = mean, np.sqrt(deviation.clip(min=np.median(deviation) + 1e-6))
    return channels
