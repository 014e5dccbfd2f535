"""From a float32 graph to one whose large matrices are int8.

A few channels of an encoder's states are far larger than the rest, and one scale for a text's
states would round the rest away. So each channel is first centred and narrowed, and the weights
take that up (SmoothQuant, Xiao et al., 2023):  x W = ((x − mean) / s) (s W) + mean W.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from dissensus.data.inputs import Text
from dissensus.encoder.runtime import LARGEST_WEIGHT, RUNTIME_OPERATORS, rounded
from dissensus.serving.export.graph import GRAPH, INPUT, Graph, session_of
from dissensus.serving.export.tracing import save_graph

LARGEST_EMBEDDING = 127
LEAST_ROWS = 1024  # a shorter table, such as that of positions, stays float32


class Channels(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray


def quantised(graph: Graph, texts: Sequence[Text], folder: Path) -> Graph:
    """`texts` show how the channels vary."""
    model = onnx.load(graph.folder / GRAPH)
    matrices = {tensor.name: tensor for tensor in model.graph.initializer if len(tensor.dims) == 2}

    def is_product(node: NodeProto) -> bool:
        return node.op_type == "MatMul" and node.input[1] in matrices

    def is_lookup(node: NodeProto) -> bool:
        is_table = node.op_type == "Gather" and node.input[0] in matrices
        by_row = all(axis.i == 0 for axis in node.attribute)
        return is_table and by_row and matrices[node.input[0]].dims[0] > LEAST_ROWS

    inputs = sorted({node.input[0] for node in model.graph.node if is_product(node)})
    rewritten = Rewritten(_channels(graph, inputs, texts))
    for node in model.graph.node:
        if is_product(node):
            rewritten.product(node, numpy_helper.to_array(matrices[node.input[1]]))
        elif is_lookup(node):
            rewritten.lookup(node, numpy_helper.to_array(matrices[node.input[0]]))
        else:
            rewritten.nodes.append(node)
    save_graph(rewritten.in_place_of(model), folder)
    return Graph(
        graph.task, folder, graph.tokenizer, graph.slices(), graph.max_length, graph.span_tagger
    )


class Rewritten:
    """The nodes and the new constants of the int8 graph, as they are made."""

    def __init__(self, channels: dict[str, Channels]) -> None:
        self.channels = channels
        self.nodes: list[NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._narrowed: dict[str, str] = {}  # queries, keys and values share their input

    def product(self, node: NodeProto, weights: np.ndarray) -> None:
        source = node.input[0]
        mean, scale = self.channels[source]
        if source not in self._narrowed:
            centred = self._node("Sub", source, self._constant(mean))
            self._narrowed[source] = self._node("Mul", centred, self._constant(1 / scale))
        whole, steps = rounded(weights * scale[:, None], axis=0, largest=LARGEST_WEIGHT)
        whole_name, steps_name, bias = map(self._constant, (whole, steps[0], mean @ weights))
        inputs = [self._narrowed[source], whole_name, steps_name, "", bias]
        self.nodes.append(
            helper.make_node("DynamicQuantizeMatMul", inputs, node.output, domain=RUNTIME_OPERATORS)
        )

    def lookup(self, node: NodeProto, table: np.ndarray) -> None:
        whole, steps = (
            self._node("Gather", self._constant(part), node.input[1])
            for part in rounded(table, axis=1, largest=LARGEST_EMBEDDING)
        )
        rows = self._node("Cast", whole, to=onnx.TensorProto.FLOAT)
        self.nodes.append(helper.make_node("Mul", [rows, steps], node.output))

    def in_place_of(self, model: onnx.ModelProto) -> onnx.ModelProto:
        old, used = model.graph, {name for node in self.nodes for name in node.input}
        constants = [tensor for tensor in old.initializer if tensor.name in used] + self.constants
        graph = helper.make_graph(self.nodes, old.name, old.input, old.output, constants)
        operators = [*model.opset_import, helper.make_opsetid(RUNTIME_OPERATORS, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=model.ir_version)

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def _node(self, operator: str, *inputs: str, to: int | None = None) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], to=to))
        return output


def _channels(graph: Graph, names: list[str], texts: Sequence[Text]) -> dict[str, Channels]:
    """Of the graph's values with those names. The scale is the root of a channel's reach."""
    tapped = onnx.load(graph.folder / GRAPH, load_external_data=False)
    tapped.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = session_of(graph.folder, tapped.SerializeToString())
    seen: dict[str, list[list[np.ndarray]]] = {name: [] for name in names}
    for tokens in graph.tokenizer.cut(texts, graph.max_length)[0]:
        tapped_values = session.run(names, {INPUT: tokens.astype(np.int64)})
        for name, values in zip(names, tapped_values, strict=True):
            rows = values.reshape(-1, values.shape[-1])
            seen[name].append([rows.mean(axis=0), rows.min(axis=0), rows.max(axis=0)])
    channels = {}
    for name, by_text in seen.items():
        means, lowest, highest = np.swapaxes(by_text, 0, 1)
        mean = means.mean(axis=0)
        reach = np.maximum(highest.max(axis=0) - mean, mean - lowest.min(axis=0))
        channels[name] = Channels(mean, np.sqrt(reach.clip(min=np.median(reach) + 1e-6)))
    return channels
