"""python -m benchmarks [NAME...] [--pcl FOLDER] [--full]"""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import commands, jobs, search, steps
from benchmarks.inputs import grown_pcl
from benchmarks.measure import Bench
from dissensus.data.readers import SAMPLES
from dissensus.encoder.devices import Hardware

BENCHMARKS = {
    "step": steps.against_trainer,
    "search": search.against_scipy,
    "commands": commands.everyday,
    "job": jobs.against_trainer,
    "frozen": jobs.frozen_layers,
    "scorer": jobs.second_scorer_run,
    "scale": jobs.ten_times,
    "paper": steps.paper_recipe,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; by default all")
    parser.add_argument("--pcl", type=Path, help="the real corpus; by default, the sample grown")
    parser.add_argument("--full", action="store_true", help="run what is otherwise estimated")
    arguments = parser.parse_args()
    if wrong := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(wrong)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, {Hardware.pick()}")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.pcl is None:
            print("No --pcl: the sample, grown 10 times, stands in. Read the ratios, not the F1.")
        pcl = arguments.pcl or grown_pcl(SAMPLES / "pcl", Path(folder) / "pcl", 10)
        bench = Bench(pcl.resolve(), Path(folder), arguments.full)
        for name in arguments.names or BENCHMARKS:
            print(f"\n## {name}\n", flush=True)
            BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
