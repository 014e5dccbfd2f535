"""Checks that the texts of any reading are texts."""

import re

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError, Question
from dissensus.readers.columns.texts import text_key
from dissensus.readers.tables.table import SAMPLED_ROWS
from dissensus.readers.votes.vote_file import VoteFile

_PATH_OR_URL = re.compile(
    r"[a-z][a-z0-9+-]*://\S+|/data/(upload|local-files)/.+"
    r"|([a-z]:\\.*|\S+)\.(txt|html?|md|pdf|docx?|json|xml|png|jpe?g|gif|wav|mp[34])",
    re.IGNORECASE,
)


def check_texts(files: list[VoteFile], data: DataSettings) -> None:
    """Ask before reading paths or URLs as texts, and refuse to place spans on them."""
    for file in files:
        for position, name in enumerate(file.columns.text):
            cells = [item.text[position].strip() for item in file.items[:SAMPLED_ROWS]]
            paths = list(filter(_PATH_OR_URL.fullmatch, cells))
            if len(paths) <= 0.8 * len(cells):
                continue
            finding = (
                f'In {file.table.source}, "{name}" holds paths or URLs, not texts, such as '
                f"{paths[0][:80]}. Put each file's content in its place."
            )
            if any(vote.spans for each in files for vote in each.votes):
                raise DissensusError(f"{finding} The spans cannot be placed without it.")
            if not data.columns.text:
                line = f"Read them as they are. {len(file.items):,} items"
                raise Question(finding, {line: [text_key(file.columns.text)]})
