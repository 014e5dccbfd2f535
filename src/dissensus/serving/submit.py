"""`dissensus submit`, which writes a run's submission files for a shared task."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from dissensus import progress
from dissensus.config.data import DataSettings
from dissensus.data.corpora.lewidi_entries import read_entries, turns_for
from dissensus.data.corpora.lewidi_sets import SETS, LewidiSet, set_of
from dissensus.data.corpora.pcl import read_test_texts
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.reading_keys import run_data
from dissensus.files import replacing, write_text
from dissensus.output import Output
from dissensus.serving import submissions
from dissensus.serving.inputs import inputs_of
from dissensus.serving.loading import load

ARCHIVE = "submission.zip"


def write_submission(run: Path, test_file: Path | None, out: Path) -> dict[Path, int]:
    """Write a file for each task that the model answers. Return each file's number of lines."""
    output = Output(
        out, [*inputs_of(run), *filter(Path.is_file, filter(None, [test_file]))]
    ).check()
    model = load(run)
    data = DataSettings(**model.reading_keys or {})
    lewidi = set_of(test_file) or SETS.get(data.name)
    if lewidi:
        if SETS.get(data.name, lewidi) is not lewidi:
            raise DissensusError(
                f"{test_file} is from {lewidi.name}, and the run learnt data={data.name}. "
                "Give that set's test file, or none."
            )
        if test_file is None or test_file.is_dir():
            test_file = lewidi.require(test_file or _data_folder(run), "test")
        turns = turns_for(model.fields, data.all_turns)
        entries = read_entries(test_file, lewidi, turns, with_votes=False)
        files = submissions.for_lewidi(model, lewidi, entries)
    elif test_file is None:
        raise DissensusError("Name the shared task's test file, such as task4_test.tsv.")
    else:
        texts = read_test_texts(test_file)
        files = submissions.for_pcl(model, texts)
    texts_of = {name: "".join(f"{line}\n" for line in lines) for name, lines in files.items()}
    with output.writing():
        for name, text in texts_of.items():
            write_text(output.file(name), text)
        if lewidi:
            _zip(output, lewidi, texts_of)
    return {out / name: len(lines) for name, lines in files.items()}


def _data_folder(run: Path) -> str | None:
    """Return the folder that the run was trained from, or None if the files were downloaded."""
    data = run_data(store.model_folder(run)) if run.exists() else None
    return data.path if data and isinstance(data.path, str) else None


def _zip(output: Output, lewidi: LewidiSet, new: dict[str, str]) -> None:
    """Write the archive, including earlier submissions in the folder for that year's other sets."""
    sets, out = [each for each in SETS.values() if each.year == lewidi.year], output.folder
    names = [name for each in sets for name in submissions.file_names(each).values()]
    present = [name for name in names if name in new or (out / name).is_file()]
    with replacing(output.file(ARCHIVE)) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
        for name in present:
            archive.writestr(name, new[name] if name in new else (out / name).read_bytes())
    progress.say(f"{out / ARCHIVE} holds {', '.join(present)}")
