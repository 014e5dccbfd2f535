"""The commands that use a trained run: predict, explain, evaluate, ensemble, export and submit."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dissensus
from dissensus import console
from dissensus.cli.parameters import files_and_keywords
from dissensus.progress import counted

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Texts = Annotated[
    list[Path],
    Argument(metavar="INPUT...", help="Tables, exports, a folder, or .txt with one text per line."),
]
TextColumn = Annotated[
    list[str] | None,
    Option(help="The column of texts, if it is not detected. Repeat it for each field of a pair."),
]
Device = Annotated[str, Option(help="cpu, cuda, cuda:1 or mps; auto picks a working GPU, if any.")]


class Format(StrEnum):
    TABLE = "table"
    LABEL_STUDIO = "label-studio"


def predict(
    run: RunFolder,
    texts: Texts,
    out: Annotated[Path, Option(help="A .csv or .jsonl file, or .json for Label Studio.")],
    text_column: TextColumn = None,
    top: Annotated[int | None, Option(min=1, help="Keep the N highest scores, best first.")] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Override the threshold chosen on validation.")
    ] = None,
    format: Annotated[Format, Option(help="The output format.")] = Format.TABLE,
    annotators: Annotated[
        str | None,
        Option(help="The number of voters (5), their ids (ann1,ann2), or one's traits (age=30)."),
    ] = None,
    also: Annotated[bool, Option("--also", help="Add the other heads' predictions.")] = False,
    device: Device = "auto",
) -> None:
    """Write every row of INPUT, or each item of a tool's export, with its prediction and score."""
    from dissensus.serving.predict import predict_file

    panel = None if annotators is None else _panel(annotators)
    as_tasks = format is Format.LABEL_STUDIO
    rows = predict_file(run, texts, out, text_column, top, as_tasks, panel, also, device, threshold)
    kept = f"the top {top:,} of " if top and top < rows else ""
    console.say(f"Wrote {kept}{counted(rows, 'rows')} to {out}")


def _panel(typed: str) -> int | list[str] | dict[str, str]:
    """Parse --annotators as a number, a list of ids, or one person's traits."""
    if typed.isdecimal():
        return int(typed)
    names = [name.strip() for name in typed.split(",") if name.strip()]
    traits = dict(name.split("=", 1) for name in names if "=" in name.rstrip("="))
    return traits if names and len(traits) == len(names) else names


def explain(
    run: RunFolder,
    texts: Texts,
    out: Annotated[Path, Option(help="The .html file to write.")],
    text_column: TextColumn = None,
    top: Annotated[int, Option(min=1, max=5000, help="Show the N highest scores.")] = 100,
    label: Annotated[str | None, Option(help="The class to explain, if not the likeliest.")] = None,
    device: Device = "auto",
) -> None:
    """Write a page that shades each word by its effect on the prediction."""
    from dissensus.serving.explain import explain_file

    count = explain_file(run, texts, out, text_column, top, label, device)
    kept = f"the top {top:,} of " if top < count else ""
    console.say(f"Wrote {kept}{counted(count, 'texts')} to {out}")


def evaluate(
    run: RunFolder,
    arguments: Annotated[
        list[str],
        Argument(metavar="FILE... [KEY=VALUE]...", help="Labelled files or a folder; data keys."),
    ],
    out: Annotated[Path, Option(help="The new run's folder.")],
    device: Device = "auto",
) -> None:
    """Score a trained run, or an export, on other labelled data, and write a run."""
    files, keys = files_and_keywords(arguments, reserved=("run", "out", "device"))
    votes = files[0] if len(files) == 1 else files or None
    dissensus.evaluate(run, votes, out=out, device=device, **keys)


def ensemble(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or their parent.")],
    out: Annotated[Path, Option(help="The new run's folder.")],
    name: Annotated[str | None, Option(help="The ensemble's name in reports.")] = None,
) -> None:
    """Average runs of one task on the same splits into a new run."""
    dissensus.ensemble(runs, out, name=name)


def export(
    run: RunFolder,
    out: Annotated[Path, Option(help="The folder to write.")],
    format: Annotated[str, Option(help="`onnx`, or `transformers` for recipe=full.")] = "onnx",
    data: Annotated[Path | None, Option(help="The run's data, if it has moved.")] = None,
    float32: Annotated[bool, Option("--float32", help="Do not quantise to int8.")] = False,
) -> None:
    """Write a run's model as an ONNX graph, or as a transformers classifier."""
    dissensus.export(run, out, format=format, data=data, float32=float32)


def submit(
    run: RunFolder,
    out: Annotated[Path, Option(help="The folder to write.")],
    test_file: Annotated[
        Path | None, Argument(help="PCL's task4_test.tsv. LeWiDi defaults to the run's test file.")
    ] = None,
) -> None:
    """Write the submission files of SemEval-2022 Task 4, or of LeWiDi 2023 or 2025."""
    from dissensus.serving.submit import write_submission

    for path, lines in write_submission(run, test_file, out).items():
        console.say(f"Wrote {lines:,} lines to {path}")
