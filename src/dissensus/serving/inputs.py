"""New texts for a run, read as its training texts were."""

from contextlib import suppress
from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.data.corpora.lewidi_sets import SETS, set_of
from dissensus.errors import DissensusError
from dissensus.readers.tables import sources
from dissensus.readers.unlabelled.new_texts import NewTexts, read_new_texts

RUN_FILES = (
    *("run.json", "checksums.json", "history.csv", "report.html", "groups.jsonl"),
    *("predictions.jsonl", "validation.jsonl", "trivial.jsonl", "words.jsonl"),
)


def texts_for(
    run: Path,
    fields: tuple[str, ...],
    inputs: list[Path],
    text_columns: list[str] | None,
    every_row: bool = False,
) -> NewTexts:
    has_dialogues = SETS["convabuse"] in map(set_of, sources(inputs))
    all_turns = has_dialogues and trained_on(run).all_turns
    return read_new_texts(inputs, text_columns, fields, all_turns, every_row)


def trained_on(run: Path) -> DataSettings:
    """The defaults, for a model's folder alone: it does not say."""
    configs = [*run.glob("config.yaml"), *run.glob("*/config.yaml")]
    if len(configs) != 1:
        return DataSettings()
    from dissensus.experiments.folder import (
        RunFolder,  # an export is served without what this needs
    )

    return RunFolder(configs[0].parent).data_settings()


def inputs_of(run: Path) -> list[Path]:
    """What no output may replace: the run's own files, and the data that it learnt from."""
    homes = [path.parent for path in (*run.glob("run.json"), *run.glob("*/run.json"))]
    own = [home / name for home in homes for name in RUN_FILES]
    models = [run] if (run / "model.json").is_file() else [home / "model" for home in homes]
    stored = [file for model in models for file in model.rglob("*.json*")]
    # An export is served without what reading a run needs. A damaged run is named as it loads.
    with suppress(DissensusError, ModuleNotFoundError):
        from dissensus.experiments.folder import RunFolder

        data = (path for home in homes for path in RunFolder(home).data_files())
        return [*own, *stored, *(file for path in data for file in sources(path))]
    return [*own, *stored]
