"""`dissensus submit`: from a run to the files that a shared task's server takes."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from dissensus import progress
from dissensus.api.loading import load
from dissensus.api.predict.inputs import trained_on
from dissensus.config.data import DataSettings
from dissensus.data.corpora.lewidi_entries import read_entries, turns_for
from dissensus.data.corpora.lewidi_sets import SETS, LewidiSet, set_of
from dissensus.data.corpora.pcl import read_test_texts
from dissensus.errors import DissensusError
from dissensus.files import replacing, write_text
from dissensus.reports import submissions

ARCHIVE = "submission.zip"


def write_submission(run: Path, test_file: Path | None, out: Path) -> dict[Path, int]:
    """One file for each task that the model answers, with a line for each text, counted."""
    if out.is_file():
        raise DissensusError(f"--out {out} is a file. Name a folder.")
    data = trained_on(run)
    lewidi = set_of(test_file) or SETS.get(data.name)
    if lewidi:
        if SETS.get(data.name, lewidi) is not lewidi:
            raise DissensusError(
                f"{test_file} is from {lewidi.name}, and the run learnt data={data.name}. "
                "Give that set's test file, or none."
            )
        if test_file is None or test_file.is_dir():
            test_file = lewidi.require(test_file or _folder(data), "test")
        model = load(run)
        turns = turns_for(model.fields, data.all_turns)
        entries = read_entries(test_file, lewidi, turns, with_votes=False)
        files = submissions.for_lewidi(model, lewidi, entries)
    elif test_file is None:
        raise DissensusError("Name the shared task's test file, such as task4_test.tsv.")
    else:
        texts = read_test_texts(test_file)
        files = submissions.for_pcl(load(run), texts)
    for name, lines in files.items():
        write_text(out / name, "".join(f"{line}\n" for line in lines))
    if lewidi:
        _zip(out, lewidi)
    return {out / name: len(lines) for name, lines in files.items()}


def _folder(data: DataSettings) -> str | None:
    return data.path if isinstance(data.path, str) else None


def _zip(out: Path, lewidi: LewidiSet) -> None:
    """With the files that earlier calls wrote for that year's other sets."""
    sets = [each for each in SETS.values() if each.year == lewidi.year]
    names = [name for each in sets for name in submissions.file_names(each).values()]
    present = [name for name in names if (out / name).is_file()]
    with replacing(out / ARCHIVE) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
        for name in present:
            archive.write(out / name, name)
    progress.say(f"{out / ARCHIVE} holds {', '.join(present)}")
