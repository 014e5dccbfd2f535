"""`dissensus.review`: final labels, annotator quality and the next votes, from a table of votes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from dissensus import progress
from dissensus.annotation.assessment import assess
from dissensus.annotation.machines.report import judge_machines
from dissensus.annotation.orders import order, team_of
from dissensus.annotation.report import files, summary, tables
from dissensus.annotation.text_models import text_models
from dissensus.boundary import public, screen
from dissensus.config.composition import compose_settings, nested
from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.errors import DissensusError
from dissensus.readers.decisions import with_decisions
from dissensus.readers.load import read_annotations
from dissensus.readers.merge.machines import OnlyMachinesError
from dissensus.readers.tables import sources

KEYS = ("data", "encoder", "model", "recipe", "seed", "trainer", "training")


@dataclass(frozen=True)
class Review:
    """The result of `review`, as DataFrames and two summary figures."""

    labels: pd.DataFrame  # a row for each item
    annotators: pd.DataFrame  # the most skilled first
    next: pd.DataFrame  # the items that should get one more vote, best first
    quality: float  # the expected share of labels that a full panel would confirm
    repeatable: float  # the expected share of labels that a panel of all new votes would give
    machines: pd.DataFrame  # a row for each of data.machines, and one for a constant answer

    def __repr__(self) -> str:
        figures = (f"{name}={getattr(self, name):.3f}" for name in ("quality", "repeatable"))
        counts = (f"{name}: {len(getattr(self, name)):,} rows" for name in files.TABLES)
        return f"Review({', '.join([*figures, *counts])})"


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

    `votes` is a DataFrame, a Dataset, a path or a list of paths. A label is right if a `panel`
    of votes, those so far among them, would give it; no item gets more votes than that.
    `decisions` is a DataFrame or a path, with the lead's final `label` for some `id`s. `team`
    names those who can cast the next votes. `epsilon` is the allowance that a model gets in the
    alternative annotator test. With `out`, the tables, the Label Studio tasks and the page are
    written to that folder. Other keywords are the configuration's keys, nested as dictionaries.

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
        if not (isinstance(epsilon, Real) and 0 <= epsilon < 1):
            raise DissensusError(
                f"epsilon is a share from 0 to under 1, such as 0.1, not {epsilon!r}."
            )
        keys = nested(settings)
        for key in keys.keys() - set(KEYS):
            raise DissensusError(f'review has no use for "{key}". Its keys are: {", ".join(KEYS)}.')
        composed = compose_settings({"task": "soft_label", **keys})
        output = out and files.checked_output(
            Path(out).expanduser(), [*_as_list(votes), decisions], composed.data
        )

        voted = _read(votes, decisions, composed.data)
        members = [] if team is None else team_of(voted, _names(team))
        summary.before(voted, members)
        annotations = replace(voted, items=voted.items + voted.unvoted, unvoted=[])
        assessment = assess(annotations, panel, text_models(voted, composed, "recipe" in keys))
        machines = judge_machines(assessment.counted, epsilon) if voted.machines else None

        reviewed = tables.ReviewTables(
            assessment, budget, order(assessment, budget, members), machines
        )
        summary.after(reviewed)
        if output:
            progress.say(f"Page: {files.write(output, reviewed)}")
        integers = [name for name in voted.integers if name == "id" or not voted.names]
        labels, annotators, to_buy = (
            frame.astype({name: "int64" for name in integers if name in frame})
            for frame in (reviewed.labels, reviewed.annotators, reviewed.next)
        )
        repeatable = assessment.repeatability.overall.value
        return Review(labels, annotators, to_buy, assessment.quality, repeatable, reviewed.machines)


def _read(votes: Any, decisions: Any, data: DataSettings) -> Annotations:
    if isinstance(decisions, str | os.PathLike):  # the decisions may lie in the folder of votes
        theirs = Path(decisions).expanduser().resolve()
        parts = sources(votes)
        votes = [x for x in parts if not (isinstance(x, Path) and x.resolve() == theirs)] or parts
    try:
        annotations = read_annotations(votes, data)
    except OnlyMachinesError as error:
        annotations = error.annotations
    _check_classes(annotations)
    return annotations if decisions is None else with_decisions(annotations, decisions)


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _names(team: str | Sequence[str]) -> list[str]:
    parts = team.split(",") if isinstance(team, str) else team
    if not (names := [name for part in parts if (name := str(part).strip())]):
        raise DissensusError("The team is empty. Name its people, as in --team Ines,Bo.")
    return names


def _check_count(name: str, count: Any, least: int) -> None:
    if count is not None and (not isinstance(count, Integral) or int(count) < least):
        raise DissensusError(
            f"The {name} is a whole number of votes, {least} or more, not {count!r}."
        )


def _check_classes(annotations: Annotations) -> None:
    labels = annotations.scale.labels
    if not (len(annotations.item) or annotations.machines):
        raise DissensusError("There are no votes to review. Start with one vote for some items.")
    if len(labels) < 2 and annotations.scale.name != "multilabel":
        raise DissensusError(
            f'Every vote is "{labels[0]}", so there is no label to choose and nobody to compare. '
            "Come back with votes for a second class, or name another column with "
            "data.columns.label=NAME."
        )
