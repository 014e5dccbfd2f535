"""Turn an assessment into tables of labels, annotators, next votes and models."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dissensus.annotation.assessment import Assessment
from dissensus.annotation.inference.choices import label_names
from dissensus.annotation.machines.report import MachineReports, merit
from dissensus.annotation.orders import Orders
from dissensus.annotation.panel.labels import WORTH_A_VOTE
from dissensus.annotation.panel.outlook import Outlook
from dissensus.data.annotations import NO_ANNOTATOR, Annotations, Scale
from dissensus.data.inputs import joined

MACHINE_COLUMNS = ["annotator", "votes", "winning_rate", "advantage", "passes"]


@dataclass(frozen=True)
class ReviewTables:
    assessment: Assessment
    budget: int | None
    orders: Orders
    machine_reports: MachineReports | None

    @cached_property
    def labels(self) -> pd.DataFrame:
        table = _labels(self.assessment)
        is_ordered = self.assessment.is_pending | table.index.isin(self.orders.items)
        table.loc[is_ordered & (table["status"] == "settled"), "status"] = "open"
        return table

    @cached_property
    def annotators(self) -> pd.DataFrame:
        return _annotators(self.assessment)

    @cached_property
    def next(self) -> pd.DataFrame:
        chosen = self.orders.items
        table = self.labels.iloc[chosen][["id", "text", "label", "confidence", "votes"]]
        table = table.reset_index(drop=True)
        table.insert(2, "priority", self.assessment.labels.priority[chosen].round(6))
        table["voted_by"] = _voters(self.assessment.annotations, chosen)
        if self.orders.team:
            table["assigned_to"] = self.orders.assigned_to
        return table

    @cached_property
    def machines(self) -> pd.DataFrame:
        if self.machine_reports is None:
            return pd.DataFrame(columns=MACHINE_COLUMNS)
        return _machines(self.machine_reports, self.assessment.annotations)

    @cached_property
    def outlook(self) -> Outlook:
        return self.assessment.outlook(len(self.next) if self.budget else None)


def _labels(assessment: Assessment) -> pd.DataFrame:
    annotations, labels = assessment.annotations, assessment.labels
    names = annotations.scale.labels
    tallies = [
        ", ".join(f"{name}: {count}" for name, count in zip(names, counts, strict=True) if count)
        for counts in annotations.counts.tolist()
    ]
    table = pd.DataFrame(
        {
            "id": [item.id for item in annotations.items],
            "text": [joined(item.text) for item in annotations.items],
            "label": label_names(annotations, labels.answers),
            "confidence": labels.confidence.round(4),
            "votes": annotations.sizes,
            "status": labels.status,
            "tally": tallies,
            "repeatable": labels.repeatable.round(4),
        }
    )
    if assessment.is_pending.any():
        table["pending"] = assessment.is_pending
    if annotations.machines:
        answers = (Counter(item.machine_answers.values()) for item in annotations.items)
        table["machine_tally"] = [
            ", ".join(f"{name}: {count}" for name, count in own.most_common()) for own in answers
        ]
        table["needs_people"] = labels.priority >= WORTH_A_VOTE
    return table


def _annotators(assessment: Assessment) -> pd.DataFrame:
    people, annotations = assessment.annotators, assessment.annotations
    unknown = np.where(people.compared > 0, 0, np.nan)
    leans = [_lean(by_axis, annotations.scale) for by_axis in people.leans]
    table = pd.DataFrame(
        {
            "skill": (people.skill.value + unknown).round(3),
            "low": (people.skill.low + unknown).round(3),
            "high": (people.skill.high + unknown).round(3),
            "lean": [towards for towards, _ in leans],
            "lean_size": [round(size, 3) for _, size in leans],
            "flag": people.flags,
            "too_few_to_judge": people.too_few,
            "compared_votes": people.compared,
            "set_aside": people.set_aside,
        }
    )
    if assessment.groups is not None:
        table["group"] = np.array(["", "A", "B"])[assessment.groups.member]
    if people.gold_votes.any():
        table["gold_votes"], table["gold_right"] = people.gold_votes, people.gold_right
    if np.isfinite(people.seconds).any():
        table["median_seconds"] = people.seconds.round(1)
    table = table.iloc[assessment.original].reset_index(drop=True)
    names = np.array([annotations.called(each.name) for each in annotations.annotators], object)
    table.insert(0, "annotator", names)
    table.insert(1, "votes", np.bincount(annotations.annotator, minlength=len(names)))
    if (is_copy := assessment.original != table.index).any():
        table["same_as"] = np.where(is_copy, names[assessment.original], "")
        table["flag"] = table["flag"].mask(is_copy, "never differs from " + table["same_as"])
    table = table[table["annotator"] != NO_ANNOTATOR]
    return table.sort_values("skill", ascending=False, kind="stable").reset_index(drop=True)


def _machines(reports: MachineReports, annotations: Annotations) -> pd.DataFrame:
    """Return the table of models, with the best first and the constant answer last."""
    rows = []
    for report in (*sorted(reports.models, key=merit, reverse=True), reports.constant):
        test = report.test
        figures = (
            (test.winning_rate, test.advantage, test.passes) if test else (np.nan, np.nan, None)
        )
        cells = annotations.called(report.name), report.answers, *figures
        errors = zip(annotations.scale.labels, report.errors, strict=True)
        rows.append(
            dict(zip(MACHINE_COLUMNS, cells, strict=True))
            | {"agreement": report.agreement, "votes_needed": report.votes_needed}
            | {f"errors_{label}": share for label, share in errors}
        )
    return pd.DataFrame(rows).round(3)


def _lean(by_axis: np.ndarray, scale: Scale) -> tuple[str, float]:
    """Return the direction and size of a lean: in steps if ordinal, or else as a share of votes."""
    if scale.name == "ordinal":
        steps = float(by_axis[0]) * (len(scale.labels) - 1)
        towards = {"higher": steps, "lower": -steps}
    elif scale.name == "multilabel":
        towards = dict(zip(scale.labels, by_axis.tolist(), strict=True))
        towards |= {f"not {label}": -size for label, size in towards.items()}
    else:
        sizes = np.r_[-by_axis, by_axis] if len(scale.labels) == 2 else by_axis
        towards = dict(zip(scale.labels, sizes.tolist(), strict=True))
    name = max(towards, key=towards.__getitem__)
    return (name, towards[name]) if towards[name] > 0 else ("", 0.0)


def _voters(annotations: Annotations, rows: np.ndarray) -> list[str]:
    """Return the names of those who have voted on each of the items."""
    by_item: dict[int, list[str]] = {row: [] for row in rows.tolist()}
    for item, person in zip(annotations.item.tolist(), annotations.annotator.tolist(), strict=True):
        if item in by_item and (name := annotations.annotators[person].name) != NO_ANNOTATOR:
            by_item[item].append(annotations.called(name))
    return [", ".join(names) for names in by_item.values()]
