"""python -m benchmarks.serving_side TEXTS FOLDER [LIMIT]: with LIMIT, by sentence-transformers."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import psutil

SINGLE_TEXTS = 20


def ours(folder: str) -> Callable[[list[str]], Any]:
    import dissensus

    return dissensus.load(folder).predict


def peer(folder: str, limit: str) -> Callable[[list[str]], Any]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder)
    model.max_seq_length = int(limit)
    return model.encode


def main(file: str, folder: str, limit: str = "") -> None:
    # The time that Python has used so far counts too.
    started = time.perf_counter() - sum(psutil.Process().cpu_times()[:2])
    texts = json.loads(Path(file).read_bytes())
    predict = peer(folder, limit) if limit else ours(folder)

    def timed(some: list[str]) -> tuple[float, Any]:
        began = time.perf_counter()
        answers = predict(some)
        return time.perf_counter() - began, answers

    predict(texts[:1])
    first = time.perf_counter() - started
    seconds, answers = timed(texts)
    report = {
        "first": first,
        "rate": len(texts) / seconds,
        "one": median(timed([text])[0] for text in texts[:SINGLE_TEXTS]),
        "decisions": [] if limit else [answer.predicted for answer in answers],
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
