"""The submission files of SemEval-2022 Task 4."""

from pathlib import Path

from dissensus.api.loading import load
from dissensus.data.readers.pcl import read_test_texts
from dissensus.errors import DissensusError
from dissensus.files import write_text

FILES = {"pcl_subtask1": "task1.txt", "pcl_subtask2": "task2.txt"}


def write_submission(run: Path, test_file: Path, out: Path) -> dict[Path, int]:
    """One file for each subtask that the model answers, with a line for each text, counted."""
    texts = read_test_texts(test_file)
    model = load(run)
    if model.task.name not in FILES:
        raise DissensusError(f"{run} answers {model.task.name}. Use a run of {' or '.join(FILES)}.")
    answers = [{model.task.name: each, **each.also} for each in model.predict(texts)]
    lines = {
        task: [text[task].predicted for text in answers] for task in FILES if task in answers[0]
    }
    if "pcl_subtask2" in lines:
        lines.setdefault("pcl_subtask1", [int(any(bits)) for bits in lines["pcl_subtask2"]])
        lines["pcl_subtask2"] = [",".join(map(str, bits)) for bits in lines["pcl_subtask2"]]
    for task, rows in sorted(lines.items()):
        write_text(out / FILES[task], "".join(f"{row}\n" for row in rows))
    return {out / FILES[task]: len(rows) for task, rows in sorted(lines.items())}
