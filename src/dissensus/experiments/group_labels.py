"""groups.jsonl: the label that each evaluated item gets from one group of annotators alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.data.corpus import Subset
from dissensus.data.groups import groups_of
from dissensus.data.targets import TARGETS
from dissensus.tasks.task import Task


def group_labels(task: Task, held_out: Iterable[Subset]) -> list[dict[str, Any]]:
    """Return a line for each group, over all folds. Its `gold` maps item ids to labels."""
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    for part in held_out if task.column in TARGETS else ():
        for line in _of_fold(task, task.labelled(part)):
            lines.setdefault((line["trait"], line["group"]), line)["gold"] |= line["gold"]
    return list(lines.values())


def _of_fold(task: Task, part: Subset) -> Iterator[dict[str, Any]]:
    annotations = part.annotations
    # A published hard label breaks a tie among all the annotators, but not one within a group.
    items = [item._replace(tie_break=None) for item in annotations.items]
    for group in groups_of(annotations.annotators + annotations.absent):
        is_member = np.array([group.holds(each.traits) for each in annotations.annotators])
        theirs = replace(annotations.of_votes(is_member[annotations.annotator]), items=items)
        voted = replace(part, annotations=theirs).of_rows(np.flatnonzero(theirs.sizes).tolist())
        labels = zip(voted.column("id"), task.gold(voted), strict=True) if len(voted) else ()
        if gold := {id_: label for id_, label in labels if label is not None}:
            members = int(is_member.sum())
            yield {"trait": group.trait, "group": group.name, "annotators": members, "gold": gold}
