"""Finding sets of columns that belong together: as annotators, seats, items or counts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np

from dissensus.readers.columns import names
from dissensus.readers.plain.panels import ENOUGH_CASES, Panels
from dissensus.readers.plain.profile import NO_VOTE, Column, Family, Profile
from dissensus.readers.tables import trimmed
from dissensus.readers.votes.labels import is_ticked, label_key

SMALL = 16  # columns; in a larger family, none is compared with the rest
FLAGS = "is has num count id"  # in the name of a column that describes the item
SAMPLED = 300  # rows
ENOUGH_SPLITS = 12  # split votes, on all of which a column sides with the majority


def series(columns: Sequence[Column]) -> dict[Family, list[str]]:
    """Map each set of columns whose names differ in one part, as rude_G1 does, to those parts."""
    found: dict[tuple[tuple[str, ...], tuple[str, ...], bool], dict[str, Column]] = {}
    bare = {tuple(names.words(column.name)): column for column in columns}
    for words, column in bare.items():
        for place, part in enumerate(words if 1 < len(words) <= 6 else ()):
            pattern = words[:place], words[place + 1 :], part.isdecimal()
            found.setdefault(pattern, {})[part] = column
    for (stem, rest, is_numbered), seats in found.items():
        second = seats.get("1") or seats.get("2")  # label, label2; or pandas' label, label.1
        if is_numbered and not rest and second and second.name.endswith(("2", ".1")):
            first = bare.get(stem)
            found[stem, rest, is_numbered] = {"": first, **seats} if first else seats
    return {tuple(seats.values()): list(seats) for seats in found.values() if len(seats) > 1}


def sharing_labels(columns: Sequence[Column]) -> list[Family]:
    """Return the sets of columns that could be people's votes, without their majority column."""
    columns = [c for c in columns if c.labels and not (c.parent or c.repeats_a_part)]
    unlabelled = [c for c in columns if not (c.is_label or c.has_word(FLAGS))]
    unlabelled = unlabelled if unlabelled[1:] else columns
    named = series(columns)
    numbered = [f for members in named if named[members][-1].isdecimal() for f in _alike(members)]
    families = [family for members in named for family in _alike(members)]
    for family in _alike(unlabelled):
        # Beside a numbered series, a column that repeats its majority is no annotator.
        within = [kin for kin in numbered if set(kin) < set(family)]
        copies = [
            c for kin in within for c in family if c not in kin and _follows_majority(c, kin) >= 0
        ]
        families.append(tuple(column for column in family if column not in copies))
    variants = (variant for family in dict.fromkeys(families) for variant in _pruned(family))
    return [family for family in dict.fromkeys(variants) if len(family) > 1]


def of_counts(columns: Sequence[Column]) -> list[Family]:
    """Return the largest set of columns that sums to a total, and all columns of whole numbers."""
    numbers = tuple(c for c in columns if c.counts is not None and not c.parent)
    counts = {c: c.counts[:SAMPLED] for c in numbers if c.counts is not None}
    classes = tuple(c for c in numbers if not (c.is_label or c.has_word(names.AGGREGATES)))
    parts: list[Family] = []
    if len(classes) <= SMALL:
        parts += [classes[start:end] for start, end in combinations(range(len(classes) + 1), 2)]
        parts += combinations(classes, max(len(classes) - 1, 0))
    totals = {part: np.sum([counts[c] for c in part], axis=0) for part in parts if part[1:]}
    sums = (p for p in totals if any((totals[p] == counts[c]).all() for c in counts if c not in p))
    exact = list(sums) or [part for part, total in totals.items() if is_constant(total)]
    return [part for part in dict.fromkeys([*sorted(exact, key=len)[-1:], classes]) if part[1:]]


def class_columns(table: Profile, columns: Sequence[Column]) -> set[Column]:
    """Return the columns that depend on each other as classes do, and as annotators do not.

    These are a coarse label and the fine label that determines it; one-hot columns, which are
    never ticked together; and a column that is ticked wherever several one-hot columns are.
    """
    columns = [c for c in columns if len(c.labels) > 1 and not c.is_structured][: 2 * SMALL]
    found: set[Column] = set()
    for fine, coarse in permutations(columns if len(table) >= ENOUGH_CASES else (), 2):
        is_finer = len(coarse.labels) < len(fine.labels) <= len(table) / 4
        if is_finer and not coarse.labels <= fine.labels:
            found |= {fine, coarse} if table.determines([fine.name], coarse.name) else set()
    boxes = [column for column in columns if column.is_box and column.filled.all()]
    ticks = {c: c.where(bool(is_ticked(cell, c.name)) for cell in c.values) for c in boxes}
    for a, b in combinations(boxes, 2):
        by_chance = ticks[a].mean() * ticks[b].sum()  # rows that would tick both
        if by_chance > ENOUGH_CASES / 2 and not (ticks[a] & ticks[b]).any():
            found |= {c for c in boxes if ticks[c][ticks[a] | ticks[b]].all()} | {a, b}
    return found


def is_constant(totals: np.ndarray) -> bool:
    return len(totals) > 2 and bool(np.mean(totals == np.median(totals)) > 0.8)


def _alike(columns: Sequence[Column]) -> list[Family]:
    """Group the columns whose labels are one of the commonest sets, or sets that overlap."""
    scales = [labels for labels, _ in Counter(c.labels for c in columns).most_common()]
    joined: list[frozenset[str]] = []
    for labels in scales:
        linked = [other for other in joined if other & labels]
        joined = [*(other for other in joined if other not in linked), labels.union(*linked)]
    widest = sorted(scales, key=len, reverse=True)[:3]
    scales = [labels for labels in (*joined, *widest, *scales[:3]) if len(labels) > 1]
    families = (tuple(c for c in columns if c.labels <= labels) for labels in scales)
    return [family for family in dict.fromkeys(families) if family[1:]]


def _pruned(family: Family) -> Iterator[Family]:
    """Yield a family without its majority column, and without columns that agree with no other."""
    if not 2 < len(family) <= SMALL:
        yield family
        return
    followed = {
        c: _follows_majority(c, [x for x in family if x is not c]) for c in reversed(family)
    }
    follower = max(followed, key=followed.__getitem__)
    if followed[follower] < ENOUGH_SPLITS:
        yield family
    if followed[follower] > 0:
        family = tuple(column for column in family if column is not follower)
        yield family
    kin = [tuple(x for x in family if x is c or not _panels((c, x)).are_noise) for c in family]
    yield from (own for own in kin if not any(set(own) < set(other) for other in kin))


def _follows_majority(column: Column, others: Sequence[Column]) -> int:
    """Count the split votes on which a column sides with the majority, or -1 if it ever differs."""
    split = 0
    for own, *votes in zip(*map(_labels, (column, *others)), strict=True):
        (first, most), *rest = Counter(filter(None, votes)).most_common(2) or [(own, 0)]
        if not rest or rest[0][1] < most:
            if own != first:
                return -1
            split += bool(rest)
    return split


def agreement(family: Family) -> float:
    return _panels(family).agreement


def _panels(family: Family) -> Panels:
    rows = zip(*map(_labels, family), strict=True)
    return Panels([list(filter(None, row)) for row in rows])


def _labels(column: Column) -> list[str]:
    labels = (label_key(trimmed(column.values[code])) for code in column.codes[:SAMPLED].tolist())
    return ["" if label in NO_VOTE else label for label in labels]
