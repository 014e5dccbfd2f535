"""Timing whole processes, each with its own peak memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from dissensus.files import read_json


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

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def train(self, *settings: object, cache: Path | None = None) -> Cost:
        """A train command, with a cold cache unless one is given."""
        arguments = ["train", f"data.path={self.pcl}", f"out={self.folder()}", *settings]
        return python("dissensus", *arguments, cache=cache or self.folder())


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


def interleaved(sides: Mapping[str, Callable[[], Cost]], rounds: int) -> dict[str, list[Cost]]:
    """Each side in turn, again and again, so that a busy moment slows them all alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            costs[name].append(side())
    return costs


def median_seconds(work: Callable[[], object], rounds: int = 5) -> float:
    work()
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def matmul_rate(bf16: bool) -> float:
    """Operations a second on large square matrices, in the quickest layout that torch has."""
    import torch

    from dissensus.encoder.devices import Hardware

    size, device = 2048, Hardware.pick().device
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    layouts = [matrix]
    if matrix.is_cpu and torch.backends.mkldnn.is_available():
        layouts.append(matrix.to_mkldnn())

    def seconds(one: torch.Tensor) -> float:
        return median_seconds(lambda: torch.nn.functional.linear(one, one).to_dense()[0, 0].item())

    return 2 * size**3 / min(map(seconds, layouts))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
