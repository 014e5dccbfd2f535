"""The review in a few sentences, for the screen and for the top of the page."""

from collections import Counter

from dissensus import progress
from dissensus.crowd.labels import STATUSES
from dissensus.data.annotations import Annotations
from dissensus.progress import counted
from dissensus.reports.review.tables import Tables

ENOUGH_OVERLAP = 50  # items with two votes or more


def before(annotations: Annotations) -> None:
    for guess in annotations.guesses:
        progress.say(guess)
    totals = annotations.totals() | {"items": len(annotations.items) + len(annotations.unvoted)}
    progress.say(
        ", ".join(counted(totals[name], name) for name in ("items", "annotators", "votes"))
    )
    for note in (*annotations.notes, *left_out(annotations)):
        progress.say(note)


def after(tables: Tables) -> None:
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


def quality(tables: Tables) -> str:
    share, votes = percent(tables.assessment.quality), tables.assessment.panels[0].size
    amount = {"100%": "All", "over 99%": "Over 99%"}.get(share, f"About {share}")
    return f"{amount} of the labels are what a full panel of {counted(votes, 'votes')} would give."


def annotators(tables: Tables) -> str:
    people = tables.annotators
    if people.empty:
        return "The votes are anonymous, so no annotator is judged."
    unjudged = int(people["too_few_to_judge"].sum())
    if unjudged == len(people):
        return "There is too little to judge any annotator: few items have two people's votes."
    flagged = int((people["flag"] != "").sum())
    judged = counted(len(people) - unjudged, "annotators")
    sentence = f"Of {judged}, {flagged or 'none'} {'are' if flagged > 1 else 'is'} flagged."
    if unjudged:
        sentence += f" There is too little to judge {unjudged:,} more."
    if tables.assessment.groups is not None:
        sentence += " They hold two points of view."
    return sentence


def next_votes(tables: Tables) -> str:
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


def cautions(tables: Tables) -> list[str]:
    overlap = int((tables.labels["votes"] > 1).sum())
    if overlap >= ENOUGH_OVERLAP:
        return []
    some = {0: "No item has", 1: "Only 1 item has"}.get(overlap, f"Only {overlap} items have")
    return [
        f"{some} a second vote, so the confidences are rough: they assume that your annotators "
        "agree about as often as those who judge offensive language or irony."
    ]


def percent(share: float) -> str:
    """Never rounded up to certainty."""
    return "over 99%" if 0.995 <= share < 0.99995 else f"{share:.0%}"
