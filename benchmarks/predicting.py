"""A run folder's predictions, beside sentence-transformers' embeddings of the same texts."""

import time
from collections.abc import Callable

import dissensus
from benchmarks.inputs import load_settings
from benchmarks.measure import Bench, precisions, ratio, table
from dissensus.data.corpora import read_corpus
from dissensus.data.inputs import joined
from dissensus.data.splits import own_split

ROUNDS = 5


def against_sentence_transformers(bench: Bench) -> None:
    """Both have the same encoder, length limit and precision, and sort by length."""
    from sentence_transformers import SentenceTransformer

    settings = load_settings(bench.settings)
    texts = list(map(joined, own_split(read_corpus(settings.data)).evaluation.texts()))
    rows = []
    for precision in precisions():
        briefly = "trainer.max_epochs=1", "trainer.limit_train_batches=1", "encoder.frozen_layers=0"
        run = bench.train(*bench.settings, *briefly, f"trainer.precision={precision}").run
        model = dissensus.load(run["folder"])
        dtype = "float32" if precision == "32" else "bfloat16"
        peer = SentenceTransformer(f"{run['folder']}/model/encoder", model_kwargs={"dtype": dtype})
        peer.max_seq_length = settings.encoder.max_length
        turns = [
            [_seconds(f, texts) for f in (peer.encode, model.predict)] for _ in range(ROUNDS + 1)
        ]
        theirs, ours = zip(*turns[1:], strict=True)  # the first turn warms up
        speeds = (f"{ROUNDS * len(texts) / sum(seconds):.0f}" for seconds in (theirs, ours))
        rows.append([precision, *speeds, ratio(theirs, ours, sum)])
    table(["precision", "sentence-transformers, texts a second", "ours", "× theirs"], rows)


def _seconds(predict: Callable[[list[str]], object], texts: list[str]) -> float:
    started = time.perf_counter()
    predict(texts)
    return time.perf_counter() - started
