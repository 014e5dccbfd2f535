"""From a trained network to a float32 ONNX graph."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnx.external_data_helper import set_external_data
from torch import Tensor, nn

from dissensus.encoder.packed.packing import pack
from dissensus.errors import DissensusError
from dissensus.serving.export.graph import GRAPH, INPUT, OUTPUT, TAGS, WEIGHTS, Graph
from dissensus.training.estimator import Multitask

OPSET = 20
PROBE = "Some words, of several kinds: 12 in all! "
TOLERANCE = 1e-3
LEAST_EXTERNAL = 1024  # bytes


class OneText(nn.Module):
    """The library's own pass, which every family of encoder has, and then the heads."""

    def __init__(self, model: Multitask) -> None:
        super().__init__()
        self.network, self.joined = model.network, model.joined
        self.taggers = [model.span_tagger.name] if model.span_tagger else []

    def forward(self, tokens: Tensor) -> list[Tensor]:
        """(tokens, 4) to the heads' outputs, then any tagger's."""
        return self._finished(self.network.plain(tokens[None], self.network.heads))

    def as_trained(self, tokens: np.ndarray) -> list[Tensor]:
        """The same by the run's own path, in float32."""
        return self._finished(self.network(pack([tokens]), self.network.heads))

    def _finished(self, outputs: dict[str, Tensor]) -> list[Tensor]:
        return [self.joined(outputs)[0], *(outputs[name][0] for name in self.taggers)]


def traced(model: Multitask, fields: int, folder: Path) -> Graph:
    """A trace follows one text: the longest, or a sliding window's mask would be left out.

    The graph is then checked on that and on shorter ones.
    """
    network, tokenizer = OneText(model).cpu().eval(), model.network.encoder.tokenizer
    texts = [(text,) * fields for text in (PROBE * model.max_length, "a", PROBE)]
    probes, _ = tokenizer.cut(texts, model.max_length)
    slices = model.slices()
    try:
        with _plain_attention(model.network.encoder.model):
            save_graph(_trace(network, probes[0]), folder)
        graph = Graph(model.task, folder, tokenizer, slices, model.max_length, model.span_tagger)
        for tokens in probes:
            pairs = zip(graph.run(tokens), network.as_trained(tokens), strict=True)
            if not all(np.allclose(a, b.numpy(), TOLERANCE, TOLERANCE) for a, b in pairs):
                raise ValueError("the graph's outputs differ from the model's")
    except OSError:
        raise
    except Exception as error:  # a head can be anyone's code, and can fail in any way
        head, reason = model.head.task, str(error).strip().partition("\n")[0]
        raise DissensusError(
            f"The {model.network.encoder.config.model_type} encoder with the head "
            f'"{head.module or head.kind}" cannot be exported ({reason}). Serve the run itself.'
        ) from None
    finally:
        network.to(model.hardware.device)
    return graph


def save_graph(graph: onnx.ModelProto, folder: Path) -> None:
    """The weights get a file of their own, which has no limit of size."""
    for tensor in graph.graph.initializer:  # `onnx.save` would look for it in the working folder
        if tensor.ByteSize() >= LEAST_EXTERNAL:
            set_external_data(tensor, WEIGHTS)
    onnx.save(graph, folder / GRAPH)


@contextmanager
def _plain_attention(model: Any) -> Iterator[None]:
    """Fused attention cannot be traced where heads share their keys, as in Qwen3."""
    before = model.config._attn_implementation
    model.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.set_attn_implementation(before)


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
            opset_version=OPSET,
            dynamo=False,  # the newer exporter takes six times as long, and needs another package
        )
        return onnx.load(Path(scratch) / GRAPH)
