"""Summarise a review in a few sentences, for the terminal and the top of the page."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dissensus import progress
from dissensus.annotation.annotators.quality import ENOUGH_VOTES
from dissensus.annotation.panel.labels import STATUSES
from dissensus.annotation.report.tables import ReviewTables
from dissensus.data.annotations import Annotations
from dissensus.progress import counted
from dissensus.readers.tables import listed

ENOUGH_OVERLAP = 50  # items with two votes or more
NOISE = (
    "The votes are noise: the annotators agree no more than chance would, so neither labels nor "
    "skills mean anything. Check the guidelines and the export before you buy more votes."
)


def print_input(annotations: Annotations, team: Sequence[str]) -> None:
    """Print what was read, before the inference starts."""
    totals = annotations.totals()
    progress.say(", ".join(counted(totals[x], x) for x in ("items", "annotators", "votes")))
    for note in reading_notes(annotations):
        progress.say(note)
    known = {each.name for each in annotations.annotators + annotations.absent}
    if strangers := [name for name in team if name not in known]:
        progress.warn(
            f"No vote has these names, so they count as newcomers: {listed(strangers)}. If they "
            "have voted under other names, give those a `name` in data.annotators."
        )


def print_results(tables: ReviewTables) -> None:
    """Print the review's results and warnings."""
    statuses = Counter(tables.labels["status"])
    counts = ", ".join(f"{statuses[name]:,} {name}" for name in STATUSES if statuses[name])
    lines = [headline(tables), quality(tables), f"{counts}.", annotators(tables)]
    if tables.models:
        lines.append(f"{tables.models.verdict()} {people_needed(tables)}")
    progress.say("\n".join([*lines, next_votes(tables)]))
    for warning in warnings(tables):
        progress.warn(warning)


def reading_notes(annotations: Annotations) -> list[str]:
    reasons = Counter(row.reason for row in annotations.left_out)
    left_out = (f"Left out {count:,}: {reason}." for reason, count in reasons.items())
    return [*annotations.guesses, *annotations.notes, *left_out]


def headline(tables: ReviewTables) -> str:
    fresh, label = tables.assessment.repeatability, tables.assessment.repeatability["commonest"]
    constant = f'answering "{label["label"]}"' if label["label"] else "ticking nothing"
    amount = f"{percent(fresh['repeatable'])} of the items ({interval(fresh)})"
    if tables.assessment.may_be_chance:
        amount = f"anywhere from {interval(fresh)} of the items"
    return (
        f"A fresh panel of {tables.assessment.panel:,} would give the same label on {amount}. "
        f"Always {constant} would match it on {percent(label['repeatable'])}."
    )


def quality(tables: ReviewTables) -> str:
    share, votes = percent(tables.assessment.quality), counted(tables.assessment.panel, "votes")
    amount = {"100%": "All", "over 99%": "Over 99%"}.get(share, f"About {share}")
    return f"{amount} of the labels would stand if every item had its full {votes}."


def annotators(tables: ReviewTables) -> str:
    people = tables.annotators
    if people.empty:
        return "No vote has a person's name, so no annotator is judged."
    unjudged, flagged = int(people["too_few_to_judge"].sum()), int((people["flag"] != "").sum())
    if unjudged == len(people):
        return (
            f"There is too little to judge any annotator: that takes {ENOUGH_VOTES} votes on items "
            "with someone else's vote, or with a gold answer."
        )
    judged = counted(len(people) - unjudged, "annotators")
    sentence = f"Of {judged}, {flagged or 'none'} {'are' if flagged > 1 else 'is'} flagged."
    sentence += f" There is too little to judge {unjudged:,} more." if unjudged else ""
    return sentence + (" They hold two points of view." if tables.group_ratio else "")


def people_needed(tables: ReviewTables) -> str:
    needed, items = int(tables.labels["needs_people"].sum()), len(tables.labels)
    return f"A person's vote is still worth buying on {needed:,} of {counted(items, 'items')}."


def next_votes(tables: ReviewTables) -> str:
    wanted, budget, pending = tables.wanted, tables.budget, int(tables.assessment.is_pending.sum())
    if wanted:
        sentence = f"Next: one more vote for {counted(len(tables.next), 'items')}."
    elif pending or budget == 0:
        sentence = "No new vote is ordered."
    else:
        sentence = "No further vote is worth buying, unless the panel is made larger."
    if budget and 0 < wanted < budget:
        sentence += f" The budget is {budget:,}, but no other item's label could change."
    if pending:
        sentence += f" Tasks that are still open, and are not ordered again: {pending:,}."
    return sentence


def warnings(tables: ReviewTables) -> Iterator[str]:
    """Yield the warnings about the votes, the annotators and the team."""
    annotations, people, ordered = tables.annotations, tables.annotators, len(tables.next)
    if tables.assessment.is_noise:
        yield NOISE
    if tables.assessment.may_be_chance:
        yield (
            "The annotators' agreement cannot yet be told from chance, so no label is settled, and "
            "the confidences may be too high. Get overlapping votes on more items."
        )
    if annotations.is_later_round:
        yield (
            "All these items were sent out by dissensus. To count any votes that they had "
            "before, name the earlier export too."
        )
    overlap = int((annotations.sizes > 1).sum())
    if overlap < ENOUGH_OVERLAP and not tables.assessment.is_noise:
        some = {0: "No item has", 1: "Only 1 item has"}.get(overlap, f"Only {overlap} items have")
        yield (
            f"{some} a second vote, so the confidences are rough: they assume that your annotators "
            "agree about as often as those who judge offensive language or irony."
        )
    if "same_as" in people:
        for original, copies in people[people["same_as"] != ""].groupby("same_as")["annotator"]:
            yield (
                f"{listed([original, *copies])} never differ, so their votes count once. "
                "If they are a model, name them in data.machines."
            )
    if tables.excluded:
        yield f"No task goes to {listed(tables.excluded)}, whose votes are set aside."
    if ordered < tables.wanted:
        yield (
            f"The team has capacity for only {ordered:,} of the {tables.wanted:,} next votes, as "
            "nobody gets an item twice. Raise a capacity, or add people to --team."
        )
    exhausted = int((tables.next["votes"] >= len(people)).sum())
    if exhausted and not tables.team and 0 < len(people) == len(annotations.annotators):
        yield (
            f"Everyone has voted already on {exhausted:,} of the next items. "
            "Bring in someone new, or make --panel smaller."
        )


def interval(estimate: dict[str, float]) -> str:
    return f"{100 * estimate['low']:.0f} to {estimate['high']:.0%}"


def percent(share: float) -> str:
    """Format a share as a percentage, without rounding it up to 100%."""
    return "over 99%" if 0.995 <= share < 0.99995 else f"{share:.0%}"
