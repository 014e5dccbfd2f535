"""python -m benchmarks.check_gpu [--small]: does this GPU give the CPU's answers, and how quickly?

Nothing is downloaded: the encoder has random weights. Without a GPU, the CPU stands in for it.
"""

import argparse
import os
import re
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, BertTokenizer

from benchmarks import steps
from benchmarks.agreement import Agreement
from benchmarks.inputs import grown_pcl
from benchmarks.jobs import HEADLINE
from benchmarks.measure import Bench, precisions, python, table
from dissensus.data.corpora import SAMPLES
from dissensus.data.corpora.pcl import PARAGRAPHS
from dissensus.encoder.devices import PRECISIONS, Hardware
from dissensus.encoder.pretrained import hub

# The most that the device may differ, as a share of how much the CPU's own figures vary.
TOLERANCES = {"32-true": 0.01, "16-mixed": 0.05, "bf16-mixed": 0.25}
SMALL = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
COPIES = 40  # of the sample, for a corpus with as many paragraphs as PCL


def random_encoder(folder: Path, is_small: bool) -> Path:
    """Of BERT's base size, with the sample's words."""
    text = (SAMPLES / "pcl" / PARAGRAPHS).read_text(encoding="utf-8").lower()
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*re.findall(r"\w+|\S", text)})]
    pieces += [f"{start}{digit}" for start in ("", "##") for digit in range(10)]
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    sizes = {**SMALL, "num_hidden_layers": 3} if is_small else {}
    torch.manual_seed(0)
    BertModel(BertConfig.from_dict({"vocab_size": len(vocabulary), **sizes})).save_pretrained(
        folder
    )
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def agrees(settings: list[str], scratch: Path) -> bool:
    """Prints a row for each precision that the device has."""
    best, agreement, rows = Hardware.pick(), Agreement(settings, scratch), []
    lacks_bf16 = not best.is_cpu and best.dtype != torch.bfloat16  # a CPU can emulate it
    for precision in PRECISIONS:
        if not (lacks_bf16 and precision == "bf16-mixed"):
            print(f"Checking {precision}", flush=True)
            rows.append((precision, agreement.errors(best.device.type, precision)))
    print("\nThe difference from the CPU in float32, as a share of the spread of its figures:\n")
    table(
        ["precision", "allowed", *rows[0][1]],
        [(name, TOLERANCES[name], *(f"{e:.4f}" for e in errors.values())) for name, errors in rows],
    )
    failed = [
        f"{check} in {precision}"
        for precision, errors in rows
        for check, error in errors.items()
        if not error <= TOLERANCES[precision]
    ]
    print(f"\nFAILED: {', '.join(failed)}" if failed else "\nEvery check passed.", flush=True)
    return not failed


def time_a_job(bench: Bench) -> None:
    """The same layers and epochs. Random weights have no F1 to compare: `equal_f1` does that."""
    settings = [*bench.settings, f"trainer.precision={precisions()[0]}", "trainer.max_epochs=2"]
    theirs, ours = python("benchmarks.trainer_side", *settings), bench.train(*HEADLINE, *settings)
    figures = f"{theirs.seconds:.0f}", f"{ours.seconds:.0f}", f"{theirs.seconds / ours.seconds:.2f}"
    table(["two epochs from start-up: Trainer, seconds", "ours", "× Trainer"], [figures])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.check_gpu")
    parser.add_argument("--small", action=argparse.BooleanOptionalAction, help="a tiny encoder")
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.environ["CUDA_VISIBLE_DEVICES"] = first  # or Trainer would spread its batches over all
    hardware, wanted = Hardware.pick(), parser.parse_args().small
    is_small = hardware.is_cpu if wanted is None else wanted
    if missing := [name for name in ("accelerate", "captum") if not find_spec(name)]:
        sys.exit(f"This needs more packages. Run: pip install {' '.join(missing)}")
    name = torch.cuda.get_device_name() if hardware.device.type == "cuda" else hardware.device.type
    print(f"{name}, torch {torch.__version__}; {'a tiny' if is_small else 'a base-size'} encoder")
    if hardware.is_cpu:
        print("There is no GPU that works, so this says nothing of one.")
    with hub.quiet(), tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["DISSENSUS_CACHE"] = str(scratch / "cache")
        encoder = str(random_encoder(scratch / "encoder", is_small))
        recipe = "encoder.pooling=gate", f"encoder.frozen_layers={2 if is_small else 8}"
        passed = agrees([f"encoder.name={encoder}", *recipe], scratch)
        pcl = grown_pcl(SAMPLES / "pcl", scratch / "pcl", 1 if is_small else COPIES)
        bench = Bench(pcl, scratch, False, encoder, recipe, steps=3 if is_small else 48)
        print()
        steps.against_trainer(bench, precisions()[:1], ["the recipe"] if is_small else None)
        print()
        time_a_job(bench)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
