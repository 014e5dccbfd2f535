"""Find the runs that an ensemble averages, and check that they can be averaged."""

from contextlib import suppress
from itertools import combinations
from pathlib import Path

from dissensus import progress
from dissensus.errors import Damaged, DissensusError
from dissensus.experiments.compare.results import read_results
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.identity import folder_name
from dissensus.files import read_json, reading


class Member:
    """A finished run, with its stored predictions."""

    def __init__(self, path: Path) -> None:
        run = RunFolder(path)
        self.folder, self.record = path, run.record()
        self.evaluation, self.validation = run.lines(), run.lines("validation")
        # The name that training gave the run, even if its folder has been renamed since.
        self.name = folder_name(self.record.settings, self.record.data, self.record.fingerprint)
        # The names of its own members if it is an ensemble, and otherwise its own.
        self.trained_runs = set(self.record.details.get("trained_runs", [self.name]))


def is_ensemble(folder: Path) -> bool:
    """Return whether a folder holds an ensemble. Either file suffices, in case one is damaged."""
    for file in (folder / "run.json", folder / "model" / "model.json"):
        with suppress(Damaged, NotADirectoryError), reading(file):
            return read_json(file)["model"] == "ensemble"
    return False


def read_members(paths: list[Path], out: Path) -> list[Member]:
    """Read the runs under `paths`, leaving out ensembles unless they are named directly."""
    for path in paths:
        if path.is_dir() and not any(path.rglob("run.json")):
            raise DissensusError(f"{path} holds no run. Name run folders, or their parent.")
    results, skipped = read_results(paths) if paths else ([], [])
    named = {path.resolve() for path in paths}

    def is_member(folder: Path) -> bool:
        is_earlier = folder.resolve() == out.resolve() or is_ensemble(folder)
        return folder.resolve() in named or not is_earlier

    for run, reason in skipped:
        if is_member(Path(run)):
            raise DissensusError(f"{run} cannot be a member. {reason}")
    for result in results:
        if not is_member(result.folder) and result.folder.resolve() != out.resolve():
            progress.say(f"Leaving out {result.folder}, which is an ensemble itself.")
    return [Member(result.folder) for result in results if is_member(result.folder)]


def check_members(members: list[Member]) -> None:
    """Raise unless the members are two or more different runs of one task on the same splits."""
    if len(members) < 2:
        found = f"only {members[0].folder}" if members else "none"
        raise DissensusError(
            f"An ensemble needs two runs or more, and {found} was found. "
            "Train another, with a different seed or model."
        )
    if members[0].record.scored_task().tags_tokens:
        raise DissensusError(
            f"{members[0].folder} is a span tagger. Taggers cannot be averaged, because a run "
            "stores no scores for unmarked words. Choose one on validation with compare."
        )
    for first, second in combinations(members, 2):
        if problem := _conflict(first, second):
            raise DissensusError(f"{first.folder} and {second.folder} {problem}")


def _conflict(first: Member, second: Member) -> str | None:
    """Return why two runs cannot be averaged, as the rest of a sentence about both."""
    tasks = [member.record.scored_task() for member in (first, second)]
    folds = [member.record.settings["folds"] for member in (first, second)]
    items = [[(line.fold, line.id) for line in member.evaluation] for member in (first, second)]
    leak = "so one may have trained on the other's evaluation items. Use the same data and splits."
    if len({(task.name, task.kind, task.column, task.view) for task in tasks}) > 1:
        one, other = (f"answers {task.name} ({task.kind}, from {task.column})" for task in tasks)
        return f"have different tasks: one {one}, and one {other}. Name runs of one task."
    if first.record.fingerprint != second.record.fingerprint:
        return f"come from different data, or from data that is split or read differently, {leak}"
    if folds[0] != folds[1]:
        return f"have folds={folds[0]} and folds={folds[1]}, {leak}"
    if items[0] != items[1]:
        return f"were evaluated on different items, {leak}"
    if shared := first.trained_runs & second.trained_runs:
        return f"both hold {min(shared)}, which would count twice. Name the ensemble's members."
    return None
