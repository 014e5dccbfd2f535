"""The scorer's search by cells against the exact one, on PCL's words in multilingual BERT.

Unless --full, every twelfth paragraph stands in, and a word probes the same share of the cells
as it would in the whole corpus.
"""

import time
from typing import NamedTuple

import numpy as np
import torch
from sklearn.metrics import average_precision_score, f1_score
from torch import Tensor

from benchmarks.measure import Bench, table
from dissensus.baselines.constituents.base import PSIS, aggregate, choose_rule
from dissensus.baselines.constituents.embedding import WordEmbedder
from dissensus.baselines.constituents.scorer import Constituents
from dissensus.baselines.constituents.search import CellIndex, Index, cell_count, stored
from dissensus.config.data import DataSettings
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Subset
from dissensus.data.inputs import joined
from dissensus.data.splits import own_split
from dissensus.data.words import word_spans
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.model import Encoder

ENCODER = "google-bert/bert-base-multilingual-cased"
EVERY, CHUNK, RECALL_QUERIES = 12, 10_000, 1000  # the scorer searches for about CHUNK at a time


class Words(NamedTuple):
    vectors: Tensor
    counts: np.ndarray  # in each paragraph
    gold: np.ndarray

    def aggregated(self, name: str, scores: np.ndarray) -> np.ndarray:
        return aggregate(name, np.split(scores, self.counts.cumsum()[:-1]))[..., 0]


def against_exact(bench: Bench) -> None:
    split = own_split(read_corpus(DataSettings(name="pcl", path=str(bench.pcl))))
    embedder = WordEmbedder(Encoder.load(ENCODER), Hardware.pick(), ArrayCache())
    every, device = 1 if bench.full else EVERY, embedder.hardware.device
    train, validation, evaluation = (_words(part, embedder, every) for part in vars(split).values())
    values = torch.from_numpy(1.0 - 2 * train.gold.repeat(train.counts)).float()[:, None]
    exact = Index(train.vectors, values, torch.arange(len(values)))
    whole = sum(len(word_spans(joined(text))) for text in split.train.texts())
    probes = max(round(CellIndex.probes * cell_count(len(values)) / cell_count(whole)), 1)
    cells = _probing(probes).of(exact, device)
    queries = torch.cat([validation.vectors, evaluation.vectors]).to(device).float()
    print(f"{len(values):,} of {whole:,} words indexed, and {len(queries):,} scored; {cells}\n")
    scores = {}
    for name, index in {"exact": exact, "cells": cells}.items():
        scores[name], seconds = _timed_scores(index, queries)
        print(f"{name}: {seconds:.1f} s")
    _recall(exact, cells, queries, scores)
    _decisions(validation, evaluation, scores)
    if not bench.full:
        _at_full_size(exact, queries, whole, len(queries) * every)


def _probing(count: int) -> type[CellIndex]:
    class Probing(CellIndex):
        probes = count

    return Probing


def _words(part: Subset, embedder: WordEmbedder, every: int) -> Words:
    vectors, counts = [], []
    for words in embedder([joined(text) for text in part.texts()[::every]], word_spans, ""):
        vectors.append(stored(words.vectors))
        counts += [len(spans) for spans in words.spans]
    return Words(torch.cat(vectors), np.array(counts), np.array(part.column("pcl")[::every], int))


def _timed_scores(index: Index, queries: Tensor) -> tuple[np.ndarray, float]:
    started = time.perf_counter()
    scores = torch.cat([index.scores(chunk, PSIS) for chunk in queries.split(CHUNK)])
    return scores.numpy(), time.perf_counter() - started


def _recall(exact: Index, cells: Index, queries: Tensor, scores: dict[str, np.ndarray]) -> None:
    some = queries[:: max(len(queries) // RECALL_QUERIES, 1)]
    true, found = (
        np.sum([[int((c >= psi).sum()) for psi in PSIS] for *_, c in index.blocks(some)], axis=0)
        for index in (exact, cells)
    )
    errors = np.abs(scores["cells"] - scores["exact"]).mean(axis=(0, 2))
    compared = sum(cosines.numel() for *_, cosines in cells.blocks(some))
    print(f"The cells compare {compared / len(some) / len(exact.vectors):.1%} of the pairs.\n")
    table(
        ["ψ", *map(str, PSIS)],
        [
            ["neighbours of a word", *(f"{count / len(some):,.1f}" for count in true)],
            ["recall", *(f"{a / b:.2f}" if b else "" for a, b in zip(found, true, strict=True))],
            ["a score's mean error", *(f"{error:.3f}" for error in errors)],
        ],
    )


def _decisions(validation: Words, evaluation: Words, scores: dict[str, np.ndarray]) -> None:
    """Each search chooses its own rule on validation, as a run does."""
    rows, answers = [], []
    for name, both in scores.items():
        first, second = np.split(both, [len(validation.vectors)])
        rules = [
            choose_rule(way, validation.aggregated(way, first), PSIS, validation.gold, "f1")
            for way in Constituents.aggregations
        ]
        rule = max(rules, key=lambda rule: rule.validation)
        values = evaluation.aggregated(rule.aggregation, second)[:, PSIS.index(rule.psi)]
        answers.append(values < rule.pi)
        figures = (
            f1_score(evaluation.gold, answers[-1]),
            average_precision_score(evaluation.gold, -values),
            np.mean(answers[-1] == answers[0]),
        )
        rows.append([name, f"{rule.aggregation}, {rule.psi}", *(f"{x:.3f}" for x in figures)])
    print(f"\n{len(evaluation.gold):,} evaluation paragraphs, {evaluation.gold.sum()} of them PCL")
    table(["search", "rule", "F1", "average precision", "decisions as exact"], rows)


def _at_full_size(share: Index, queries: Tensor, indexed: int, scored: int) -> None:
    """The share's words, repeated with noise, make an index as large as the whole corpus's."""
    torch.manual_seed(0)
    rows = torch.arange(indexed) % len(share.vectors)
    blocks = (share.vectors[some].float() for some in rows.split(CHUNK))
    vectors = torch.cat([stored((b + 0.02 * torch.randn_like(b)).numpy()) for b in blocks])
    exact, started = Index(vectors, share.values[rows], rows), time.perf_counter()
    cells = CellIndex.of(exact, queries.device)
    clustering = time.perf_counter() - started
    tenth = Index(*(array[: indexed // 10] for array in vars(exact).values()))
    exact_rate = len(queries[:4096]) / _timed_scores(tenth, queries[:4096])[1] / 10
    cells_rate = len(queries[:CHUNK]) / _timed_scores(cells, queries[:CHUNK])[1]
    print(f"\n{indexed:,} made-up words indexed; {cells}")
    table(
        ["search", "clustering, s", "words a second", f"s for {scored:,} words, from that rate"],
        [
            (name, f"{once:.0f}", f"{rate:.0f}", f"{once + scored / rate:.0f}")
            for name, once, rate in (("exact", 0, exact_rate), ("cells", clustering, cells_rate))
        ],
    )
