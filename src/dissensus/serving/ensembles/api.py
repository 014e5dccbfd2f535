"""`dissensus.ensemble`."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.errors import Damaged, DissensusError
from dissensus.experiments.compare.results import read_results
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.run import Run, announce
from dissensus.files import read_json, reading
from dissensus.output import model_output
from dissensus.serving.ensembles.averaging import NAME, write_ensemble
from dissensus.serving.ensembles.members import Member, check_members

Folder = str | os.PathLike[str]


def ensemble(
    runs: Folder | Iterable[Folder], out: Folder, *, name: str | None = None, quiet: bool = False
) -> Run:
    """Average runs of one task on the same splits, calibrate on validation, and write a run.

    `runs` are runs, their folders, or a folder that holds them. Reports call it `name`.

    >>> import dissensus
    >>> runs = [dissensus.train(seed=seed, quiet=True) for seed in (1, 2)]  # doctest: +SKIP
    >>> dissensus.ensemble(runs, "both").metrics["f1"]  # doctest: +SKIP
    """
    with public(screen(quiet)):
        given = [runs] if isinstance(runs, str | os.PathLike) else runs
        folder = RunFolder(Path(out).expanduser())
        members = _members([Path(run).expanduser() for run in given], folder.path)
        is_ensemble = _is_ensemble(folder.path)
        output = model_output(folder.path, is_ensemble, [member.folder for member in members])
        check_members(members)
        metric = members[0].record.metric
        if any(member.record.metric != metric for member in members):
            progress.warn(
                f"These runs have different metrics. The ensemble is calibrated for {metric}, that "
                f"of {members[0].folder}. For another, name its run first."
            )
        rows = [
            (m.folder.name, m.record.metrics.get(metric, ""), m.record.validation.get(metric, ""))
            for m in members
        ]
        record = write_ensemble(members, output, name)
        progress.listener().table([f"{metric} of each member", "evaluation", "validation"], rows)
        return announce(record, folder.path)


def _is_ensemble(folder: Path) -> bool:
    """Return whether a folder holds an ensemble. Either file suffices, in case one is damaged."""
    for file in (folder / "run.json", folder / "model" / "model.json"):
        with suppress(Damaged, NotADirectoryError), reading(file):
            return read_json(file)["model"] == NAME
    return False


def _members(paths: list[Path], out: Path) -> list[Member]:
    """Read the runs under `paths`, leaving out ensembles unless they are named directly."""
    if not paths:
        raise DissensusError("An ensemble needs two runs or more, and none is given.")
    for path in paths:
        if path.is_dir() and not any(path.rglob("run.json")):
            raise DissensusError(f"{path} holds no run. Name run folders, or their parent.")
    results, skipped = read_results(paths)
    named = {path.resolve() for path in paths}

    def is_member(folder: Path) -> bool:
        is_earlier = folder.resolve() == out.resolve() or _is_ensemble(folder)
        return folder.resolve() in named or not is_earlier

    for run, reason in skipped:
        if is_member(Path(run)):
            raise DissensusError(f"{run} cannot be a member. {reason}")
    members = []
    for result in results:
        if is_member(result.folder):
            members.append(Member.read(result.folder))
        elif result.folder.resolve() != out.resolve():
            progress.say(f"Leaving out {result.folder}, which is an ensemble itself.")
    if not members:
        raise DissensusError(
            "Those folders hold only ensembles, or --out. Name the runs to average."
        )
    return members
