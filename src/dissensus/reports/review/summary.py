"""The review in a few sentences, for the screen and for the top of the page."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dissensus import progress
from dissensus.crowd.annotators.flags import ENOUGH_VOTES
from dissensus.crowd.panel.labels import STATUSES
from dissensus.data.annotations import Annotations
from dissensus.progress import counted
from dissensus.reports.review.tables import ReviewTables
from dissensus.scoring.agreement import nominal_alpha

ENOUGH_OVERLAP = 50  # items with two votes or more
LEAST_ALPHA = 0.05


def before(annotations: Annotations) -> None:
    for guess in annotations.guesses:
        progress.say(guess)
    totals = annotations.totals() | {"items": len(annotations.items) + len(annotations.unvoted)}
    progress.say(
        ", ".join(counted(totals[name], name) for name in ("items", "annotators", "votes"))
    )
    for note in (*annotations.notes, *left_out(annotations)):
        progress.say(note)


def after(tables: ReviewTables) -> None:
    statuses = Counter(tables.labels["status"])
    progress.say(quality(tables))
    progress.say(
        ", ".join(f"{statuses[name]:,} {name}" for name in STATUSES if statuses[name]) + "."
    )
    progress.say(annotators(tables))
    progress.say(next_votes(tables))
    for caution in cautions(tables):
        progress.warn(caution)


def left_out(annotations: Annotations) -> list[str]:
    reasons = Counter(row.reason for row in annotations.left_out)
    return [f"Left out {count:,}: {reason}." for reason, count in reasons.items()]


def quality(tables: ReviewTables) -> str:
    share, votes = percent(tables.assessment.quality), tables.assessment.panels[0].size
    amount = {"100%": "All", "over 99%": "Over 99%"}.get(share, f"About {share}")
    return f"{amount} of the labels are what a full panel of {counted(votes, 'votes')} would give."


def annotators(tables: ReviewTables) -> str:
    people = tables.annotators
    if people.empty:
        return "The votes are anonymous, so no annotator is judged."
    unjudged = int(people["too_few_to_judge"].sum())
    if unjudged == len(people):
        return (
            f"There is too little to judge any annotator: that takes {ENOUGH_VOTES} votes on items "
            "with someone else's vote, or with a gold answer."
        )
    flagged = int((people["flag"] != "").sum())
    judged = counted(len(people) - unjudged, "annotators")
    sentence = f"Of {judged}, {flagged or 'none'} {'are' if flagged > 1 else 'is'} flagged."
    if unjudged:
        sentence += f" There is too little to judge {unjudged:,} more."
    if tables.assessment.groups is not None:
        sentence += " They hold two points of view."
    return sentence


def next_votes(tables: ReviewTables) -> str:
    count, budget = len(tables.next), tables.budget
    if budget == 0:
        return "The budget is 0, so no item is listed for another vote."
    if not count:
        return "No further vote could change a label, unless the panel is made larger."
    sentence = f"Next: one more vote for {counted(count, 'items')}."
    if budget is not None and count < budget:
        sentence += (
            f" The budget is {budget:,}, but a vote on any other item could not change its label."
        )
    return sentence


def cautions(tables: ReviewTables) -> Iterator[str]:
    annotations = tables.assessment.annotations
    if annotations.is_later_round:
        yield (
            "All these items were sent out by dissensus. To count any votes that they had "
            "before, name the earlier export too."
        )
    overlap = int((tables.labels["votes"] > 1).sum())
    if overlap < ENOUGH_OVERLAP:
        some = {0: "No item has", 1: "Only 1 item has"}.get(overlap, f"Only {overlap} items have")
        yield (
            f"{some} a second vote, so the confidences are rough: they assume that your annotators "
            "agree about as often as those who judge offensive language or irony."
        )
    elif _agree_by_chance(annotations):
        yield (
            "The annotators agree hardly more than chance would, so neither labels nor flags mean "
            "much. Look at the guidelines before you buy more votes."
        )
    team = len(tables.annotators)
    has_names = team == len(annotations.annotators)
    if has_names and (exhausted := int((tables.next["votes"] >= team).sum())):
        yield (
            f"Everyone has voted already on {exhausted:,} of the next items. "
            "Bring in someone new, or make --panel smaller."
        )


def _agree_by_chance(annotations: Annotations) -> bool:
    """Judged only where most items have several votes: the few that we choose are the hardest."""
    if annotations.scale.name != "nominal" or np.median(annotations.sizes) < 2:
        return False
    alpha = nominal_alpha(annotations)
    return alpha is not None and alpha < LEAST_ALPHA


def percent(share: float) -> str:
    """Never rounded up to certainty."""
    return "over 99%" if 0.995 <= share < 0.99995 else f"{share:.0%}"
