"""`dissensus.inspect`, which summarises votes before any training."""

from collections import Counter
from itertools import compress
from typing import Any

import numpy as np

from dissensus.boundary import public
from dissensus.config.composition import data_settings
from dissensus.data.annotations import NO_ANNOTATOR, Annotations, rating_values
from dissensus.data.inputs import joined
from dissensus.data.spans import judgements
from dissensus.readers.load import NO_TEXTS, lacks_texts, read_annotations
from dissensus.tasks.labels.spans import span_agreement
from dissensus.tasks.scoring import agreement

CONTESTED = 10
ENOUGH_ITEMS, ENOUGH_OF_EACH = 200, 30


def inspect(votes: Any, **settings: Any) -> dict[str, Any]:
    """Summarise a DataFrame, a Dataset or files of votes, as `inspect --json` prints it.

    `votes` may be a path, a folder or a list of paths.

    Keywords are the `data` keys of the configuration, such as `data={"question": "tone"}`.

    >>> import dissensus, pandas as pd
    >>> votes = pd.DataFrame(
    ...     {"text": ["Well, actually."] * 2, "annotator": ["ann", "bo"], "label": ["rude", "fine"]}
    ... )
    >>> summary = dissensus.inspect(votes)
    >>> summary["items"], summary["votes"], summary["disagreements"]
    (1, 2, 1)
    """
    with public():
        data = data_settings(settings)
        if data.name == "toxic_spans":  # its tables need their own reader
            from dissensus.data.corpora import toxic_spans

            folders = [str(x) for x in (votes if isinstance(votes, list) else [votes]) if x]
            path = folders if folders[1:] else next(iter(folders), data.path)
            return _describe(toxic_spans.read_annotations(data.model_copy(update={"path": path})))
        return _describe(read_annotations(votes, data))


def _describe(annotations: Annotations) -> dict[str, Any]:
    """Return the counts, agreement and examples that `inspect --json` prints."""
    counts, labels = annotations.counts, annotations.scale.labels
    disagreeing_pairs = agreement.disagreeing_pairs(annotations)
    contested = np.lexsort((-annotations.sizes, -disagreeing_pairs))[:CONTESTED]
    cast = np.bincount(annotations.annotator).tolist()
    shares = agreement.agreement_with_others(annotations)
    if annotations.spans is not None and len(labels) == 1:  # only the spans could have differed
        shares = [None] * len(shares)
    kappas = agreement.kappa_with_others(annotations)
    people = zip(annotations.annotators, cast, shares, kappas, strict=True)
    sizes = sorted(Counter(annotations.sizes.tolist()).items())
    return {
        "guesses": annotations.guesses,
        **annotations.totals(),
        "example": _example(annotations),
        "unused_columns": list({name: 0 for item in annotations.items for name in item.extras}),
        "unvoted_items": len(annotations.unvoted),
        "known_answers": sum(item.gold is not None for item in annotations.items),
        "fields": list(annotations.fields),
        "scale": annotations.scale.name,
        "tolerance": annotations.scale.tolerance,
        **_alphas(annotations),
        "spans": annotations.span_count,
        "span_f1": span_agreement(annotations),
        "labels": dict(zip(labels, counts.sum(axis=0).tolist(), strict=True)),
        "votes_per_item": {str(size): items for size, items in sizes},
        "by_annotator": [
            {"annotator": annotator.name, "votes": count, "agreement": share, "kappa": kappa}
            for annotator, count, share, kappa in people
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


def _example(annotations: Annotations) -> dict[str, Any]:
    """Return one item with its votes, preferring one with spans and with disagreement."""
    has_spans = np.array(list(map(any, judgements(annotations))))
    theirs = annotations.of_items([int((2 * has_spans + annotations.is_split).argmax())])
    labels, text = annotations.scale.labels, joined(theirs.items[0].text)
    votes = [
        {
            "annotator": annotations.annotators[who].name,
            "label": list(compress(labels, value)) if isinstance(value, list) else labels[value],
        }
        for who, value in zip(theirs.annotator, theirs.value.tolist(), strict=True)
    ]
    for vote, own in zip(votes, () if theirs.spans is None else theirs.spans, strict=False):
        vote["spans"] = [{"text": text[s.start : s.end], **s._asdict()} for s in own or ()]
    return {"id": theirs.items[0].id, "text": text, "votes": votes}


def _alphas(annotations: Annotations) -> dict[str, Any]:
    scale, counts = annotations.scale, annotations.counts
    alphas: dict[str, Any] = {"alpha": agreement.nominal_alpha(annotations)}
    numbers = rating_values(scale.labels)
    if scale.name == "multilabel":
        by_label = agreement.alpha_by_label(annotations)
        alphas["alpha_by_label"] = dict(zip(scale.labels, by_label, strict=True))
    elif scale.name == "ordinal" or numbers:
        values = np.array(numbers or range(len(scale.labels)))
        in_order = counts if scale.name == "ordinal" else counts[:, values.argsort()]
        alphas["alpha_ordinal"] = agreement.ordinal_alpha(in_order)
        alphas["alpha_interval"] = agreement.interval_alpha(counts, values)
    return alphas


def _warnings(annotations: Annotations) -> list[str]:
    paired, split = int((annotations.sizes > 1).sum()), int(annotations.is_split.sum())
    warnings = [NO_TEXTS] if lacks_texts(annotations) else []
    if annotations.has_only_shares:
        warnings.append("Shares give no numbers of votes, so train with task=soft_label.")
    elif not paired:
        warnings.append("No item has two votes, so task=disagreement has nothing to learn from.")
    elif not split and annotations.spans is not None:
        warnings.append(
            "Only the spans can differ here, and span_f1 measures that. No two votes on a whole "
            "text differ, so task=disagreement has nothing to learn."
        )
    elif not split:
        warnings.append("The annotators never disagree, so task=disagreement has nothing to learn.")
    elif paired < ENOUGH_ITEMS or min(split, paired - split) < ENOUGH_OF_EACH:
        warnings.append(
            f"This is little to train on: {split:,} split and {paired - split:,} unanimous. "
            f"Aim for {ENOUGH_OF_EACH} items of each kind, and {ENOUGH_ITEMS} in all."
        )
    return warnings
