"""Casting an export's answers. In a project that asks only for spans, to mark is the vote."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dissensus.readers.spans.cells import GivenSpans
from dissensus.readers.spans.votes import ONLY_SPANS, marked_or_not
from dissensus.readers.tables import Row
from dissensus.readers.votes.collector import NO_LABEL, Collector, ItemBuilder

ABOUT_A_REGION = "spans, or choices on regions, are no votes on the whole text"
NO_CHOICE = (ABOUT_A_REGION, NO_LABEL)


class Work(NamedTuple):
    """An answer, with all but its label."""

    number: int
    row: Row
    draft: ItemBuilder
    annotator: Any
    seconds: float
    time: float
    spans: GivenSpans | None


@dataclass
class Ballots:
    """Those of one file."""

    collector: Collector
    is_partial: bool  # whether its tool's other files are of the same project
    only_spans: bool  # by the user's keys
    waiting: list[tuple[Work, str, str]] = field(default_factory=list)

    def cast(self, work: Work, cell: Any) -> None:
        if work.spans is not None and cell in (None, "", [], [""]):
            return self.wait(work, NO_LABEL)
        (number, row, draft, who, seconds, time, spans), collector = work, self.collector
        vote = collector.vote(number, draft, who, cell, seconds, time)
        if vote and spans is not None:
            vote.spans, vote.text = spans, collector.text(number, row) if spans else ()
        if collector.columns.traits:
            collector.describe(who, row)

    def wait(self, work: Work, reason: str, asked: str = "") -> None:
        """`reason` is why it is no vote, if it stays none. `asked` then need not be asked again."""
        self.waiting.append((work, reason, asked))

    def close(self, only_spans: bool) -> None:
        self.collector.notes += [ONLY_SPANS] * only_spans
        for work, reason, asked in self.waiting:
            if only_spans and work.spans is not None and reason in NO_CHOICE:
                self.cast(work, marked_or_not(work.spans))
                continue
            self.collector.leave_out(work.number, reason)
            if asked:
                work.draft.also_asked += (asked,)


def settle(files: Iterable[Ballots]) -> None:
    """Whether spans were asked for shows only in a whole project, as one user may mark none."""
    projects: dict[object, list[Ballots]] = {}
    for file in files:
        projects.setdefault(file.collector.tool if file.is_partial else id(file), []).append(file)
    for project in projects.values():
        votes = [vote for file in project for vote in file.collector.votes()]
        has_marks = any(work.spans for file in project for work, _, _ in file.waiting)
        for file in project:
            file.close(file.only_spans or (has_marks and not votes))
        if not any(vote.spans for vote in votes):
            for vote in votes:
                vote.spans = None
