"""`data=votes`: the user's own file, in whichever shape it has."""

from dataclasses import replace
from pathlib import Path

from dissensus.corpus import Corpus
from dissensus.errors import DissensusError
from dissensus.readers import SAMPLES, label_studio, mturk, prodigy, vote_table
from dissensus.readers.columns import USUAL, plain
from dissensus.readers.tables import open_table
from dissensus.settings import DataSettings
from dissensus.votes import Votes

TOOLS = (label_studio, prodigy, mturk)  # each has `fits` and `read`; any other file is a table
SAMPLE_NOTE = (
    "This is the bundled, model-labelled sample: its figures only show the product working. "
    "For your own votes, add data.path=FILE."
)
NO_TEXTS = "Most items in {} have no text. Name the column of texts with data.columns.text=NAME."


def read(data: DataSettings) -> Corpus:
    if data.path is None:
        votes = read_votes(SAMPLES / "votes" / "votes.csv", data)
        return replace(votes, notes=[SAMPLE_NOTE]).corpus(data.name, sample=True)
    votes = read_votes(Path(data.path).expanduser(), data)
    if lacks_texts(votes):
        raise DissensusError(NO_TEXTS.format(data.path))
    return votes.corpus(data.name)


def lacks_texts(votes: Votes) -> bool:
    return 2 * sum(not item.text.strip() for item in votes.items) > len(votes.items)


def read_votes(path: Path, data: DataSettings) -> Votes:
    given = [getattr(data.columns, role) or "" for role in USUAL] + (data.columns.votes or [])
    usual = [name for names in USUAL.values() for name in names.split()]
    known = {plain(name) for name in (*given, *usual, "HITId")} - {""}

    def is_header(cells: list[str]) -> bool:
        names = [plain(cell) for cell in cells if cell]
        short = all(len(name) < 60 for name in names)
        return len(names) > 1 and short and not known.isdisjoint(names)

    table = open_table(path, is_header)
    reader = next((tool for tool in TOOLS if tool.fits(table)), vote_table)
    return reader.read(table, data)
