"""`dissensus.review`: final labels, annotator quality and the next votes, from a table of votes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from dissensus.annotation.assessment import Assessment
from dissensus.annotation.assignment import team_of
from dissensus.annotation.inference.text import text_models
from dissensus.annotation.report import files, summary
from dissensus.annotation.report.tables import ReviewTables
from dissensus.boundary import public, screen
from dissensus.config.composition import compose_settings, nested
from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.errors import DissensusError
from dissensus.readers.decisions import with_decisions
from dissensus.readers.load import read_annotations
from dissensus.readers.merge.assembly import OnlyMachinesError
from dissensus.readers.tables import sources

KEYS = ("data", "encoder", "model", "recipe", "seed", "trainer", "training")


@dataclass(frozen=True)
class Review:
    """The result of `review`: four DataFrames and two summary figures."""

    labels: pd.DataFrame  # a row for each item
    annotators: pd.DataFrame  # the most skilled first
    next: pd.DataFrame  # the items that should get one more vote, best first
    quality: float  # the expected share of labels that a full panel would confirm
    repeatable: float  # the expected share of labels that a panel of all new votes would give
    machines: pd.DataFrame  # a row for each of data.machines, and one for a constant answer

    def __repr__(self) -> str:
        counts = ", ".join(f"{name}: {len(getattr(self, name)):,} rows" for name in files.TABLES)
        return f"Review(quality={self.quality:.3f}, repeatable={self.repeatable:.3f}, {counts})"


def review(
    votes: Any,
    *,
    budget: int | None = None,
    panel: int | None = None,
    decisions: Any = None,
    team: str | Sequence[str] | None = None,
    epsilon: float = 0.1,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Review:
    """Return final labels, annotator quality, and the `budget` items most worth one more vote.

    `votes` is a DataFrame, a Dataset, a path or a list of paths. `panel` is the maximum number of
    votes per item, and a label counts as right if that many votes would give it. `decisions` is a
    DataFrame or a path, with your own final `label` for some `id`s. `team` names the people who can
    cast the next votes. `epsilon` is the margin that a model is given in the alternative annotator
    test. With `out`, the tables, the Label Studio tasks and the page are written to that folder.
    Other keywords are the configuration's keys, nested as dictionaries.

    >>> import dissensus, pandas as pd
    >>> votes = pd.DataFrame({"id": [1, 1, 2, 2], "annotator": ["ann", "bo"] * 2})
    >>> votes["label"] = ["ok", "ok", "ok", "rude"]
    >>> dissensus.review(votes, budget=1, quiet=True).next["id"].tolist()
    [2]
    """
    with public(screen(quiet)):
        for name, count, least in (("budget", budget, 0), ("panel", panel, 1)):
            if count is not None and (not isinstance(count, Integral) or count < least):
                valid = f"a whole number of votes, {least} or more"
                raise DissensusError(f"The {name} is {valid}, not {count!r}.")
        if not (isinstance(epsilon, Real) and 0 <= epsilon < 1):
            raise DissensusError(f"epsilon must be at least 0 and below 1, not {epsilon!r}.")
        keys = nested(settings)
        for key in keys.keys() - set(KEYS):
            raise DissensusError(f'review has no use for "{key}". Its keys are: {", ".join(KEYS)}.')
        composed = compose_settings({"task": "soft_label", **keys})
        inputs = [*votes, decisions] if isinstance(votes, list | tuple) else [votes, decisions]
        output = out and files.checked_output(Path(out).expanduser(), inputs, composed.data)

        voted = _read(votes, decisions, composed.data)
        annotations = replace(voted, items=voted.items + voted.unvoted, unvoted=[])
        members = [] if team is None else team_of(voted, team)
        summary.print_input(annotations, members)
        assessment = Assessment(annotations, panel, text_models(voted, composed, "recipe" in keys))
        tables = ReviewTables(assessment, budget, members, epsilon)
        summary.print_results(tables)
        if output:
            files.write(output, tables)
        integers = [name for name in voted.integers if name == "id" or not voted.names]
        labels, annotators, to_buy = (
            frame.astype({name: "int64" for name in integers if name in frame})
            for frame in (tables.labels, tables.annotators, tables.next)
        )
        repeatable = assessment.repeatability["repeatable"]
        return Review(labels, annotators, to_buy, assessment.quality, repeatable, tables.machines)


def _read(votes: Any, decisions: Any, data: DataSettings) -> Annotations:
    if isinstance(decisions, str | os.PathLike):  # the decisions may lie in the folder of votes
        theirs, parts = Path(decisions).expanduser().resolve(), sources(votes)
        votes = [x for x in parts if not (isinstance(x, Path) and x.resolve() == theirs)] or parts
    try:
        annotations = read_annotations(votes, data)
    except OnlyMachinesError as error:
        annotations = error.annotations
    if not (len(annotations.item) or annotations.machines):
        raise DissensusError("There are no votes to review. Start with one vote for some items.")
    if len(labels := annotations.scale.labels) < 2 and annotations.scale.name != "multilabel":
        raise DissensusError(
            f'Every vote is "{labels[0]}", so there is no label to choose. Add votes for a second '
            "class, or name another column with data.columns.label=NAME."
        )
    return annotations if decisions is None else with_decisions(annotations, decisions)
