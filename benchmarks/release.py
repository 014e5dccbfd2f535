"""The headline command, cold, and a later job of its sweep, beside another checkout's.

A machine's speed drifts by half within minutes. So the two commands take turns of a few seconds,
each with every core, and each is charged for its own turns.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.jobs import HEADLINE
from benchmarks.measure import Bench, table

TURNS = (3.0, 2.0)  # in seconds, about as their totals are, so that both meet the same drift
JOBS = 2


class Sweep:
    def __init__(self, checkout: Path, bench: Bench) -> None:
        folder = bench.folder()
        keys = [*HEADLINE, "aux_weight=0.5,1", f"data.path={bench.pcl}", *bench.more]
        self.log = folder / "log"
        own = {"PYTHONPATH": str(checkout / "src"), "DISSENSUS_CACHE": str(folder / "cache")}
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [sys.executable, "-u", "train.py", "-m", *keys, f"out={folder}"],
                cwd=checkout,
                env=os.environ | own,
                stdout=log,
                stderr=log,
            )
        self.process.suspend()
        self.seconds, self.peaks = [0.0] * JOBS, [0] * JOBS

    @property
    def done(self) -> int:
        return self.log.read_text(encoding="utf-8").count("Run folder: ")

    def take_turn(self, seconds: float) -> None:
        self.process.resume()
        now = started = time.perf_counter()
        while now - started < seconds and (job := self.done) < JOBS:
            if self.process.poll() is not None:
                raise RuntimeError(self.log.read_text(encoding="utf-8"))
            self.peaks[job] = max(self.peaks[job], self.process.memory_info().rss)
            time.sleep(0.05)
            before, now = now, time.perf_counter()
            self.seconds[job] += now - before
        self.process.suspend()


def against_another(bench: Bench) -> None:
    if bench.other is None:
        print("Skipped: name another checkout with --other.")
        return
    print("Whatever --encoder is, this has its own.\n")
    sweeps = [
        Sweep(checkout.resolve(), bench) for checkout in (bench.other, Path(__file__).parents[1])
    ]
    try:
        while any(sweep.done < JOBS for sweep in sweeps):
            for sweep, seconds in zip(sweeps, TURNS, strict=True):
                if sweep.done < JOBS:
                    sweep.take_turn(seconds)
    finally:
        for sweep in sweeps:
            with suppress(psutil.NoSuchProcess):
                sweep.process.kill()
    theirs, ours = sweeps
    table(
        ["job", "the other, seconds", "peak GB", "ours, seconds", "peak GB", "× quicker"],
        [
            [
                name,
                *(
                    f
                    for s in sweeps
                    for f in (f"{s.seconds[job]:.0f}", f"{s.peaks[job] / 1e9:.2f}")
                ),
                f"{theirs.seconds[job] / ours.seconds[job]:.2f}",
            ]
            for job, name in enumerate(["cold", "later"])
        ],
    )
