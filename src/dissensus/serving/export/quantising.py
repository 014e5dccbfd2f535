"""Quantise the large matrices of a float32 ONNX graph to int8, and check the loss of accuracy.

A few channels of an encoder's activations are far larger than the rest, and ONNX Runtime's one
scale for each tensor would round the rest away. So each channel is first centred and scaled, and
the weights compensate (SmoothQuant, Xiao et al., 2023):  x W = ((x − mean) / s) (s W) + mean W.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dissensus import progress
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Subset
from dissensus.data.inputs import Text
from dissensus.data.splits import splits
from dissensus.encoder.runtime import LARGEST_WEIGHT, RUNTIME_OPERATORS, rounded
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.experiments.evaluation import scored_lines, text_digest
from dissensus.experiments.folder import RunFolder
from dissensus.serving.export.graph import GRAPH, INPUT, Graph, session_of
from dissensus.serving.export.tracing import save_graph
from dissensus.tasks.labels.regression import Regression
from dissensus.tasks.task import Task

CALIBRATION_TEXTS = 32
MIN_EMBEDDINGS = 1024  # a shorter table, such as that of positions, stays float32
MAX_LOSS, MIN_AGREEMENT = 0.005, 0.99
MIN_TEXTS = 1000  # fewer could not tell 99% from 97%
SAME_NUMBER = 0.05  # two regression predictions agree within this many SDs of the labels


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


def check_items(source: Path, task: Task, path: str | None) -> list[Subset] | None:
    """Return a model's validation items and a sample of train, or None if they cannot be read.

    They are read from `path`, or else from where the run's data was.
    """
    try:
        with progress.reporting_to(progress.Listener()):  # training showed the reader's notes
            return _read_items(source, task, path)
    except (DissensusError, OSError) as error:
        if path is not None:
            raise DissensusError(f"{path} cannot be used as the run's data. {error}") from None
        progress.warn(
            f"int8 is checked on the run's validation texts, which cannot be read. {error}\n"
            "The export is float32. For int8, name the run's data with --data PATH."
        )
        return None


def _read_items(source: Path, task: Task, path: str | None) -> list[Subset]:
    run, data = RunFolder(source.absolute().parent), store.run_data(source)
    if data is None:
        raise DissensusError("The model is not in its run folder, or its config.yaml is damaged.")
    record, moved = run.record(), {} if path is None else {"path": path}
    corpus = read_corpus(data.model_copy(update=moved))
    if corpus.sample and not record.sample:
        raise DissensusError("It was trained on a table in memory.")
    split = splits(corpus, record.settings["folds"])[0]
    validation, train = task.labelled(split.validation), task.labelled(split.train)
    # The data may have grown since training. Older runs stored no digests.
    pairs = enumerate(zip(validation.column("id", task.view), task.texts(validation), strict=True))
    row_of = {(id_, key): row for row, (id_, text) in pairs for key in (text_digest(text), None)}
    keys = [(x.id, x.about.get("text_digest")) for x in run.lines("validation") if x.fold == 0]
    if missing := sum(key not in row_of for key in keys):
        raise DissensusError(
            f"{missing:,} of its {len(keys):,} validation items are not in the data's validation "
            "split as it is now."
        )
    size, wanted = len(task.gold(train)), max(MIN_TEXTS - len(keys), CALIBRATION_TEXTS)
    rows, sample = [row_of[key] for key in keys], range(0, size, max(size // wanted, 1))[:wanted]
    return [validation.of_rows(rows, task.view), train.of_rows(sample, task.view)]


def is_accurate(small: Model, exact: Model, parts: list[Subset]) -> bool:
    """Report how the int8 model compares with the float32 one, and return whether it passes."""
    task = exact.task
    ours, theirs = (
        [scored_lines(model, model.estimator.outputs(task.texts(part)), part) for part in parts]
        for model in (small, exact)
    )
    after, before = task.headline(ours[0]), task.headline(theirs[0])
    loss = task.headline.sign * (before - after)
    lines = zip(chain(*ours), chain(*theirs), strict=True)
    if isinstance(task, Regression):
        same = [abs(a.predicted - b.predicted) <= SAME_NUMBER * task.sd for a, b in lines]
        loss /= 1 if task.metric == "pearson" else task.sd
    else:
        same = [a.predicted == b.predicted for a, b in lines]
    progress.say(
        f"int8 has {task.metric} {after:.4f} on validation, against float32's {before:.4f}, and "
        f"the same decision on {sum(same) / len(same):.2%} of {len(same):,} texts. It must lose "
        f"under {MAX_LOSS} and agree on {MIN_AGREEMENT:.0%}."
    )
    return passes(loss, sum(same) / len(same))


def passes(loss: float, agreement: float) -> bool:
    return loss < MAX_LOSS and agreement >= MIN_AGREEMENT
