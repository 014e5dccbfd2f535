"""What a set of annotations holds, as plain values."""

from collections import Counter
from typing import Any

import numpy as np

from dissensus.data.annotations import NO_ANNOTATOR, Annotations
from dissensus.data.inputs import joined
from dissensus.data.readers.exports import NO_TEXTS, lacks_texts
from dissensus.scoring.agreement import agreement_with_others, differing_pairs, krippendorff_alpha

CONTESTED = 10
ENOUGH_ITEMS, ENOUGH_OF_EACH = 200, 30


def describe(annotations: Annotations) -> dict[str, Any]:
    counts, labels = annotations.counts, annotations.scale.labels
    contested = np.lexsort((-annotations.sizes, -differing_pairs(counts)))[:CONTESTED]
    cast = np.bincount(annotations.annotator).tolist()
    people = zip(annotations.annotators, cast, agreement_with_others(annotations), strict=True)
    sizes = sorted(Counter(annotations.sizes.tolist()).items())
    return {
        **annotations.totals(),
        "alpha": krippendorff_alpha(counts),
        "labels": dict(zip(labels, counts.sum(axis=0).tolist(), strict=True)),
        "votes_per_item": {str(size): items for size, items in sizes},
        "by_annotator": [
            {"annotator": annotator.name, "votes": count, "agreement": share}
            for annotator, count, share in people
            if annotator.name != NO_ANNOTATOR
        ],
        "most_contested": [
            {
                "id": annotations.items[row].id,
                "text": joined(annotations.items[row].text),
                "votes": {c: n for c, n in zip(labels, counts[row].tolist(), strict=True) if n},
            }
            for row in contested[annotations.is_split[contested]]
        ],
        "left_out": [row._asdict() for row in annotations.left_out],
        "notes": annotations.notes,
        "warnings": _warnings(annotations),
    }


def _warnings(annotations: Annotations) -> list[str]:
    paired, split = int((annotations.sizes > 1).sum()), int(annotations.is_split.sum())
    warnings = [NO_TEXTS] if lacks_texts(annotations) else []
    if not paired:
        warnings.append("No item has two votes, so task=disagreement has nothing to learn from.")
    elif not split:
        warnings.append("The annotators never disagree, so task=disagreement has nothing to learn.")
    elif paired < ENOUGH_ITEMS or min(split, paired - split) < ENOUGH_OF_EACH:
        warnings.append(
            f"This is little to train on: {split:,} split and {paired - split:,} unanimous. "
            f"Aim for {ENOUGH_OF_EACH} items of each kind, and {ENOUGH_ITEMS} in all."
        )
    return warnings
