"""Readers turn files into a corpus. One file for each corpus and for each annotation tool."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.data.corpus import Corpus
from dissensus.data.readers.lewidi_sets import SETS

SAMPLES = Path(__file__).parents[2] / "samples"

# The value of `data`, and the module whose `read(DataSettings) -> Corpus` reads it.
READERS = {
    "pcl": "dissensus.data.readers.pcl",
    **dict.fromkeys(SETS, "dissensus.data.readers.lewidi"),
    "votes": "dissensus.data.readers.exports",
}


def read_corpus(data: DataSettings) -> Corpus:
    read: Callable[[DataSettings], Corpus] = import_module(READERS[data.name]).read
    return read(data)
