"""`dissensus export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dissensus.cli.parameters import RunFolder


def export(
    run: RunFolder,
    out: Annotated[Path, Option(help="The folder to write.")],
    format: Annotated[str, Option(help="`onnx`, or `transformers` for recipe=full.")] = "onnx",
    data: Annotated[Path | None, Option(help="The run's data, if it has moved.")] = None,
    float32: Annotated[bool, Option("--float32", help="Do not try int8.")] = False,
) -> None:
    """Write a run's model as an ONNX graph, or as a transformers classifier."""
    from dissensus.serving.export import api

    api.export(run, out, format=format, data=data, float32=float32)
