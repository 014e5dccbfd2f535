"""An assessment as three tables: labels, annotators, and the next votes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dissensus.crowd.assessment import Assessment
from dissensus.crowd.inference.choices import label_names
from dissensus.crowd.panel.outlook import Outlook
from dissensus.data.annotations import NO_ANNOTATOR, Annotations, Scale
from dissensus.data.inputs import joined


@dataclass(frozen=True)
class ReviewTables:
    assessment: Assessment
    budget: int | None
    labels: pd.DataFrame
    annotators: pd.DataFrame
    next: pd.DataFrame
    next_items: np.ndarray  # the position of each row of `next` among the items

    @classmethod
    def of(cls, assessment: Assessment, budget: int | None) -> "ReviewTables":
        labels, chosen = _labels(assessment), assessment.next_items(budget)
        to_buy = labels.iloc[chosen][["id", "text", "label", "confidence", "votes"]]
        to_buy = to_buy.reset_index(drop=True)
        to_buy.insert(2, "priority", assessment.labels.priority[chosen].round(6))
        to_buy["voted_by"] = voters(assessment.annotations, chosen)
        return cls(assessment, budget, labels, _annotators(assessment), to_buy, chosen)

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
    return pd.DataFrame(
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


def _annotators(assessment: Assessment) -> pd.DataFrame:
    people, annotations = assessment.annotators, assessment.annotations
    unknown = np.where(people.compared > 0, 0, np.nan)
    leans = [_lean(by_axis, annotations.scale) for by_axis in people.leans]
    table = pd.DataFrame(
        {
            "annotator": [annotator.name for annotator in annotations.annotators],
            "votes": people.votes,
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
    table = table[table["annotator"] != NO_ANNOTATOR]
    return table.sort_values("skill", ascending=False, kind="stable").reset_index(drop=True)


def _lean(by_axis: np.ndarray, scale: Scale) -> tuple[str, float]:
    """Which way, and by what share of the votes or, on an ordinal scale, by how many steps."""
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


def voters(annotations: Annotations, rows: np.ndarray) -> list[str]:
    """Who has voted on each of those items."""
    by_item: dict[int, list[str]] = {row: [] for row in rows.tolist()}
    for item, person in zip(annotations.item.tolist(), annotations.annotator.tolist(), strict=True):
        if item in by_item and (name := annotations.annotators[person].name) != NO_ANNOTATOR:
            by_item[item].append(name)
    return [", ".join(names) for names in by_item.values()]
