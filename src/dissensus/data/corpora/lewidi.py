"""Learning With Disagreements: the four sets of SemEval-2023 Task 11, and the four of 2025.

Each file is an object that maps an item's id to its text, votes and annotators.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dissensus.config.data import DataSettings, Turns
from dissensus.data.annotations import Annotations, Annotator, Item, Scale
from dissensus.data.corpora import folder_of
from dissensus.data.corpora.lewidi_sets import PARTS, SETS, TRAITS, LewidiSet, set_of
from dissensus.data.corpus import Corpus
from dissensus.data.inputs import Text
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import all_required
from dissensus.readers.merge.attributes import Traits, read_roster, roster_traits, select_traits
from dissensus.readers.tables import Table, as_text
from dissensus.readers.tables.text import open_text, parse_json, read_json_file

TURNS = ("prev_agent", "prev_user", "agent", "user")
TURN_FIELDS = TURNS[::-1]  # the turn that is judged comes first
ABUSE_LABELS = {"1": "0", "0": "0", "-1": "1", "-2": "1", "-3": "1"}  # below zero is abusive
# Of `other_info`. Its `explanations` give the votes away, so they are never read.
EXTRAS = ("domain", "bot", "source", "language_variety")
NOT_STATED = ("", "nan", "DATA_EXPIRED", "CONSENT_REVOKED")


class LewidiItem(NamedTuple):
    id: str
    text: Text
    annotators: list[str]
    votes: list[Any]  # each annotator's label or, on a multilabel scale, their list of labels
    hard_label: str | None
    extras: dict[str, str]
    traits: Traits


def read(data: DataSettings) -> Corpus:
    lewidi, folder = SETS[data.name], folder_of(data)
    lacks_train = lewidi.year == 2025 and not lewidi.find(folder, "train")
    parts = ["dev", "test"] if lacks_train else list(PARTS)
    files = [(part, lewidi.require(folder, part)) for part in parts]
    described = lewidi.find(folder, TRAITS) if lewidi.year == 2025 else None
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
    name = data.scale or lewidi.scale  # ratings may be nominal, to measure what their order adds
    if (name == "multilabel") != (lewidi.scale == "multilabel"):
        raise DissensusError(f"{lewidi.name}'s votes are {lewidi.scale}. Leave out data.scale.")
    scale = Scale(list(lewidi.labels), name, data.tolerance if name == "ordinal" else 0)
    splits, guesses = _splits(lewidi, {part for part, _ in files})
    traits = _read_traits(described) if described else {}
    items, votes = list[Item](), []
    for part, path in files:
        for entry in read_entries(path, lewidi, data.all_turns):
            ballots = zip(entry.annotators, entry.votes, strict=True)
            votes += [(len(items), who, vote) for who, vote in ballots]
            traits |= entry.traits
            key, split = f"{part or path.stem}/{entry.id}", splits.get(part, "")
            items.append(Item(entry.id, key, entry.text, split, "", entry.extras, entry.hard_label))
    if data.annotators:
        traits = roster_traits(read_roster(data), data)
    elif data.columns.traits is not None:
        stated = list(dict.fromkeys(trait for own in traits.values() for trait in own))
        wanted = all_required("traits", data.columns.traits, stated, lewidi.name)
        traits = select_traits(traits, wanted)
    absent = [Annotator(x, traits[x]) for x in sorted(traits.keys() - {x for _, x, _ in votes})]
    fields = _field_names(lewidi, data.all_turns)
    return Annotations.of(
        items, votes, scale, traits, fields=fields, guesses=guesses, absent=absent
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


def read_entries(
    path: Path, lewidi: LewidiSet, all_turns: Turns = False, with_votes: bool = True
) -> list[LewidiItem]:
    """Read a file's items. A competition's test file names annotators, but holds no votes."""
    stored = read_json_file(path)
    if not isinstance(stored, dict):
        raise DissensusError(f"{path} is not a LeWiDi file. For your own votes, use data=votes.")
    if not stored:
        raise DissensusError(f"{path} has no items, so its split would be empty.")
    entries = []
    for id_, entry in stored.items():
        try:
            text = _text(entry["text"], lewidi, all_turns)
            annotators = _annotators(entry)
            votes = _votes(entry, annotators, lewidi) if with_votes else []
            known = next((x for x in lewidi.labels if x == str(entry.get("hard_label"))), None)
            extras, traits = _extras(entry), _traits(entry)
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            advice = "Correct it, or get the file again."
            raise DissensusError(f"{path}, item {id_}: {problem}. {advice}") from None
        entries.append(LewidiItem(id_, text, annotators, votes, known, extras, traits))
    return entries


def _field_names(lewidi: LewidiSet, all_turns: Turns) -> tuple[str, ...]:
    return TURN_FIELDS if all_turns == "fields" and lewidi is SETS["convabuse"] else lewidi.fields


def turns_for(fields: tuple[str, ...], otherwise: Turns) -> Turns:
    """Return how to read a dialogue for a model that was trained on those fields."""
    return "fields" if tuple(fields) == TURN_FIELDS else otherwise


def table_of_texts(path: Path, lewidi: LewidiSet, all_turns: Turns) -> Table:
    """Return a file's ids and texts as a table to predict on."""
    rows = [
        {"id": entry.id, **dict(zip(_field_names(lewidi, all_turns), entry.text, strict=True))}
        for entry in read_entries(path, lewidi, all_turns, with_votes=False)
    ]
    table = Table(path, list(rows[0]), lambda: enumerate(rows, start=1), "entry")
    if lewidi is SETS["convabuse"] and not all_turns:
        table.notes.append("Read only the user's last turn of each dialogue.")
    return table


