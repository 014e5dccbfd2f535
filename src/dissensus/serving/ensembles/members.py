"""Check that runs can be averaged, and align their predictions item by item."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Self

from dissensus.errors import DissensusError
from dissensus.experiments import identity
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.record import RunRecord
from dissensus.tasks.scoring.scored import ScoredPrediction

MemberPredictions = tuple[ScoredPrediction, ...]  # on one item, a line from each member


@dataclass(frozen=True)
class Member:
    """A finished run, with its stored predictions."""

    folder: Path
    record: RunRecord
    evaluation: list[ScoredPrediction]
    validation: list[ScoredPrediction]

    @classmethod
    def read(cls, path: Path) -> Self:
        folder = RunFolder(path)
        return cls(path, folder.record(), folder.lines(), folder.lines("validation"))

    @property
    def name(self) -> str:
        """The folder name that training gave the run, even if it has been renamed since."""
        return identity.folder_name(self.record.settings, self.record.data, self.record.fingerprint)

    @property
    def trained_runs(self) -> set[str]:
        """The names of its members if it is an ensemble, and otherwise its own name."""
        return set(self.record.details.get("trained_runs", [self.name]))


def check_members(members: Sequence[Member]) -> None:
    if len(members) < 2:
        raise DissensusError(
            f"An ensemble needs two runs or more, and {members[0].folder} is the only one given. "
            "Train another, with a different seed or model."
        )
    if members[0].record.scored_task().tags_tokens:
        raise DissensusError(
            f"{members[0].folder} marks spans, and a run keeps no score for the words that it "
            "leaves unmarked, so taggers cannot be averaged. Pick one on validation with compare."
        )
    for member in members[1:]:
        _check_task(members[0], member)
        _check_splits(members[0], member)
    _check_each_counts_once(members)


def evaluation_predictions(members: Sequence[Member]) -> list[MemberPredictions]:
    return list(zip(*(member.evaluation for member in members), strict=True))


def validation_predictions(members: Sequence[Member]) -> list[MemberPredictions]:
    """Return the members' predictions on the items that are in all of their validation splits."""
    by_place = [{(line.fold, line.id): line for line in member.validation} for member in members]
    shared = [place for place in by_place[0] if all(place in lines for lines in by_place)]
    return [tuple(lines[place] for lines in by_place) for place in shared]


def _check_each_counts_once(members: Sequence[Member]) -> None:
    for first, second in combinations(members, 2):
        if shared := first.trained_runs & second.trained_runs:
            raise DissensusError(
                f"{first.folder} and {second.folder} both hold the run {min(shared)}, so it would "
                "count twice. Name the ensemble's members in its place."
            )


def _check_task(first: Member, second: Member) -> None:
    tasks = [member.record.scored_task() for member in (first, second)]
    if len({(task.name, task.kind, task.column, task.view) for task in tasks}) > 1:
        names = [task.name for task in tasks]
        if names[0] == names[1]:
            names = [f"{task.name} ({task.kind}, from {task.column})" for task in tasks]
        raise DissensusError(
            f"{first.folder} answers {names[0]}, and {second.folder} answers {names[1]}. "
            "An ensemble averages runs of one task."
        )


def _check_splits(first: Member, second: Member) -> None:
    """Raise unless two runs share their data and evaluation items, which rules out leakage."""
    folds = [member.record.settings["folds"] for member in (first, second)]
    items = [[(line.fold, line.id) for line in member.evaluation] for member in (first, second)]
    if first.record.fingerprint != second.record.fingerprint:
        cause = "come from different data, or from data that is split or read differently"
    elif folds[0] != folds[1]:
        cause = f"have folds={folds[0]} and folds={folds[1]}"
    elif items[0] != items[1]:
        cause = "were evaluated on different items"
    else:
        return
    raise DissensusError(
        f"{first.folder} and {second.folder} {cause}, so one may have trained on the other's "
        "evaluation items. Train them on the same data and splits."
    )
