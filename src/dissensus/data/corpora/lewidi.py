"""Learning With Disagreements: the four sets of SemEval-2023 Task 11, and the four of 2025."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations, Annotator, Item, Scale, numbered
from dissensus.data.corpora.lewidi_entries import field_names, read_entries, read_traits
from dissensus.data.corpora.lewidi_sets import PARTS, SETS, TRAITS, LewidiSet, set_of
from dissensus.data.corpus import Corpus
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import all_required
from dissensus.readers.merge.attributes import read_roster, roster_traits, select_traits


def read(data: DataSettings) -> Corpus:
    lewidi = SETS[data.name]
    if isinstance(data.path, list):
        raise DissensusError(f"Give data.path one folder, the one that holds {lewidi.folder}.")
    is_2025 = lewidi.year == 2025
    parts = [part for part in PARTS if part != "train" or not is_2025]
    if is_2025 and lewidi.find(data.path, "train"):
        parts.insert(0, "train")
    files = [(part, lewidi.require(data.path, part)) for part in parts]
    described = lewidi.find(data.path, TRAITS) if is_2025 else None
    return Corpus.of(data.name, _annotations(lewidi, files, described, data))


def read_files(sources: Sequence[Any], data: DataSettings) -> Annotations | None:
    """Read the user's files if they are LeWiDi's, or return None. File names give the splits."""
    sets = {lewidi for source in sources if (lewidi := set_of(source))}
    if not sets:
        return None
    described = [path for path in sources if str(path).endswith(f"{TRAITS}.json")]
    files = [path for path in sources if path not in described]
    if len(sets) > 1 or not all(map(set_of, files)):
        names = ", ".join(sorted(lewidi.name for lewidi in sets))
        raise DissensusError(
            f"These files hold several sets of votes, with LeWiDi's {names} among them. "
            "Name one set's files, or its folder."
        )
    parts = [(_part_of(path), path) for path in files]
    return _annotations(sets.pop(), parts, next(iter(described), None), data)


def _part_of(path: Path) -> str:
    return next((part for part in PARTS if part in re.split(r"[\W_]", path.stem.lower())), "")


def _annotations(
    lewidi: LewidiSet, files: list[tuple[str, Path]], described: Path | None, data: DataSettings
) -> Annotations:
    if data.machines:
        raise DissensusError(f"All of {lewidi.name}'s annotators are people. Drop data.machines.")
    splits, guesses = _splits(lewidi, {part for part, _ in files})
    traits = read_traits(described) if described else {}
    items: list[Item] = []
    rows, voters, votes = [], [], []
    for part, path in files:
        for entry in read_entries(path, lewidi, data.all_turns):
            rows += [len(items)] * len(entry.votes)
            voters += entry.annotators
            votes += entry.votes
            traits |= entry.traits
            key, split = f"{part or path.stem}/{entry.id}", splits.get(part, "")
            items.append(Item(entry.id, key, entry.text, split, "", entry.extras, entry.hard_label))
    if data.annotators:
        traits = roster_traits(read_roster(data), data)
    elif data.columns.traits is not None:
        stated = list(dict.fromkeys(trait for own in traits.values() for trait in own))
        wanted = all_required("traits", data.columns.traits, stated, lewidi.name)
        traits = select_traits(traits, wanted)
    names, annotator = numbered(voters)
    ticks = np.array([[label in vote for label in lewidi.labels] for vote in votes])
    return Annotations(
        items=items,
        annotators=[Annotator(name, traits.get(name, {})) for name in names],
        scale=_scale(lewidi, data),
        item=np.array(rows),
        annotator=annotator,
        value=ticks if lewidi.scale == "multilabel" else ticks.argmax(axis=1),
        fields=field_names(lewidi, data.all_turns),
        guesses=guesses,
        absent=[Annotator(name, traits[name]) for name in sorted(traits.keys() - set(names))],
    )


def _splits(lewidi: LewidiSet, parts: set[str]) -> tuple[dict[str, str], list[str]]:
    """Return each file's split, and a warning if the training file is missing."""
    if "train" in parts or "" in parts:
        return PARTS, []
    if parts != {"dev", "test"}:
        return {}, []
    return {**PARTS, "dev": "train"}, [
        f"There is no {lewidi.name}_train.json, so the model learns from dev, and holds some of "
        "it out for validation. Its figures cannot be compared with published ones."
    ]


def _scale(lewidi: LewidiSet, data: DataSettings) -> Scale:
    """Return the scale. Ratings may be read as nominal, to measure what their order adds."""
    name = data.scale or lewidi.scale
    if (name == "multilabel") != (lewidi.scale == "multilabel"):
        raise DissensusError(f"{lewidi.name}'s votes are {lewidi.scale}. Leave out data.scale.")
    return Scale(list(lewidi.labels), name, data.tolerance if name == "ordinal" else 0)
