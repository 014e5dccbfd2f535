"""Sort runs into sets that can be compared, and restrict each set to the items that it shares.

Runs on the same data share every item. Runs on different data, such as two weeks' exports or
two choices of text column, share an item if it is the same one and has the same gold label.
"""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from scipy.special import bdtrc

from dissensus.experiments.compare.results import RunResult
from dissensus.tasks.scoring.scored import ScoredPrediction

MIN_ITEMS = 5
MIN_SHARE = 0.05  # of the smaller run's texts; unrelated corpora can share a few short ones
SIGNIFICANCE = 0.01  # for the test that equal ids mean the same items

Pairs = dict[int, int]  # maps positions in one run's lines to positions in another's


def comparable_sets(results: Sequence[RunResult]) -> list[list[RunResult]]:
    """Return the sets, largest first. Within a set, line i of every run is the same item."""
    by_data: dict[str, list[RunResult]] = {}
    for result in results:
        items = [(line.id, line.fold, line.gold) for line in result.lines]
        key = json.dumps([_task_key(result), result.record.fingerprint, items])
        by_data.setdefault(key, []).append(result)
    waiting, sets = sorted(by_data.values(), key=len, reverse=True), []
    while waiting:
        anchor = waiting.pop(0)
        shared = set(range(len(anchor[0].lines)))
        members = [(anchor, {position: position for position in shared})]
        for runs in list(waiting):
            pairs = _pairs(anchor[0], runs[0])
            if len(shared & pairs.keys()) >= MIN_ITEMS:
                shared &= pairs.keys()
                members.append((runs, pairs))
                waiting.remove(runs)
        positions = sorted(shared)
        sets.append(
            [r.select([pairs[p] for p in positions]) for runs, pairs in members for r in runs]
        )
        # Configurations on one corpus are also compared on all of its items.
        sets += [
            runs
            for runs, _ in members
            if len(runs[0].lines) > len(shared)
            and any(r.settings != runs[0].settings for r in runs)
        ]
    return sorted(sets, key=len, reverse=True)


def _task_key(result: RunResult) -> list[object]:
    record = result.record
    return [record.task, result.metric_name, record.data, record.settings["folds"]]


def _pairs(first: RunResult, second: RunResult) -> Pairs:
    """Match two runs' items by their texts or, if that matches fewer, by their ids."""
    if _task_key(first) != _task_key(second):
        return {}
    by_text = _matching(first, second, lambda line: line.about.get("text_digest"))
    if len(by_text) < MIN_SHARE * min(len(first.lines), len(second.lines)):
        by_text = {}
    by_id = _matching(first, second, lambda line: line.id)
    matched = [(first.lines[a], second.lines[b]) for a, b in by_id.items()]
    labels = (lambda line: str(line.gold), lambda line: str([line.gold, line.about.get("votes")]))
    if not any(_agree_beyond_chance(matched, label) for label in labels):
        by_id = {}
    pairs = max(by_text, by_id, key=len)
    key = first.task.gold_key
    return {a: b for a, b in pairs.items() if key(first.lines[a].gold) == key(second.lines[b].gold)}


def _matching(
    first: RunResult, second: RunResult, key: Callable[[ScoredPrediction], Hashable]
) -> Pairs:
    """Match the lines that have the same key. Lines that share a key are matched in order."""
    positions: dict[Hashable, list[int]] = {}
    for position, line in enumerate(second.lines):
        positions.setdefault(key(line), []).append(position)
    positions.pop(None, None)
    unused = {name: iter(listed) for name, listed in positions.items()}
    pairs = ((a, next(unused.get(key(line), iter(())), None)) for a, line in enumerate(first.lines))
    return {a: b for a, b in pairs if b is not None}


def _agree_beyond_chance(
    matched: list[tuple[ScoredPrediction, ScoredPrediction]],
    label: Callable[[ScoredPrediction], str],
) -> bool:
    """Return whether lines matched by id agree in their labels more often than chance would.

    Unrelated files often number their items alike, so equal ids alone prove nothing.
    """
    if not matched:
        return False
    counts = Counter(label(line) for pair in matched for line in pair)
    by_chance = sum((count / counts.total()) ** 2 for count in counts.values())
    agreeing = sum(label(first) == label(second) for first, second in matched)
    is_most = agreeing / len(matched) >= (1 + by_chance) / 2
    return is_most and bdtrc(agreeing - 1, len(matched), by_chance) < SIGNIFICANCE
