"""The corpora that `data=NAME` names."""

from importlib import import_module
from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.data.corpora.lewidi_sets import SETS
from dissensus.data.corpus import Corpus
from dissensus.errors import DissensusError

SAMPLES = Path(__file__).parents[2] / "samples"
IS_SAMPLE = "This is the bundled, model-labelled sample: its figures only show the product working."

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
    corpus: Corpus = import_module(READERS[data.name]).read(data)
    return corpus


def folder_of(data: DataSettings) -> Path | None:
    """Return the folder that holds a named corpus, or None if the user gave none."""
    if isinstance(data.path, list):
        raise DissensusError(f"Give data.path one folder, the one that holds {data.name}'s files.")
    return None if data.path is None else Path(data.path).expanduser()
