"""`dissensus.review`."""

import os
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from dissensus import progress
from dissensus.api.boundary import public, screen
from dissensus.api.text_models import text_models
from dissensus.config.composition import compose_settings, nested
from dissensus.crowd.assessment import assess
from dissensus.data.annotations import Annotations
from dissensus.data.readers.load import read_annotations
from dissensus.errors import DissensusError
from dissensus.reports.review import files, summary, tables

USUAL_PANEL = 5
KEYS = ("data", "encoder", "model", "recipe", "seed", "trainer", "training")


@dataclass(frozen=True)
class Review:
    labels: pd.DataFrame  # a row for each item
    annotators: pd.DataFrame  # the most skilled first
    next: pd.DataFrame  # the items that should get one more vote, best first
    quality: float  # the expected share of right labels

    def __repr__(self) -> str:
        counts = (f"{name}: {len(getattr(self, name)):,} rows" for name in files.TABLES)
        return f"Review(quality={self.quality:.3f}, {', '.join(counts)})"


def review(
    votes: Any,
    *,
    budget: int | None = None,
    panel: int | None = None,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Review:
    """Final labels, the quality of annotators, and the `budget` items most worth one more vote.

    `votes` is a DataFrame, a Dataset, a path or a list of paths. A label is right if a `panel`
    of votes, those so far among them, would give it; no item gets more votes than that. With
    `out`, the tables, the Label Studio tasks and the page are written to that folder. Other
    keywords are the configuration's keys, nested as dictionaries.

    >>> import dissensus, pandas as pd
    >>> votes = pd.DataFrame(
    ...     [(1, "ann", "ok"), (1, "bo", "ok"), (2, "ann", "ok"), (2, "bo", "rude")],
    ...     columns=["id", "annotator", "label"],
    ... )
    >>> dissensus.review(votes, budget=1, quiet=True).next["id"].tolist()
    [2]
    """
    with public(screen(quiet)):
        _check_count("budget", budget, least=0)
        _check_count("panel", panel, least=1)
        keys = nested(settings)
        for key in keys.keys() - set(KEYS):
            raise DissensusError(f'review has no use for "{key}". Its keys are: {", ".join(KEYS)}.')
        composed = compose_settings({"task": "soft_label", **keys})
        output = out and files.checked_output(Path(out).expanduser(), votes, composed.data)

        voted = read_annotations(votes, composed.data)
        _check_classes(voted)
        summary.before(voted)
        annotations = replace(voted, items=voted.items + voted.unvoted, unvoted=[])
        panel = panel or max(USUAL_PANEL, int(voted.sizes.max()))
        assessment = assess(annotations, panel, text_models(voted, composed, "recipe" in keys))

        reviewed = tables.ReviewTables.of(assessment, budget)
        summary.after(reviewed)
        if output:
            progress.say(f"Page: {files.write(output, reviewed)}")
        frames = (getattr(reviewed, name) for name in files.TABLES)
        typed = (f.astype({name: "int64" for name in voted.integers if name in f}) for f in frames)
        return Review(**dict(zip(files.TABLES, typed, strict=True)), quality=assessment.quality)


def _check_count(name: str, count: Any, least: int) -> None:
    if count is not None and (not isinstance(count, Integral) or int(count) < least):
        raise DissensusError(
            f"The {name} is a whole number of votes, {least} or more, not {count!r}."
        )


def _check_classes(annotations: Annotations) -> None:
    labels = annotations.scale.labels
    if not len(annotations.item):
        raise DissensusError("There are no votes to review. Start with one vote for some items.")
    if len(labels) < 2 and annotations.scale.name != "multilabel":
        raise DissensusError(
            f'Every vote is "{labels[0]}", so there is no label to choose and nobody to compare. '
            "Come back with votes for a second class, or name another column with "
            "data.columns.label=NAME."
        )
