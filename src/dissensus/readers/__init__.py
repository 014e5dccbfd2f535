"""Readers turn files into a corpus. One file for each format."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from dissensus.corpus import Corpus
from dissensus.settings import DataSettings

SAMPLES = Path(__file__).parents[1] / "samples"

# The value of `data`, and the module whose `read(DataSettings) -> Corpus` reads it.
READERS = {
    "pcl": "dissensus.readers.pcl",
    "hs_brexit": "dissensus.readers.lewidi",
    "armis": "dissensus.readers.lewidi",
    "convabuse": "dissensus.readers.lewidi",
    "md_agreement": "dissensus.readers.lewidi",
    "votes": "dissensus.readers.exports",
}

_latest: dict[str, Corpus] = {}


def read_corpus(data: DataSettings) -> Corpus:
    """The corpus. The jobs of a sweep share it for as long as its files stay unchanged."""
    key = repr((data, _stamps(data.path)))
    if key not in _latest:
        read: Callable[[DataSettings], Corpus] = import_module(READERS[data.name]).read
        _latest.clear()
        _latest[key] = read(data)
    return _latest[key]


def _stamps(location: str | None) -> list[tuple[Path, int, int]]:
    if location is None:
        return []
    path = Path(location).expanduser().absolute()
    files = [path, *path.glob("*"), *path.glob("*_dataset/*")]
    return [(f, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
