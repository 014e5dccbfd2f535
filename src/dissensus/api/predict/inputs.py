"""New texts for a run, read as its training texts were."""

from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.data.corpora.lewidi_sets import SETS, set_of
from dissensus.data.readers.unlabelled.new_texts import NewTexts, read_new_texts
from dissensus.data.tables import sources


def texts_for(
    run: Path, fields: tuple[str, ...], inputs: list[Path], text_columns: list[str] | None
) -> NewTexts:
    has_dialogues = SETS["convabuse"] in map(set_of, sources(inputs))
    all_turns = has_dialogues and trained_on(run).all_turns
    return read_new_texts(inputs, text_columns, fields, all_turns)


def trained_on(run: Path) -> DataSettings:
    """The defaults, for a model's folder alone: it does not say."""
    configs = [*run.glob("config.yaml"), *run.glob("*/config.yaml")]
    if len(configs) != 1:
        return DataSettings()
    from dissensus.runs.folder import RunFolder  # an export is served without what this needs

    return RunFolder(configs[0].parent).data_settings()
