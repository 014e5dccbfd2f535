"""Word the findings on whether a model can replace a person, and where people are still needed."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from dissensus.annotation.inference.choices import coded, coded_votes
from dissensus.annotation.machines.alt_test import MIN_ITEMS
from dissensus.annotation.machines.report import merit
from dissensus.annotation.report.tables import ReviewTables
from dissensus.progress import counted
from dissensus.readers.tables import listed

MAX_ANSWERS = 12  # the rows of `by_answer`
DIFFER, NONE = "(they differ)", "(no answer)"
UNPROVEN = "No model has shown that it can replace a person"


def verdict(tables: ReviewTables) -> str:
    reports, annotations = tables.machine_reports, tables.assessment.annotations
    assert reports
    best, *others = sorted(reports.models, key=merit, reverse=True)
    name, constant = annotations.called(best.name), reports.constant
    if best.test is None and len(annotations.item) and annotations.is_anonymous:
        return "The people's votes have no names, so no model can be tested against a person."
    if best.test is None:
        needed = min(each.votes_needed for each in reports.models)
        return (
            f"It is too early to say whether a model can replace a person. That takes "
            f"{counted(needed, 'more_votes')} by people, so that two of them each have "
            f"{MIN_ITEMS} items with a second vote."
        )
    share = f"{len(best.test.replaceable)} of the {best.test.tested} tested"
    always = f'always answering "{reports.constant_answer}"'
    if not best.test.passes:
        return f"{UNPROVEN}: {name} is as good as {share}, and a pass takes half."
    if merit(constant) >= merit(best):
        return f"{UNPROVEN}: {always} does as well as {name}."
    sentence = f"{name} can replace one of your people: it is as good as {share}."
    if passing := [annotations.called(x.name) for x in others if x.test and x.test.passes]:
        sentence += f" Also passing: {listed(passing)}."
    if constant.test and constant.test.passes:
        sentence += f" But {always} passes too, so a pass says little here."
    return sentence


def people_needed(tables: ReviewTables) -> str:
    needed, items = int(tables.labels["needs_people"].sum()), len(tables.labels)
    return f"A person's vote is still worth buying on {needed:,} of {counted(items, 'items')}."


def by_answer(tables: ReviewTables) -> list[dict[str, Any]]:
    """Group the items by the models' answer, and count how often a person's vote matches it.

    Where the models differ, a vote is compared with their commonest answer.
    """
    annotations = tables.assessment.counted
    tallies = [Counter(item.machine_answers.values()) for item in annotations.items]
    commonest = [own.most_common(1)[0][0] if own else None for own in tallies]
    is_same = (coded(annotations, commonest)[annotations.item] == coded_votes(annotations)).all(
        axis=1
    )
    items = pd.DataFrame(
        {
            "answer": [DIFFER if len(own) > 1 else next(iter(own), NONE) for own in tallies],
            "items": 1,
            "votes": annotations.sizes,
            "same": np.bincount(annotations.item, is_same, len(tallies)),
            "needed": tables.labels["needs_people"],
        }
    )
    totals = items.groupby("answer", as_index=False).sum().nlargest(MAX_ANSWERS, "items")
    totals.loc[totals["answer"] == NONE, "votes"] = 0
    return list(totals.to_dict("records"))
