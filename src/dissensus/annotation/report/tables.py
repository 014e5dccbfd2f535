"""Turn an assessment into the tables of labels, annotators, next votes and models."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from dissensus.annotation.annotators.groups import find_groups
from dissensus.annotation.assessment import Assessment
from dissensus.annotation.assignment import assign_to_team
from dissensus.annotation.inference.choices import is_named, label_names
from dissensus.annotation.machines import MachineReport
from dissensus.annotation.panel.labels import WORTH_A_VOTE
from dissensus.data.inputs import joined

MACHINE_COLUMNS = ["annotator", "votes", "winning_rate", "advantage", "passes"]


class ReviewTables:
    """The DataFrames `labels`, `annotators`, `next` and `machines`, and their settings."""

    def __init__(
        self, assessment: Assessment, budget: int | None, team: Sequence[str], epsilon: float
    ) -> None:
        self.assessment, self.budget = assessment, budget
        self.annotations = annotations = assessment.annotations
        queue = assessment.queue(everything=budget is not None)
        self.ordered = queue[:budget].tolist()  # the positions of the items in `next`
        self.wanted = len(self.ordered)  # before the team's capacity is applied
        owners: dict[int, str] = {}
        excluded: list[str] = []  # the members whose votes are set aside
        if team:
            owners, excluded = assign_to_team(assessment, queue, team, self.wanted)
            self.ordered = list(owners)
        self.team, self.excluded = ([*map(annotations.called, x)] for x in (team, excluded))
        self.group_ratio = 0.0  # how much more votes differ between opinion groups than within
        self.labels, self.annotators = self._labels(), self._annotators()
        self.next = self._next()
        if team:
            self.next["assigned_to"] = list(map(annotations.called, owners.values()))
        self.models, self.machines = None, pd.DataFrame(columns=MACHINE_COLUMNS)
        if annotations.machines:
            self.models = MachineReport(assessment.counted, epsilon)
            rows = pd.DataFrame([*self.models.models, self.models.constant])
            self.machines = rows.drop(columns="tested").round(3)

    def _labels(self) -> pd.DataFrame:
        annotations, labels = self.annotations, self.assessment.labels
        items, names, counts = annotations.items, annotations.scale.labels, annotations.counts
        table = pd.DataFrame(
            {
                "id": [item.id for item in items],
                "text": [joined(item.text) for item in items],
                "label": label_names(annotations, labels.answers),
                "confidence": labels.confidence.round(4),
                "votes": annotations.sizes,
                "status": labels.status,
                "tally": [_tally(zip(names, own, strict=True)) for own in counts.tolist()],
                "repeatable": labels.repeatable.round(4),
            }
        )
        is_ordered = self.assessment.is_pending | table.index.isin(self.ordered)
        table.loc[is_ordered & (table["status"] == "settled"), "status"] = "open"
        if self.assessment.is_pending.any():
            table["pending"] = self.assessment.is_pending
        if annotations.machines:
            answers = (Counter(item.machine_answers.values()) for item in items)
            table["machine_tally"] = [_tally(own.most_common()) for own in answers]
            table["needs_people"] = labels.priority >= WORTH_A_VOTE
        return table

    def _annotators(self) -> pd.DataFrame:
        annotations, original = self.annotations, self.assessment.original
        table = self.assessment.annotators.round(3)
        table.loc[table["compared_votes"] == 0, ["skill", "low", "high"]] = np.nan
        if (eligible := (~table["too_few_to_judge"] & (table["flag"] == "")).to_numpy()).any():
            group, self.group_ratio = find_groups(self.assessment.questions, eligible)
            if self.group_ratio:
                place = list(table).index("set_aside") + 1
                table.insert(place, "group", np.array(["", "A", "B"])[group])
        table = table.iloc[original].reset_index(drop=True)
        names = np.array([annotations.called(each.name) for each in annotations.annotators], object)
        table.insert(0, "annotator", names)
        table.insert(1, "votes", np.bincount(annotations.annotator, minlength=len(names)))
        if (is_copy := original != table.index).any():
            table["same_as"] = np.where(is_copy, names[original], "")
            table["flag"] = table["flag"].mask(is_copy, "never differs from " + table["same_as"])
        table = table[is_named(annotations)]
        return table.sort_values("skill", ascending=False, kind="stable", ignore_index=True)

    def _next(self) -> pd.DataFrame:
        annotations = self.annotations
        voters: dict[int, list[str]] = {row: [] for row in self.ordered}
        votes = zip(annotations.item.tolist(), annotations.annotator.tolist(), strict=True)
        for item, who in votes:
            if item in voters and (name := annotations.annotators[who].name):
                voters[item].append(annotations.called(name))
        table = self.labels.loc[self.ordered, ["id", "text", "label", "confidence", "votes"]]
        table.insert(2, "priority", self.assessment.labels.priority[self.ordered].round(6))
        return table.assign(voted_by=list(map(", ".join, voters.values()))).reset_index(drop=True)


def _tally(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in counts if count)
