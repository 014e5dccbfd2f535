"""The corpora that `data=NAME` names."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.data.corpora.lewidi_sets import SETS
from dissensus.data.corpus import Corpus
from dissensus.errors import DissensusError

SAMPLES = Path(__file__).parents[2] / "samples"

# The value of `data`, and the module whose `read(DataSettings) -> Corpus` reads it.
READERS = {
    "pcl": "dissensus.data.corpora.pcl",
    "toxic_spans": "dissensus.data.corpora.toxic_spans",
    **dict.fromkeys(SETS, "dissensus.data.corpora.lewidi"),
    "votes": "dissensus.readers.load",
}


def read_corpus(data: DataSettings) -> Corpus:
    if data.name != "votes" and (data.spans or data.columns.spans):
        raise DissensusError(f"data={data.name} has its own files. For your spans, use data=votes.")
    read: Callable[[DataSettings], Corpus] = import_module(READERS[data.name]).read
    return read(data)
