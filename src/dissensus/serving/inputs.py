"""The inputs of commands that apply a run to new texts."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError
from dissensus.estimators.model import Model
from dissensus.readers.columns.names import matches
from dissensus.readers.columns.roles import as_list, named
from dissensus.readers.tables import Row, sources, trimmed
from dissensus.readers.unlabelled.new_texts import NewTexts, read_new_texts

RUN_FILES = (
    *("run.json", "checksums.json", "history.csv", "report.html", "groups.jsonl"),
    *("predictions.jsonl", "validation.jsonl", "trivial.jsonl", "words.jsonl"),
)


def texts_for(
    model: Model, inputs: list[Path], text_columns: list[str] | None, every_row: bool = False
) -> NewTexts:
    """Read texts to predict on, from the columns that the model's training data used."""
    data = DataSettings(**model.reading_keys or {})
    texts = read_new_texts(inputs, text_columns, model.fields, data.all_turns, every_row)
    ids, annotators = (
        [column for name in as_list(names) if (column := named(name, texts.table.columns))]
        for names in (data.columns.id, data.columns.annotator)
    )

    def voters(row: Row) -> tuple[str, ...]:
        cells = [row.get(column) for column in annotators]
        listed = (name for cell in cells for name in (cell if isinstance(cell, list) else [cell]))
        names = tuple(filter(None, map(trimmed, listed))) or texts.voters(row)
        return tuple(name for name in names if not matches(name, data.machines or ()))

    has_own_id = len(ids) == 1 and not texts.had_votes
    return replace(texts, id_column=ids[0] if has_own_id else texts.id_column, voters=voters)


def inputs_of(run: Path) -> list[Path]:
    """Return the files that no output may replace: the run's own, and its training data."""
    homes = [path.parent for path in (*run.glob("run.json"), *run.glob("*/run.json"))]
    own = [home / name for home in homes for name in RUN_FILES]
    models = [run] if (run / "model.json").is_file() else [home / "model" for home in homes]
    own += [file for model in models for file in model.rglob("*.json*")]
    # A serving environment cannot import RunFolder. A damaged run is reported when it is loaded.
    with suppress(DissensusError, ModuleNotFoundError):
        from dissensus.experiments.folder import RunFolder

        data = (path for home in homes for path in RunFolder(home).data_files())
        own += [file for path in data for file in sources(path)]
    return own
