"""A network that ONNX Runtime runs. Neither torch nor transformers is imported.

The graph takes one text's tokens, as `encoder/tokens.py` gives them, and gives the head's outputs.
Texts run side by side, one to a core. So nothing is padded, and no text sways another's int8.
"""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from dissensus import progress
from dissensus.checksums import CHECKSUMS
from dissensus.data.inputs import Text
from dissensus.encoder.runtime import open_session
from dissensus.encoder.tokens import Tokenizer
from dissensus.errors import Damaged, DissensusError
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice, side_by_side
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.prediction import Explanation, Prediction
from dissensus.tasks.readout import readout_of
from dissensus.tasks.registry import task_from_json
from dissensus.tasks.task import Task

GRAPH, WEIGHTS, TOKENIZER, TABLES = "graph.onnx", "graph.data", "tokenizer.json", "head.safetensors"
INPUT, OUTPUT, TAGS = "tokens", "outputs", "tags"


class Graph(Estimator):
    def __init__(
        self,
        task: Task,
        folder: Path,
        tokenizer: Tokenizer,
        slices: list[OutputSlice],
        max_length: int,
        tagger: Spans | None,
    ) -> None:
        self.task, self.folder, self.tokenizer = task, folder, tokenizer
        self._slices, self.max_length, self.span_tagger = slices, max_length, tagger
        self.session = session_of(folder)

    @classmethod
    def fit(cls, job: Job) -> Self:
        raise TypeError("A graph is made of a trained network.")

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        tagger, rows, tags = self.span_tagger, [], []
        windows = self.tokenizer.windows(texts, self.max_length, bool(tagger and tagger.tags_all))
        with (
            progress.steps("Predicting", len(windows.tokens)) as advance,
            ThreadPoolExecutor(_cores()) as pool,
        ):
            for row, *of_tokens in pool.map(self.run, windows.tokens):
                rows.append(row)
                tags += of_tokens
                advance(1)
        outputs = Outputs(np.array(rows[: len(texts)], dtype=float), windows.truncated)
        if tagger is None:
            return outputs
        scored = map(tagger.chances, texts, windows.by_text(tags))
        return outputs._replace(spans=list(map(tagger.spans, scored)))

    def run(self, tokens: np.ndarray) -> list[np.ndarray]:
        """The head's outputs, then any tagger's."""
        return self.session.run(None, {INPUT: tokens.astype(np.int64)})

    def slices(self) -> list[OutputSlice]:
        return self._slices

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        raise DissensusError("An export cannot explain its predictions. Name the run itself.")

    def save(self, folder: Path) -> dict[str, Any]:
        for name in (GRAPH, WEIGHTS):
            shutil.copyfile(self.folder / name, folder / name)
        (folder / TOKENIZER).write_text(self.tokenizer.definition, encoding="utf-8")
        heads = [each.readout.head for each in self._slices]
        tables = {
            _prefix(number) + entry.name: table.copy()
            for number, head in enumerate(heads)
            for entry in fields(head)
            if isinstance(table := getattr(head, entry.name), np.ndarray)
        }
        save_file(tables, folder / TABLES)
        return {
            "head": heads[0].to_json(),
            "auxiliary": [head.to_json() for head in heads[1:]],
            "tagger": self.span_tagger and self.span_tagger.to_json(),
            "max_length": self.max_length,
        }

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        if not (folder / CHECKSUMS).is_file():  # nothing else would notice damaged weights
            raise Damaged(folder / CHECKSUMS, "is missing")
        tables: dict[str, Any] = load_file(folder / TABLES)
        slices = []
        for number, stored in enumerate([state["head"], *state.get("auxiliary", [])]):
            head, prefix = task_from_json(stored), _prefix(number)
            own = {
                e.name: tables[prefix + e.name] for e in fields(head) if prefix + e.name in tables
            }
            slices.append(OutputSlice(readout_of(replace(head, **own)), is_auxiliary=number > 0))
        tokenizer = Tokenizer((folder / TOKENIZER).read_text(encoding="utf-8"))
        tagger: Any = state["tagger"] and task_from_json(state["tagger"])
        return cls(task, folder, tokenizer, side_by_side(slices), state["max_length"], tagger)


def _prefix(number: int) -> str:
    """Of the arrays that the main head, or an auxiliary one, needs to read its outputs."""
    return f"auxiliary{number}." if number else ""


def session_of(folder: Path, graph: bytes | None = None) -> Any:
    """Of the folder's graph, or of another over its weights."""
    graph, weights = graph or (folder / GRAPH).read_bytes(), (folder / WEIGHTS).read_bytes()
    try:
        return open_session(graph, {WEIGHTS: weights})
    except ModuleNotFoundError:
        raise
    except Exception as error:  # the library's errors share no class of their own
        reason = " ".join(str(error).split())
        raise DissensusError(f"ONNX Runtime cannot open {folder / GRAPH}: {reason}") from None


def _cores() -> int:
    """Those that the process may use, or OMP_NUM_THREADS, which torch heeds too."""
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(threads):
        return int(threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
