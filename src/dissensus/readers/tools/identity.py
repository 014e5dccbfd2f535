"""Whether the rows that a tool gives one id are one item."""

import re

from dissensus.readers.columns.roles import key
from dissensus.readers.tables import listed
from dissensus.readers.votes.collector import Collector

# Columns about the act of voting, which differ when a person votes again on the same item.
OF_THE_VOTE = re.compile(
    r"time|date|created|updated|submitted|started|seconds|duration|confidence|^(notes?|comments?)$",
    re.IGNORECASE,
)


def check_tools_identity(collector: Collector) -> None:
    """A tool's id may leave out some of what was shown, as Prodigy's hash of the text does."""
    lost = collector.replaced()
    differing = [name for name in collector.varying() if not OF_THE_VOTE.search(name)]
    if lost and differing:
        collector.guesses.append(
            f"Rows with one id were read as one item, though they differ in {listed(differing)}, "
            f"so {len(lost):,} gave way to a later vote. If they are different items, add "
            + key("columns.id", [*collector.columns.text, *differing])
        )
