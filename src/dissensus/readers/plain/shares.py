"""The reading in which a row gives each class's share of an item's votes: a soft label."""

from collections.abc import Iterator
from typing import Any, Self

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns import names
from dissensus.readers.columns.roles import key
from dissensus.readers.plain.profile import NO_VOTE, Column
from dissensus.readers.plain.reading import Reading, Votes
from dissensus.readers.plain.search import Search
from dissensus.readers.tables import as_number, structured, trimmed

ROUNDING = 0.021  # by how much an item's rounded shares may miss a sum of 1


class Shares(Reading):
    """One column with the share of "yes", a column for each class, or a cell with every share.

    The number of votes is unknown, so the item gets one vote, for its largest share.
    """

    KEY = "counts"

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        is_keyed_as_label = search.key == "label" or not search.key
        has_scale = search.data.scale or (search.data.labels or [])[2:]
        if search.key != cls.KEY and (has_scale or not is_keyed_as_label):
            return
        if search.rows_are_one_persons or search.repeats_items:
            return
        excluded = f"{names.VOTE_METADATA} {names.PEOPLE}"
        free = [c for c in search.free if not (c.parent or c.has_word(excluded))]
        columns = [c for c in search.keyed or free if c.sample and all(map(_shares_in, c.sample))]
        groups = [tuple(c for c in columns if not c.is_structured)]
        if not _sum_to_one(groups[0]):
            groups = [] if search.keyed[1:] else [(column,) for column in columns]
        for votes in filter(_have_fractions, groups):
            if not votes[0].is_structured or _sum_to_one(votes):
                yield from (cls(search, item, votes) for item in search.items.of_whole_rows(votes))

    def shares(self, row: int) -> dict[str, float]:
        """Return each class's share of the row's votes. It is empty if the row gives none."""
        cells = [structured(column.cells[row]) for column in self.votes]
        given = [
            cell for cell in cells if trimmed(cell).lower() not in NO_VOTE | self.search.missing
        ]
        if not given:
            return {}
        if not all(map(_shares_in, given)):
            raise self.table.error(row, f"{self._where()} holds no share from 0 to 1. Correct it.")
        shares = [share for cell in cells for share in _shares_in(cell) or [0.0]]
        classes: list[Any] = [column.name for column in self.votes]
        if isinstance(cells[0], dict):
            classes = list(cells[0])
        elif not classes[1:]:
            shares = shares if shares[1:] else [1 - shares[0], shares[0]]
            labels = self.search.data.labels or []
            classes = labels if len(labels) == len(shares) else list(range(len(shares)))
        if abs(sum(shares) - 1) > ROUNDING:
            raise self.table.error(
                row, f"the shares in {self._where()} do not sum to 1. Mend them."
            )
        return {str(name): x / sum(shares) for name, x in zip(classes, shares, strict=True)}

    def ballots(self, row: int) -> Votes:
        shares = self.shares(row)
        return [(NO_ANNOTATOR, max(shares, key=shares.__getitem__))] if shares else []

    def compared_cells(self, row: int) -> list[Any]:
        return []

    def guesses(self) -> list[str]:
        guess = (
            f"The numbers in {self._where()} were read as shares of votes, for task=soft_label. "
            f"If they are ratings, add {key('scale', 'ordinal')}"
        )
        return [guess] if self.search.key != self.KEY else []

    @property
    def is_named(self) -> bool:
        return bool(self.search.key) or self.votes[0].is_label

    @property
    def support(self) -> int:
        return 2 if self.votes[1:] else 0

    @property
    def likelihood(self) -> float:
        return 70 if self.votes[1:] else 29

    def summary(self) -> str:
        return f"Each row gives shares of votes in {self._where()}"


def _shares_in(cell: Any) -> list[float]:
    """Return the shares in a cell, as 0.25 or 25%. It is empty if the cell holds anything else."""
    cell = structured(cell)
    parts = cell.values() if isinstance(cell, dict) else cell if isinstance(cell, list) else [cell]
    shares = []
    for text in map(trimmed, parts):
        number = as_number(text.removesuffix("%"))
        if number is None or not 0 <= (share := number / (100 if "%" in text else 1)) <= 1:
            return []
        shares.append(share)
    return shares


def _have_fractions(columns: tuple[Column, ...]) -> bool:
    return any(share % 1 for c in columns for cell in c.sample for share in _shares_in(cell))


def _sum_to_one(columns: tuple[Column, ...]) -> bool:
    rows = zip(*(column.cells[:100] for column in columns), strict=True)
    sums = [sum(share for cell in row for share in _shares_in(cell)) for row in rows]
    return any(sums) and all(abs(total - 1) <= ROUNDING for total in sums if total)
