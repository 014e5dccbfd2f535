"""Find the columns that describe an item: its id, its fields of text, its split and others."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import RETURNED_ID, all_required, as_list, key, named, usual
from dissensus.readers.tables import listed, trimmed
from dissensus.readers.tables.cells import is_sentence

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "evaluation", "eval"), "evaluation"),
}
Sample = Sequence[Mapping[str, Any]]

PAIRS = (
    "text text_pair, text_a text_b, text1 text2, premise hypothesis, sentence1 sentence2, "
    "sentence_a sentence_b, sent1 sent2, question1 question2, claim evidence"
)
# These are pairs only if the second holds running text, since it may hold the labels.
LIKELY_PAIRS = (
    "prompt response, prompt completion, context response, instruction response, "
    "question answer, post reply, query passage"
)
_TEXT_NAME = re.compile(r"(context|title|prompt|instruction|reply|response|text|target)[\W_]*\w?")


@dataclass
class ItemColumns:
    """The column for each role. An empty name means that there is none."""

    text: list[str]
    id: list[str]
    returned_id: str = ""
    split: str = ""
    group: str = ""
    gold: str = ""
    traits: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    split_names: dict[str, str] | None = field(default_factory=dict)  # None to read no split

    @property
    def defining(self) -> list[str]:
        """The columns in which an item has one value, however many rows it has."""
        return list(filter(None, [*self.id, *self.text, self.returned_id, self.split, self.gold]))

    @property
    def attributes(self) -> list[str]:
        """The columns in which an item takes the commonest value among its rows."""
        return [self.group, *self.extras] if self.group else self.extras

    def split_of(self, name: str) -> str:
        """Return the standard name of a split. An unknown name is kept, for training to refuse."""
        if self.split_names is None or not name:
            return ""
        return self.split_names.get(name.casefold()) or split_named(name) or name

    def others(self, columns: Sequence[str]) -> list[str]:
        """Return the columns with no role. The group and the parts of an id can be heads too."""
        parts = self.id if len(self.id) > 1 else ()
        taken = {*self.defining, *self.traits} - ({*parts} - {*self.text})
        return [name for name in columns if name not in taken]


def given_columns(columns: Sequence[str], data: DataSettings, source: object) -> ItemColumns:
    """Return the columns that the keys name.

    Tasks that return from another round of votes need only our id and their text. Traits may be in
    the table of annotators instead.
    """
    returned_id = named(RETURNED_ID, columns) or ""

    def given(role: str, is_optional: bool = bool(returned_id)) -> list[str]:
        names = as_list(getattr(data.columns, role))
        if is_optional:
            names = [name for name in names if named(name, columns)]
        return all_required(role, names, columns, source)

    own_names = {name.casefold(): SPLITS[split] for split, names in data.splits for name in names}
    return ItemColumns(
        text=given("text", is_optional=False),
        id=given("id"),
        returned_id=returned_id,
        split=next(iter(given("split")), ""),
        group=next(iter(given("group")), ""),
        gold=next(iter(given("gold")), ""),
        traits=given("traits", is_optional=bool(returned_id or data.annotators)),
        split_names=None if data.columns.split == "" else own_names,
    )


def usual_split(columns: Sequence[str], sample: Sample) -> str:
    """Find the column of splits. One with a vaguer name than `split` must name a split."""
    column = usual("split", columns) or ""
    names_a_split = any(split_named(trimmed(row.get(column))) for row in sample)
    return column if names_a_split or named("split", [column]) else ""


def split_named(name: str) -> str:
    """Return the split in a name such as "dev" or "TEST_ES", or "" unless it has exactly one."""
    splits = {SPLITS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLITS}
    return splits.pop() if len(splits) == 1 else ""


def usual_texts(columns: Sequence[str], sample: Sample) -> list[str]:
    """Return the column with a usual name for a text, or the two with usual names for a pair."""
    single, pair = usual("text", columns), _pair(PAIRS, columns)
    if pair and (single in pair or not named("text", columns)):
        return pair
    likely = _pair(LIKELY_PAIRS, columns)
    if likely and single in (None, *likely) and is_prose(row.get(likely[1]) for row in sample):
        return likely
    return [single] if single else []


def possible_texts(columns: Sequence[str], sample: Sample) -> list[str]:
    """Return the columns of running text, and those of shorter texts with a telling name."""

    def is_named(name: str) -> bool:
        cells = {cell for row in sample if isinstance(cell := row.get(name), str)}
        is_wordy = len(cells) > 1 and any(re.search(r"\w\s+\w", cell) for cell in cells)
        return is_wordy and bool(_TEXT_NAME.fullmatch(name.lower()) or usual("text", [name]))

    return [name for name in columns if is_prose(r.get(name) for r in sample) or is_named(name)]


def text_key(fields: Sequence[str]) -> str:
    """Return the data.columns.text key that reads those fields."""
    return key("columns.text", fields[0] if len(fields) == 1 else fields)


def no_text(columns: Sequence[str], sample: Sample, source: object) -> str:
    """Return the message for an export whose column of texts is not known."""
    ids = [x for x in columns if re.search(r"(?i)(\b|_)id$", x) and not usual("annotator", [x])]
    advice = "Name the right one with data.columns.text=NAME."
    if texts := possible_texts(columns, sample):
        advice = f"Name those that a model should read, as in {text_key(texts)}"
    elif ids:
        advice += f"\nIf the votes have only ids: {key('columns.id', ids[0])}"
    return f'{source} has no column "text". Its columns are: {listed(columns)}.\n{advice}'


def _pair(pairs: str, columns: Sequence[str]) -> list[str]:
    """Find a pair of columns that does not begin a longer series, such as text1 to text3."""
    for names in pairs.split(", "):
        first, second = (named(name, columns) for name in names.split())
        third = re.sub("_b$", "_c", names.split()[1]).replace("2", "3")
        if first and second and named(third, columns) in (None, second):
            return [first, second]
    return []


def is_prose(cells: Iterable[Any]) -> bool:
    """Return whether most cells have three words or more, and vary more than labels would."""
    texts = [cell[:200] for cell in cells if isinstance(cell, str) and cell.strip()]
    sentences = list(filter(is_sentence, texts))
    is_varied = len(set(sentences)) > max(1, min(10, len(sentences) // 10))
    return is_varied and 2 * len(sentences) >= len(texts)
