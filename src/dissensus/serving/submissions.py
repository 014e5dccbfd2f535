"""The formats of the shared tasks' submission files."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from dissensus.data.corpora.lewidi_entries import LewidiItem
from dissensus.data.corpora.lewidi_sets import SETS, LewidiSet
from dissensus.errors import DissensusError
from dissensus.estimators.model import Model
from dissensus.tasks.prediction import Prediction

PCL_FILES = {"pcl_subtask1": "task1.txt", "pcl_subtask2": "task2.txt"}

Files = dict[str, list[str]]
Answers = Mapping[str, Prediction]  # one text's predictions, by task name


def for_pcl(model: Model, texts: Sequence[str]) -> Files:
    """Return the lines of SemEval-2022 Task 4's files, by file name."""
    if model.task.name not in PCL_FILES:
        raise DissensusError(
            f"This run answers {model.task.name}. Use a run of {' or '.join(PCL_FILES)}."
        )
    answers = _answers(model, model.predict(texts))
    lines = {
        task: [text[task].predicted for text in answers] for task in PCL_FILES if task in answers[0]
    }
    if "pcl_subtask2" in lines:
        lines.setdefault("pcl_subtask1", [int(any(bits)) for bits in lines["pcl_subtask2"]])
        lines["pcl_subtask2"] = [",".join(map(str, bits)) for bits in lines["pcl_subtask2"]]
    return {PCL_FILES[task]: list(map(str, rows)) for task, rows in sorted(lines.items())}


def file_names(lewidi: LewidiSet) -> dict[str, str]:
    """Return the name of a LeWiDi set's submission file for each task."""
    if lewidi.year == 2023:
        return {"soft_label": f"{lewidi.name}_results.tsv"}
    return {
        "soft_label": f"{lewidi.name}_test_soft.tsv",
        "perspectives": f"{lewidi.name}_test_pe.tsv",
    }


def for_lewidi(model: Model, lewidi: LewidiSet, entries: Sequence[LewidiItem]) -> Files:
    """Return the lines of a LeWiDi set's submission file, by file name."""
    names, task = file_names(lewidi), model.task.name
    gives_labels = task == "hard_label" or model.usual_votes is not None
    if task not in names and not (lewidi.year == 2023 and gives_labels):
        raise DissensusError(f"This run answers {task}. Use a run of {' or '.join(names)}.")
    has_its_fields = len(model.fields) == len(entries[0].text)
    if model.decoder.readout.head.classes != list(lewidi.labels) or not has_its_fields:
        raise DissensusError(
            f"This run did not learn {lewidi.name}'s labels and fields. Train one on that set."
        )
    outputs = model.estimator.outputs([model.as_read(entry.text) for entry in entries]).values
    if lewidi.year == 2023:
        answers = _answers(model, model.decoder.predictions(outputs))
        return {names["soft_label"]: [_label_and_shares(text) for text in answers]}
    if task == "perspectives":
        panels = [tuple(entry.annotators) for entry in entries]
        rows = [
            _votes(each.predicted, lewidi) for each in model.decoder.for_panels(outputs, panels)
        ]
    else:
        rows = [_shares(each.score, lewidi) for each in model.decoder.predictions(outputs)]
    pairs = zip(entries, rows, strict=True)
    return {names[task]: [f"{entry.id}\t{json.dumps(row)}" for entry, row in pairs]}


def _label_and_shares(answers: Answers) -> str:
    """Format the hard and soft label. A model that has only one of them supplies both."""
    hard = answers.get("hard_label") or answers["soft_label"]
    soft = answers.get("soft_label") or hard
    return f"{hard.predicted}\t{soft.score['0']}\t{soft.score['1']}"


def _answers(model: Model, predictions: Sequence[Prediction]) -> list[Answers]:
    """Return each text's answers by task, without those of auxiliary heads."""
    auxiliary = {each.readout.head.name for each in model.decoder.slices if each.is_auxiliary}
    answers = ({model.task.name: each, **each.also} for each in predictions)
    return [{name: one for name, one in each.items() if name not in auxiliary} for each in answers]


def _shares(score: Mapping[str, float], lewidi: LewidiSet) -> list[Any]:
    shares = [score[label] for label in lewidi.labels]
    if lewidi.scale == "multilabel":
        return [[1 - share, share] for share in shares]
    # The competition's copy of CSC had a level 0, which nobody chose.
    return [0.0, *shares] if lewidi is SETS["csc"] else shares


def _votes(predicted: Mapping[str, Any], lewidi: LewidiSet) -> list[Any]:
    if lewidi.scale == "multilabel":
        return [[int(label in vote) for vote in predicted.values()] for label in lewidi.labels]
    return [int(vote) for vote in predicted.values()]
