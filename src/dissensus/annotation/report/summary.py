"""Summarise a review in a few sentences, for the terminal and the top of the page."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dissensus import progress
from dissensus.annotation.annotators.flags import ENOUGH_VOTES
from dissensus.annotation.inference.choices import label_names
from dissensus.annotation.panel.labels import STATUSES
from dissensus.annotation.report import machines
from dissensus.annotation.report.tables import ReviewTables
from dissensus.data.annotations import Annotations
from dissensus.progress import counted
from dissensus.readers.tables import listed

ENOUGH_OVERLAP = 50  # items with two votes or more
NOISE = (
    "The votes are noise: the annotators agree no more than chance would, so neither labels nor "
    "skills mean anything. Check the guidelines and the export before you buy more votes."
)


def before(annotations: Annotations, team: Sequence[str]) -> None:
    """Print what was read, before the inference starts."""
    for guess in annotations.guesses:
        progress.say(guess)
    totals = annotations.totals() | {"items": len(annotations.items) + len(annotations.unvoted)}
    progress.say(
        ", ".join(counted(totals[name], name) for name in ("items", "annotators", "votes"))
    )
    for note in (*annotations.notes, *left_out(annotations)):
        progress.say(note)
    known = {each.name for each in annotations.annotators + annotations.absent}
    if strangers := [name for name in team if name not in known]:
        progress.warn(
            f"No vote has these names, so they count as newcomers: {listed(strangers)}. If they "
            "have voted under other names, give those a `name` in data.annotators."
        )


def after(tables: ReviewTables) -> None:
    """Print the review's results and warnings."""
    statuses = Counter(tables.labels["status"])
    progress.say(headline(tables))
    progress.say(quality(tables))
    progress.say(
        ", ".join(f"{statuses[name]:,} {name}" for name in STATUSES if statuses[name]) + "."
    )
    progress.say(annotators(tables))
    if tables.machine_reports:
        progress.say(f"{machines.verdict(tables)} {machines.people_needed(tables)}")
    progress.say(next_votes(tables))
    for caution in cautions(tables):
        progress.warn(caution)


def left_out(annotations: Annotations) -> list[str]:
    reasons = Counter(row.reason for row in annotations.left_out)
    return [f"Left out {count:,}: {reason}." for reason, count in reasons.items()]


def headline(tables: ReviewTables) -> str:
    assessment, fresh = tables.assessment, tables.assessment.repeatability
    share = fresh.overall
    [commonest] = label_names(assessment.annotations, fresh.commonest[None])
    constant = f'answering "{commonest}"' if commonest else "ticking nothing"
    amount = f"{percent(share.value)} of the items ({interval(share.low, share.high)})"
    if assessment.may_be_chance:
        amount = f"anywhere from {interval(share.low, share.high)} of the items"
    return (
        f"A fresh panel of {assessment.panels[0].size:,} would give the same label on {amount}. "
        f"Always {constant} would match it on {percent(fresh.baseline)}."
    )


def quality(tables: ReviewTables) -> str:
    share, votes = percent(tables.assessment.quality), tables.assessment.panels[0].size
    amount = {"100%": "All", "over 99%": "Over 99%"}.get(share, f"About {share}")
    return (
        f"{amount} of the labels would stand if every item had its full {counted(votes, 'votes')}."
    )


def annotators(tables: ReviewTables) -> str:
    people = tables.annotators
    if not len(tables.assessment.annotations.item):
        return "No person has voted yet."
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
    count, wanted, budget = len(tables.next), tables.orders.wanted, tables.budget
    pending = int(tables.assessment.is_pending.sum())
    if budget == 0:
        sentence = "The budget is 0, so no item is listed for another vote."
    elif wanted:
        sentence = f"Next: one more vote for {counted(count, 'items')}."
    elif pending:
        sentence = "There is nothing new to order."
    else:
        sentence = "No further vote is worth buying, unless the panel is made larger."
    if budget and 0 < wanted < budget:
        sentence += (
            f" The budget is {budget:,}, but a vote on any other item could not change its label."
        )
    if pending:
        sentence += f" Tasks that are still open, and are not ordered again: {pending:,}."
    return sentence


def cautions(tables: ReviewTables) -> Iterator[str]:
    annotations, people = tables.assessment.annotations, tables.annotators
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
    overlap = int((tables.labels["votes"] > 1).sum())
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
    yield from _team_cautions(tables)


def _team_cautions(tables: ReviewTables) -> Iterator[str]:
    orders, people = tables.orders, len(tables.annotators)
    if orders.passed_over:
        yield f"No task goes to {listed(orders.passed_over)}, whose votes are set aside."
    if len(orders.items) < orders.wanted:
        yield (
            f"The team has capacity for only {len(orders.items):,} of the {orders.wanted:,} next "
            "votes, as nobody gets an item twice. Raise a capacity, or add people to --team."
        )
    has_names = 0 < people == len(tables.assessment.annotations.annotators)
    if has_names and not orders.team and (exhausted := int((tables.next["votes"] >= people).sum())):
        yield (
            f"Everyone has voted already on {exhausted:,} of the next items. "
            "Bring in someone new, or make --panel smaller."
        )


def interval(low: float, high: float) -> str:
    return f"{100 * low:.0f} to {high:.0%}"


def percent(share: float) -> str:
    """Format a share as a percentage, without rounding it up to 100%."""
    return "over 99%" if 0.995 <= share < 0.99995 else f"{share:.0%}"
