"""Sort runs into sets that can be compared, and restrict each set to the items that it shares.

Runs on the same data share every item. Runs on different data, such as two weeks' exports or
two choices of text column, share an item if it is the same one and has the same gold label.
"""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from scipy.special import bdtrc

from dissensus.experiments.compare.results import RunResult

MIN_ITEMS = 5
MIN_SHARE = 0.05  # of the smaller run's texts; unrelated corpora can share a few short ones
SIGNIFICANCE = 0.01  # for the test that equal ids mean the same items


def comparable_sets(results: Sequence[RunResult]) -> list[list[RunResult]]:
    """Return the sets, largest first. Within a set, line i of every run is the same item."""
    by_data = defaultdict(list)
    for result in results:
        items = [(line.id, line.fold, line.gold) for line in result.lines]
        by_data[json.dumps([_task_key(result), result.record.fingerprint, items])].append(result)
    waiting, sets = sorted(by_data.values(), key=len, reverse=True), []
    while waiting:
        anchor = waiting.pop(0)
        shared = list(range(len(anchor[0].lines)))
        members = [(anchor, dict(enumerate(shared)))]
        for runs in list(waiting):
            pairs = _pairs(anchor[0], runs[0])
            if len(remaining := [p for p in shared if p in pairs]) >= MIN_ITEMS:
                shared = remaining
                members.append((runs, pairs))
                waiting.remove(runs)
        sets.append([r.select([pairs[p] for p in shared]) for runs, pairs in members for r in runs])
        for runs, _ in members:  # configurations on one corpus are also compared on all its items
            has_several = any(run.settings != runs[0].settings for run in runs)
            if has_several and len(runs[0].lines) > len(shared):
                sets.append(runs)
    return sorted(sets, key=len, reverse=True)


def _task_key(result: RunResult) -> list[object]:
    return [result.task.name, result.metric_name, result.record.data, result.settings["folds"]]


def _pairs(first: RunResult, second: RunResult) -> dict[int, int]:
    """Map the first run's positions to the second's, by text or, if that matches more, by id."""
    if _task_key(first) != _task_key(second):
        return {}
    ours, theirs = first.lines, second.lines
    by_text = _matching(*([x.about.get("text_digest") for x in own] for own in (ours, theirs)))
    if len(by_text) < MIN_SHARE * min(len(ours), len(theirs)):
        by_text = {}
    by_id = _matching([line.id for line in ours], [line.id for line in theirs])
    matched = [(ours[a], theirs[b]) for a, b in by_id.items()]
    labels = [[str(line.gold) for line in pair] for pair in matched]
    votes = [[str([line.gold, line.about.get("votes")]) for line in pair] for pair in matched]
    if not (matched and (_agree_beyond_chance(labels) or _agree_beyond_chance(votes))):
        by_id = {}
    pairs, key = max(by_text, by_id, key=len), first.task.gold_key
    return {a: b for a, b in pairs.items() if key(ours[a].gold) == key(theirs[b].gold)}


def _matching(first: Sequence[str | None], second: Sequence[str | None]) -> dict[int, int]:
    """Match the positions of equal keys. Repeated keys are matched in order."""
    unused: dict[str | None, deque[int]] = defaultdict(deque)
    for position, key in enumerate(second):
        unused[key].append(position)
    return {n: unused[key].popleft() for n, key in enumerate(first) if key and unused[key]}


def _agree_beyond_chance(pairs: list[list[str]]) -> bool:
    """Return whether the labels of items with equal ids agree more often than chance would.

    Unrelated files often number their items alike, so equal ids alone prove nothing.
    """
    counts = Counter(label for pair in pairs for label in pair)
    by_chance = sum((count / counts.total()) ** 2 for count in counts.values())
    agreeing = sum(first == second for first, second in pairs)
    is_most = agreeing / len(pairs) >= (1 + by_chance) / 2
    return is_most and bdtrc(agreeing - 1, len(pairs), by_chance) < SIGNIFICANCE
