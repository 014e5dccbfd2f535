"""python -m benchmarks [NAME...] [--pcl FOLDER] [--share S] [--encoder NAME] [--set KEY=VALUE]"""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import (
    cells,
    commands,
    equal_f1,
    jobs,
    predicting,
    release,
    replay,
    search,
    serving,
    steps,
)
from benchmarks.inputs import grown_pcl, share_of_pcl
from benchmarks.measure import Bench
from dissensus.data.corpora import SAMPLES
from dissensus.encoder.devices import Hardware

BENCHMARKS = {
    "step": steps.against_trainer,
    "search": search.against_scipy,
    "cells": cells.against_exact,
    "commands": commands.everyday,
    "job": jobs.headline,
    "release": release.against_another,
    "equal_f1": equal_f1.against_trainer,
    "sweep": jobs.sweep,
    "int8": jobs.frozen_in_int8,
    "predict": predicting.against_sentence_transformers,
    "serve": serving.of_a_new_run,
    "scorer": jobs.second_scorer_run,
    "scale": jobs.ten_times,
    "paper": steps.paper_recipe,
    "review": replay.every_target,
}


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    add = parser.add_argument
    add("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; by default all")
    add("--pcl", type=Path, help="the real corpus; by default, the sample grown")
    add("--share", type=float, default=1.0, help="of the corpus's paragraphs, such as 0.1")
    add("--encoder", default=Bench.encoder, help="of the BERT or RoBERTa family")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for us and for Trainer")
    add("--steps", type=int, default=Bench.steps, help="timed training steps of each side")
    add("--seeds", type=int, default=Bench.seeds)
    add("--keep", type=Path, help="a folder for the runs of sweep, or for equal_f1 to resume from")
    add("--other", type=Path, help="a checkout of another release, for `release`")
    add("--full", action="store_true", help="run what is otherwise scaled down or left out")
    arguments = parser.parse_args()
    if wrong := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(wrong)}")
    if not 0 < arguments.share <= 1 or min(arguments.steps, arguments.seeds) < 1:
        parser.error("--share must be above 0 and at most 1, and --steps and --seeds at least 1")
    return arguments


def main() -> None:
    given = parsed()
    print(f"{platform.machine()}, {os.cpu_count()} cores, {Hardware.pick()}; {given.encoder}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if given.pcl is None:
            print("No --pcl: the sample, grown 10 times, stands in. Its F1 means nothing.")
        pcl = given.pcl or grown_pcl(SAMPLES / "pcl", scratch / "pcl", 10)
        if given.share < 1:
            print(f"On {given.share:.0%} of the paragraphs, in every split.")
            pcl = share_of_pcl(pcl, scratch / "share", given.share)
        options = given.encoder, tuple(given.set), given.steps, given.seeds, given.keep
        bench = Bench(pcl.resolve(), scratch, given.full, *options, given.other)
        for name in given.names or BENCHMARKS:
            print(f"\n## {name}\n", flush=True)
            BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