def _read_traits(path: Path) -> Traits:
    """Read annotators' metadata. Two files have trailing commas, and MP's calls Ann0 "0"."""
    with open_text(path) as file:
        stored = parse_json(re.sub(r",(?=\s*\n\s*\})", "", file.read()), path)
    if not (isinstance(stored, dict) and all(isinstance(each, dict) for each in stored.values())):
        raise DissensusError(f"{path} does not describe annotators. Get the file again.")
    traits = {}
    for name, own in stored.items():
        stated = {trait: as_text(x) for trait, x in own.items() if as_text(x) not in NOT_STATED}
        traits[f"Ann{name}" if name.isdecimal() else name] = stated
    return traits


def _text(text: Any, lewidi: LewidiSet, all_turns: Turns) -> Text:
    fields = [text[name] for name in lewidi.fields] if isinstance(text, dict) else [text]
    if len(fields) != len(lewidi.fields):
        raise TypeError(f"its text should hold {' and '.join(lewidi.fields)}")
    for name, field in zip(lewidi.fields, fields, strict=True):
        if not isinstance(field, str):
            raise TypeError(f"its {name} is not a string")
    if lewidi is SETS["convabuse"]:
        turns = json.loads(text)
        if all_turns == "fields":
            fields = [str(turns[turn]) for turn in TURN_FIELDS]
        else:
            fields = [" ".join(str(turns[turn]) for turn in (TURNS if all_turns else TURNS[-1:]))]
    return tuple(map(encodable, fields))


def _annotators(entry: dict[str, Any]) -> list[str]:
    """Return an item's annotators. VariErrNLI's own list repeats a person for each label."""
    votes = entry.get("annotations")
    return list(votes) if votes and isinstance(votes, dict) else _listed(entry["annotators"])


def _votes(entry: dict[str, Any], annotators: list[str], lewidi: LewidiSet) -> list[Any]:
    given = entry["annotations"]
    cells = list(map(as_text, given.values())) if isinstance(given, dict) else _listed(given)
    if len(cells) != len(annotators):
        raise ValueError(f"it has {len(cells)} annotations by {len(annotators)} annotators")
    valid = ABUSE_LABELS if lewidi is SETS["convabuse"] else {each: each for each in lewidi.labels}
    votes = [_listed(cell) if lewidi.scale == "multilabel" else [cell.strip()] for cell in cells]
    if bad := [label for vote in votes for label in vote if label not in valid]:
        raise ValueError(f'the vote "{bad[0]}" is none of {", ".join(valid)}')
    return votes if lewidi.scale == "multilabel" else [valid[label] for [label] in votes]


def _extras(entry: dict[str, Any]) -> dict[str, str]:
    other = entry.get("other_info") or {}
    extras = {name: other[name] for name in EXTRAS if name in other}
    if "language_variety" in extras:
        extras["lang"] = entry.get("lang")
    return extras


def _traits(entry: dict[str, Any]) -> Traits:
    """Return each annotator's group, target or control, which HS-Brexit gives on every item."""
    other = entry.get("other_info") or {}
    if "annotators group" not in other:
        return {}
    pairs = zip(_annotators(entry), _listed(other["annotators group"]), strict=True)
    return {name: {"group": other.get(group, group)} for name, group in pairs}


def _listed(cell: str) -> list[str]:
    return [part.strip() for part in cell.split(",")]
