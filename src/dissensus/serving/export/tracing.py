"""Trace a trained network into a float32 ONNX graph."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx.external_data_helper import set_external_data
from torch import Tensor, nn

from dissensus.errors import DissensusError
from dissensus.serving.export.graph import GRAPH, INPUT, OUTPUT, TAGS, WEIGHTS, Graph
from dissensus.training.estimator import Multitask

PROBE = "Some words, of several kinds: 12 in all! "
TOLERANCE = 1e-3
MIN_EXTERNAL_BYTES = 1024


class OneText(nn.Module):
    """The whole network applied to one text, through transformers' own forward pass."""

    def __init__(self, model: Multitask) -> None:
        super().__init__()
        self.network, self.joined = model.network, model.joined
        self.pretrained = model.network.encoder.pretrained  # so that its weights are parameters
        self.taggers = [model.span_tagger.name] if model.span_tagger else []

    def forward(self, tokens: Tensor) -> list[Tensor]:
        """Map (tokens, 4) to the heads' outputs, followed by any tagger's."""
        outputs = self.network.unpadded(tokens[None], self.network.heads)
        return [self.joined(outputs)[0], *(outputs[name][0] for name in self.taggers)]


def traced(model: Multitask, fields: int, folder: Path) -> Graph:
    """Trace the model on the longest possible text, and check the graph on shorter ones too.

    On a short text, the trace would leave out the mask of sliding-window attention. The model is
    left on the CPU.
    """
    network, tokenizer = OneText(model).cpu().eval(), model.network.encoder.tokenizer
    texts = [(text,) * fields for text in (PROBE * model.max_length, "a", PROBE)]
    probes, _ = tokenizer.cut(texts, model.max_length)
    slices, encoder = model.slices(), network.pretrained.model
    attention = encoder.config._attn_implementation
    try:
        encoder.set_attn_implementation("eager")  # Qwen3's fused attention cannot be traced
        save_graph(_trace(network, probes[0]), folder)
        encoder.set_attn_implementation(attention)
        graph = Graph(model.task, folder, tokenizer, slices, model.max_length, model.span_tagger)
        for tokens in probes:
            pairs = zip(graph.run(tokens), network(torch.from_numpy(tokens).long()), strict=True)
            if not all(np.allclose(a, b.numpy(), TOLERANCE, TOLERANCE) for a, b in pairs):
                raise ValueError("the graph's outputs differ from the model's")
    except OSError:
        raise
    except Exception as error:  # a user's own head can raise anything
        head, reason = model.head.task, str(error).strip().partition("\n")[0]
        raise DissensusError(
            f"The {model.network.encoder.config.model_type} encoder with the head "
            f'"{head.module or head.kind}" cannot be exported ({reason}). Serve the run itself.'
        ) from None
    return graph


def save_graph(graph: onnx.ModelProto, folder: Path) -> None:
    """Save a graph with its weights in an external file, which has no size limit."""
    for tensor in graph.graph.initializer:  # `onnx.save` would use the working directory
        if tensor.ByteSize() >= MIN_EXTERNAL_BYTES:
            set_external_data(tensor, WEIGHTS)
    onnx.save(graph, folder / GRAPH)


def _trace(network: OneText, tokens: np.ndarray) -> onnx.ModelProto:
    outputs = [OUTPUT, TAGS][: 1 + len(network.taggers)]
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.from_numpy(tokens).long(),),
            str(Path(scratch) / GRAPH),
            input_names=[INPUT],
            output_names=outputs,
            dynamic_axes={name: {0: "length"} for name in (INPUT, *outputs[1:])},
            opset_version=20,
            dynamo=False,  # the newer exporter takes six times as long, and needs another package
        )
        return onnx.load(Path(scratch) / GRAPH)
