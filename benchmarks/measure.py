"""Timing whole processes, each with its own peak memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from scipy.special import stdtrit

from dissensus.data.corpora.pcl import PARAGRAPHS
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import content_key
from dissensus.files import read_json

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
EVERY_WEIGHT = (
    "encoder.frozen_layers=0",
    "encoder.train_embeddings=true",
    "encoder.attention_dropout=0.1",
)
FEWEST_PAIRS = 3  # for an interval


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    @property
    def report(self) -> dict[str, Any]:
        """What a worker printed on its last line."""
        return json.loads(self.output.splitlines()[-1])

    @property
    def run(self) -> dict[str, Any]:
        """The run.json of the last job of a train command."""
        folder = self.output.rpartition("Run folder: ")[2].splitlines()[0]
        return {**read_json(Path(folder) / "run.json"), "folder": folder}


@dataclass(frozen=True)
class Bench:
    pcl: Path
    scratch: Path
    full: bool
    encoder: str = MINILM
    more: tuple[str, ...] = ()  # KEY=VALUE settings
    steps: int = 16
    seeds: int = 3
    kept: Path | None = None  # the folder for results that a later call may reuse
    other: Path | None = None  # a checkout of another release

    @property
    def settings(self) -> list[str]:
        """What every side of a comparison is given."""
        device = f"trainer.accelerator={Hardware.pick().device.type}"
        return [f"data.path={self.pcl}", f"encoder.name={self.encoder}", device, *self.more]

    def result(self, *names: str) -> Path:
        """The file for one measurement on this corpus and encoder."""
        corpus = (self.pcl / PARAGRAPHS).read_bytes()
        key = content_key(corpus, repr([self.encoder, self.more, names]).encode())
        return (self.kept or self.scratch) / f"{key[:16]}.json"

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def train(self, *settings: object, cache: Path | None = None) -> Cost:
        """A train command, with a cold cache unless one is given."""
        keys = [f"data.path={self.pcl}", f"out={self.folder()}", *map(str, settings)]
        arguments = ["train", *{key.partition("=")[0]: key for key in keys}.values()]
        with tempfile.TemporaryDirectory(dir=self.scratch) as cold:
            return python("dissensus", *arguments, cache=cache or Path(cold))


def python(module: str, *arguments: object, cache: Path | None = None, code: int = 0) -> Cost:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = {**os.environ, **({"DISSENSUS_CACHE": str(cache)} if cache else {})}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, stderr=errors, env=environment)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode != code:
            sys.stderr.write(errors.read())
            raise subprocess.CalledProcessError(process.returncode, command)
        return Cost(seconds, peak / 1e9, output.read())


def median_seconds(work: Callable[[], object], rounds: int = 5) -> float:
    work()
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def ratio(first: Sequence[Any], second: Sequence[Any], cost: Callable[[Any], float]) -> str:
    """The cost of the first measurements over that of the second, which were taken in pairs.

    The 95% interval is Student's, on the jackknife of the ratio's logarithm.
    """
    value, pairs = cost(first) / cost(second), len(first)
    if pairs < FEWEST_PAIRS:
        return f"{value:.2f}"
    without = [
        np.log(cost([*first[:n], *first[n + 1 :]]) / cost([*second[:n], *second[n + 1 :]]))
        for n in range(pairs)
    ]
    margin = np.exp(stdtrit(pairs - 1, 0.975) * np.sqrt((pairs - 1) * np.var(without)))
    return f"{value:.2f} ({value / margin:.2f} to {value * margin:.2f})"


def precisions() -> list[str]:
    """Values of trainer.precision, the quickest first. Emulated bf16 is of no use to anyone."""
    return list(dict.fromkeys([Hardware.pick().settings.precision, "32-true"]))


def matmul_rate(dtype: torch.dtype = torch.float32, rounds: int = 5) -> float:
    """Operations a second on large square matrices, in the quickest layout that torch has."""
    device = Hardware.pick().device
    size = 1536 if device.type == "cpu" else 8192
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    layouts = [matrix]
    if matrix.is_cpu and torch.backends.mkldnn.is_available():
        layouts.append(matrix.to_mkldnn())

    def seconds(one: torch.Tensor) -> float:
        linear = torch.nn.functional.linear
        return median_seconds(lambda: linear(one, one).to_dense()[0, 0].item(), rounds)

    return 2 * size**3 / min(map(seconds, layouts))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
