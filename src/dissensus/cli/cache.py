"""`dissensus cache`."""

from typing import Annotated

from typer import Option

from dissensus import console


def cache(clear: Annotated[bool, Option("--clear", help="Empty it.")] = False) -> None:
    """Show the cache of frozen layers' outputs and word embeddings."""
    from dissensus.encoder.frozen.cache import GB, ArrayCache

    arrays = ArrayCache()
    if clear:
        arrays.clear()
    console.say(f"{arrays.folder}: {arrays.size() / GB:.2f} GB of {arrays.limit / GB:g} GB")
