"""The command line. Each command parses its arguments, calls the library, and prints.

A command imports what it needs only when it runs, so that --help starts quickly.
"""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from threading import current_thread, main_thread
from typing import Annotated

import typer
from typer import Option

from dissensus import __version__, console
from dissensus.boundary import public
from dissensus.cli.analysis import compare, review
from dissensus.cli.inspect import inspect
from dissensus.cli.parameters import with_answers
from dissensus.cli.serving import ensemble, evaluate, explain, export, predict, submit
from dissensus.cli.train import cache, train
from dissensus.environment import import_plugins
from dissensus.errors import DissensusError

COMMANDS = (
    *(train, predict, explain, evaluate, compare),
    *(inspect, review, ensemble, export, submit, cache),
)

app = typer.Typer(
    help="Train text classifiers on annotator disagreement, and predict where annotators disagree.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        console.say(__version__)
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A `DissensusError` is printed without a traceback, and gives exit code 1."""
    if isinstance(sys.stdout, TextIOWrapper):  # the encoding of a Windows pipe may lack λ
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _exit_on_termination_signals(), public(console.SCREEN):
            import_plugins()
            typed = sys.argv[1:] if arguments is None else arguments
            with_answers(lambda words: app(words, prog_name="dissensus"), typed)
    except DissensusError as error:
        console.warn(str(error), label="error")
        sys.exit(1)


@contextmanager
def _exit_on_termination_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `SystemExit`, so that cleanup runs as it does on Ctrl-C."""
    signals = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) is signal.SIG_DFL
        and current_thread() is main_thread()
    ]
    for number in signals:
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
