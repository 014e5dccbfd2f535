"""`dissensus submit`, which writes a run's submission files for a shared task."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from dissensus import progress
from dissensus.config.data import DataSettings
from dissensus.data.corpora.lewidi import LewidiItem, read_entries, turns_for
from dissensus.data.corpora.lewidi_sets import SETS, LewidiSet, set_of
from dissensus.data.corpora.pcl import read_test_texts
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.files import replacing, write_text
from dissensus.output import Output
from dissensus.serving.loading import inputs_of, load
from dissensus.tasks.prediction import Prediction

ARCHIVE = "submission.zip"
PCL_FILES = {"pcl_subtask1": "task1.txt", "pcl_subtask2": "task2.txt"}

Files = dict[str, list[str]]  # each file's lines, by its name


def write_submission(run: Path, test_file: Path | None, out: Path) -> dict[Path, int]:
    """Write a file for each task that the model answers. Return each file's number of lines."""
    given = [test_file] if test_file and test_file.is_file() else []
    output, model = Output(out, [*inputs_of(run), *given]).check(), load(run)
    data = DataSettings(**model.reading_keys or {})
    if lewidi := set_of(test_file) or SETS.get(data.name):
        if SETS.get(data.name, lewidi) is not lewidi:
            raise DissensusError(
                f"{test_file} is from {lewidi.name}, and the run learnt data={data.name}. "
                "Give that set's test file, or none."
            )
        if test_file is None or test_file.is_dir():
            test_file = lewidi.require(test_file or _data_folder(run), "test")
        turns = turns_for(model.fields, data.all_turns)
        files = _for_lewidi(model, lewidi, read_entries(test_file, lewidi, turns, with_votes=False))
    elif test_file is None:
        raise DissensusError("Name the shared task's test file, such as task4_test.tsv.")
    else:
        files = _for_pcl(model, read_test_texts(test_file))
    contents = {name: "".join(f"{line}\n" for line in lines) for name, lines in files.items()}
    with output.writing():
        for name, text in contents.items():
            write_text(output.file(name), text)
        if lewidi:
            _zip(output, lewidi, contents)
    return {out / name: len(lines) for name, lines in files.items()}


def _data_folder(run: Path) -> str | None:
    """Return the folder that the run was trained from, or None if the files were downloaded."""
    data = store.run_data(store.model_folder(run)) if run.exists() else None
    return data.path if data and isinstance(data.path, str) else None


def _zip(output: Output, lewidi: LewidiSet, new: dict[str, str]) -> None:
    """Write the archive, including earlier submissions in the folder for that year's other sets."""
    sets, out = [each for each in SETS.values() if each.year == lewidi.year], output.folder
    names = [name for each in sets for name in _file_names(each).values()]
    present = [name for name in names if name in new or (out / name).is_file()]
    with replacing(output.file(ARCHIVE)) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
        for name in present:
            archive.writestr(name, new[name] if name in new else (out / name).read_bytes())
    progress.say(f"{out / ARCHIVE} holds {', '.join(present)}")


def _for_pcl(model: Model, texts: Sequence[str]) -> Files:
    """Return the files of SemEval-2022 Task 4."""
    if model.task.name not in PCL_FILES:
        raise DissensusError(
            f"This run answers {model.task.name}. Use a run of {' or '.join(PCL_FILES)}."
        )
    answers = _answers(model, model.predict(texts))
    rows = {task: [a[task].predicted for a in answers] for task in PCL_FILES if task in answers[0]}
    if "pcl_subtask2" in rows:
        rows.setdefault("pcl_subtask1", [int(any(bits)) for bits in rows["pcl_subtask2"]])
        rows["pcl_subtask2"] = [",".join(map(str, bits)) for bits in rows["pcl_subtask2"]]
    return {PCL_FILES[task]: list(map(str, lines)) for task, lines in sorted(rows.items())}


def _file_names(lewidi: LewidiSet) -> dict[str, str]:
    """Return the name of a LeWiDi set's submission file for each task."""
    ends = {"soft_label": "test_soft", "perspectives": "test_pe"}
    ends = {"soft_label": "results"} if lewidi.year == 2023 else ends
    return {task: f"{lewidi.name}_{end}.tsv" for task, end in ends.items()}


def _for_lewidi(model: Model, lewidi: LewidiSet, entries: Sequence[LewidiItem]) -> Files:
    """Return the file of one LeWiDi set."""
    names, task, readout = _file_names(lewidi), model.task.name, model.decoder.readout
    gives_labels = task == "hard_label" or readout.vote_model
    if task not in names and not (lewidi.year == 2023 and gives_labels):
        raise DissensusError(f"This run answers {task}. Use a run of {' or '.join(names)}.")
    if readout.head.classes != list(lewidi.labels) or len(model.fields) != len(entries[0].text):
        raise DissensusError(
            f"This run did not learn {lewidi.name}'s labels and fields. Train one on that set."
        )
    panels = [tuple(entry.annotators) if task == "perspectives" else None for entry in entries]
    predictions = model.predict_checked([entry.text for entry in entries], panels)
    if lewidi.year == 2023:
        return {names["soft_label"]: list(map(_label_and_shares, _answers(model, predictions)))}
    row_of = _votes if task == "perspectives" else _shares
    pairs = zip(entries, predictions, strict=True)
    return {names[task]: [f"{entry.id}\t{json.dumps(row_of(p, lewidi))}" for entry, p in pairs]}


def _answers(model: Model, predictions: Sequence[Prediction]) -> list[dict[str, Prediction]]:
    """Return each text's answers by task, without those of auxiliary heads."""
    auxiliary = {each.readout.head.name for each in model.decoder.slices if each.is_auxiliary}
    answers = ({model.task.name: each, **each.also} for each in predictions)
    return [{name: one for name, one in each.items() if name not in auxiliary} for each in answers]


def _label_and_shares(answers: Mapping[str, Prediction]) -> str:
    """Format the hard and soft label. A model that has only one of them supplies both."""
    hard = answers.get("hard_label") or answers["soft_label"]
    soft = answers.get("soft_label") or hard
    return f"{hard.predicted}\t{soft.score['0']}\t{soft.score['1']}"


def _shares(prediction: Prediction, lewidi: LewidiSet) -> list[Any]:
    shares = [prediction.score[label] for label in lewidi.labels]
    if lewidi.scale == "multilabel":
        return [[1 - share, share] for share in shares]
    # The competition's copy of CSC had a level 0, which nobody chose.
    return [0.0, *shares] if lewidi is SETS["csc"] else shares


def _votes(prediction: Prediction, lewidi: LewidiSet) -> list[Any]:
    votes = prediction.predicted.values()
    if lewidi.scale == "multilabel":
        return [[int(label in vote) for vote in votes] for label in lewidi.labels]
    return [int(vote) for vote in votes]
