"""The reading in which a row gives each class's share of an item's votes: a soft label."""

from collections.abc import Iterator
from typing import Any, Self

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns import names
from dissensus.readers.plain.profile import NO_VOTE, Family
from dissensus.readers.plain.reading import Ballots, Reading, names_of, short
from dissensus.readers.plain.search import Search
from dissensus.readers.tables import as_number, structured, trimmed

ROUNDING = 0.021  # by how much an item's rounded shares may miss a sum of 1


class Shares(Reading):
    """One column with the share of "yes", a column for each class, or a cell with every share.

    The number of votes is unknown, so the item gets one vote, for its largest share.
    """

    KEY, SUMMARY = "counts", "Each row gives shares of votes in {votes}"

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        has_scale = search.data.scale or (search.data.labels or [])[2:]
        is_allowed = search.key == cls.KEY or (search.key in ("", "label") and not has_scale)
        if not is_allowed or search.rows_are_one_persons or search.repeats_items:
            return
        excluded = f"{names.VOTE_METADATA} {names.PEOPLE}"
        free = [c for c in search.free if not (c.parent or c.has_word(excluded))]
        columns = [c for c in search.keyed or free if c.sample and all(map(_shares_in, c.sample))]
        groups = [tuple(column for column in columns if not column.is_structured)]
        if not _sum_to_one(groups[0]):
            groups = [] if search.keyed[1:] else [(column,) for column in columns]
        for votes in groups:
            has_fractions = any(x % 1 for c in votes for cell in c.sample for x in _shares_in(cell))
            if has_fractions and (not votes[0].is_structured or _sum_to_one(votes)):
                yield from cls.of_item_rows(search, votes)

    def shares(self, row: int) -> dict[str, float]:
        cells, missing = [column.cells[row] for column in self.votes], NO_VOTE | self.search.missing
        if all(trimmed(cell).lower() in missing for cell in cells):
            return {}
        shares = [share for cell in cells for share in _shares_in(cell if trimmed(cell) else 0)]
        shares = [1 - shares[0], *shares] if len(shares) == 1 == len(cells) else shares
        classes: Any = names_of(self.votes) if cells[1:] else structured(cells[0])
        if isinstance(classes, dict):
            shares = shares[-len(classes) :]
        elif not cells[1:]:
            labels = self.search.data.labels or []
            classes = labels if len(labels) == len(shares) else range(len(shares))
        if len(classes) != len(shares) or abs(sum(shares) - 1) > ROUNDING:
            problem = f"{short(self.votes)} must give shares from 0 to 1 that sum to 1."
            raise self.table.error(row, problem)
        return {str(name): x / sum(shares) for name, x in zip(classes, shares, strict=True)}

    def ballots(self, row: int) -> Ballots:
        shares = self.shares(row)
        return [(NO_ANNOTATOR, max(shares, key=shares.__getitem__))] if shares else []

    def compared_cells(self, row: int) -> list[Any]:
        return []

    @property
    def is_named(self) -> bool:
        return bool(self.search.key) or self.votes[0].is_label

    @property
    def support(self) -> int:
        return 2 if self.votes[1:] else 0

    @property
    def likelihood(self) -> float:
        return 70 if self.votes[1:] else 29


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


def _sum_to_one(columns: Family) -> bool:
    rows = zip(*(column.cells[:100] for column in columns), strict=True)
    sums = [sum(share for cell in row for share in _shares_in(cell)) for row in rows]
    return any(sums) and all(abs(total - 1) <= ROUNDING for total in sums if total)
