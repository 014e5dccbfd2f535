"""The estimator of an export, which ONNX Runtime runs without torch or transformers.

The graph maps one text's tokens to the heads' outputs. Texts run in parallel, one on each core, so
nothing is padded, and a text's int8 scales do not depend on the other texts.
"""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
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
from dissensus.estimators.base import Estimator, Outputs, OutputSlice, side_by_side
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.readout import readout_of
from dissensus.tasks.registry import task_from_json
from dissensus.tasks.task import Task

GRAPH, WEIGHTS, TOKENIZER, TABLES = "graph.onnx", "graph.data", "tokenizer.json", "head.safetensors"
INPUT, OUTPUT, TAGS = "tokens", "outputs", "tags"


@dataclass(eq=False)
class Graph(Estimator):
    task: Task
    folder: Path  # holds GRAPH and WEIGHTS
    tokenizer: Tokenizer
    heads: list[OutputSlice]
    max_length: int
    span_tagger: Spans | None

    def __post_init__(self) -> None:
        self.session = session_of(self.folder)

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
        scored = map(tagger.word_scores, texts, windows.by_text(tags))
        return outputs._replace(spans=list(map(tagger.spans, scored)))

    def run(self, tokens: np.ndarray) -> list[np.ndarray]:
        """Return one text's outputs, followed by any tagger's outputs for each token."""
        return self.session.run(None, {INPUT: tokens.astype(np.int64)})

    def slices(self) -> list[OutputSlice]:
        return self.heads

    def save(self, folder: Path) -> dict[str, Any]:
        for name in (GRAPH, WEIGHTS):
            shutil.copyfile(self.folder / name, folder / name)
        (folder / TOKENIZER).write_text(self.tokenizer.definition, encoding="utf-8")
        heads = [each.readout.head for each in self.heads]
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
        # Nothing else would notice damaged weights. A committee has one file for all its members.
        if not any((each / CHECKSUMS).is_file() for each in (folder, folder.parent)):
            raise Damaged(folder / CHECKSUMS, "is missing")
        tables: dict[str, Any] = load_file(folder / TABLES)
        slices = []
        for number, stored in enumerate([state["head"], *state.get("auxiliary", [])]):
            head, prefix = task_from_json(stored), _prefix(number)
            names = (entry.name for entry in fields(head) if prefix + entry.name in tables)
            own = {name: tables[prefix + name] for name in names}
            slices.append(OutputSlice(readout_of(replace(head, **own)), is_auxiliary=number > 0))
        tokenizer = Tokenizer((folder / TOKENIZER).read_text(encoding="utf-8"))
        tagger: Any = state["tagger"] and task_from_json(state["tagger"])
        return cls(task, folder, tokenizer, side_by_side(slices), state["max_length"], tagger)


def _prefix(number: int) -> str:
    """Return the prefix of a head's arrays in TABLES. The main head is number 0."""
    return f"auxiliary{number}." if number else ""


def session_of(folder: Path, graph: bytes | None = None) -> Any:
    """Open a session on the folder's graph, or on another graph that uses its weights."""
    graph, weights = graph or (folder / GRAPH).read_bytes(), (folder / WEIGHTS).read_bytes()
    try:
        return open_session(graph, {WEIGHTS: weights})
    except ModuleNotFoundError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common base class
        reason = " ".join(str(error).split())
        raise DissensusError(f"ONNX Runtime cannot open {folder / GRAPH}: {reason}") from None


def _cores() -> int:
    """Return OMP_NUM_THREADS if it is set, and otherwise the number of usable cores."""
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(threads):
        return int(threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
