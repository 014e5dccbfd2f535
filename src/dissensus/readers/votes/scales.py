"""Find the scale on which the labels lie: nominal, ordinal or multilabel."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import LABEL_SEPARATOR, Scale, ScaleName, rating_values
from dissensus.errors import DissensusError, UnmatchedKey
from dissensus.readers.columns.items import is_prose
from dissensus.readers.columns.roles import key
from dissensus.readers.tables import as_number, listed, parse_number
from dissensus.readers.votes.labels import (
    MAX_LABELS,
    MAX_LEVELS,
    NOTHING_TICKED,
    Label,
    label_key,
    parts_of,
)

Places = dict[str, str]  # the file and line where each spelling of a label first occurs

FEW_VOTES = 6
MOST_STRAYS = 0.1  # the share of a column of ratings that may be words
_PLACEHOLDER = re.compile(
    r"na|n/a|n\.a\.|<na>|nan|null|none|missing|skip(ped)?|[-–—.?]+|-9+|#(n/a|[a-z/0]+[!?])"
)


@dataclass
class DeclaredScale:
    """What a file says about the question that was asked."""

    name: str = ""
    is_rating: bool = False
    boxes: list[str] = field(default_factory=list)  # the options, if each can be ticked


class ScaleReader:
    """Builds the scale from each label's number of votes, and from what the files declare."""

    def __init__(
        self, votes: Counter[Label], places: Places, asked: list[DeclaredScale], data: DataSettings
    ) -> None:
        self.counted, self.places, self.asked, self.data = votes, places, asked, data
        self.boxes = [box for question in asked for box in question.boxes]
        self.notes: list[str] = []
        self.guesses: list[str] = []
        self.names = self._names()  # each label, by its key
        if not (data.scale or data.labels):
            self._check_not_free_text()
        name = data.scale or self._evident_scale()
        self._check_declared()
        self.scale = Scale(self._labels(name), name, data.tolerance if name == "ordinal" else 0)
        self.positions = {label_key(label): n for n, label in enumerate(self.scale.labels)}
        self._hint()

    def values(self, labels: list[Label]) -> np.ndarray:
        """Encode labels as in `Annotations.value`."""
        if self.scale.name != "multilabel":
            return np.array([self.positions[label_key(self._class(label))] for label in labels])
        ticks = np.zeros((len(labels), len(self.scale.labels)), dtype=bool)
        for row, label in zip(ticks, labels, strict=True):
            row[[self.positions[label_key(part)] for part in self._ticked(label)]] = True
        return ticks

    def spelling(self, label: Label) -> str | None:
        """Return a label as the scale spells it, or None if it is not on the scale."""
        parts = self._ticked(label) if self.scale.name == "multilabel" else [self._class(label)]
        if any(label_key(part) not in self.positions for part in parts):
            return None
        positions = sorted(self.positions[label_key(part)] for part in parts)
        return LABEL_SEPARATOR.join(self.scale.labels[position] for position in positions)

    def shares(self, by_label: dict[str, float]) -> tuple[float, ...]:
        """Return an item's shares in the order of the scale."""
        by_key = {label_key(label): share for label, share in by_label.items()}
        return tuple(by_key.get(label_key(label), 0.0) for label in self.scale.labels)

    def _ticked(self, label: Label) -> list[str]:
        names = {self.names.get(label_key(part), part) for part in parts_of(label)}
        return sorted(names - {NOTHING_TICKED})

    def _class(self, label: Label) -> str:
        return LABEL_SEPARATOR.join(self._ticked(label)) or NOTHING_TICKED

    def _names(self) -> dict[str, str]:
        """Map each label's key to its spelling in data.labels, or else to its commonest one."""
        votes: Counter[str] = Counter()
        for label, count in self.counted.items():
            votes.update(dict.fromkeys(parts_of(label), count))
        spellings: dict[str, list[str]] = {}
        for spelling in sorted(votes, key=lambda spelling: (-votes[spelling], spelling)):
            spellings.setdefault(label_key(spelling), []).append(spelling)
        for same in (same for same in spellings.values() if len(same) > 1):
            self.notes.append(f"Read as one label: {listed(list(map(repr, same)))}.")
        names = {label: same[0].strip() for label, same in spellings.items()}
        return names | {label_key(label): label for label in self.data.labels or ()}

    def _evident_scale(self) -> ScaleName:
        """Return the scale that the votes or the tool imply, when data.scale is not given."""
        if any(len(self._ticked(label)) > 1 for label in self.counted):
            return "multilabel"
        if self.boxes and NOTHING_TICKED in self.counted:
            self.guesses.append(
                "Nothing ticked was read as an answer. If it means no vote, add "
                + key("missing", [*self.data.missing, NOTHING_TICKED])
            )
            return "multilabel"
        if any(question.is_rating for question in self.asked):
            return "ordinal"
        if len(self.data.labels or ()) > 2:
            self.guesses.append(
                "data.labels was read as levels from low to high. "
                "If they have no order, add data.scale=nominal"
            )
            return "ordinal"
        return "nominal"

    def _check_declared(self) -> None:
        if not self.data.labels:
            return
        declared = set(map(label_key, self.data.labels))
        if len(declared) < len(self.data.labels):
            raise DissensusError("data.labels names a label twice. Name each once.")
        for part in (part for label in self.counted for part in parts_of(label)):
            if label_key(part) not in declared and part != NOTHING_TICKED:
                problem = f"is not in data.labels ({listed(self.data.labels)}). Add it there"
                raise self._error(part, problem)

    def _labels(self, name: ScaleName) -> list[str]:
        declared = self.data.labels or []
        if name == "multilabel":
            self._check_not_rankings()
            options = {label_key(box): box for box in self.boxes} | self.names
            return declared or sorted(set(options.values()) - {NOTHING_TICKED})
        classes = sorted(set(map(self._class, self.counted)))
        if name == "ordinal":
            return self._levels(classes)
        if len(classes) > max(MAX_LABELS, len(self.names)):
            raise DissensusError(
                f"The votes combine their labels in {len(classes):,} ways, and the limit is "
                f"{MAX_LABELS}. Use data.scale=multilabel"
            )
        return declared + [label for label in classes if label not in declared]

    def _levels(self, classes: list[str]) -> list[str]:
        """Return an ordinal scale's levels from low to high, with unused whole numbers added."""
        for label in self.counted:
            if len(self._ticked(label)) != 1:
                raise DissensusError(
                    f'{self.places[parts_of(label)[0]]}: the vote "{self._class(label)}" is not '
                    "one level. Use data.scale=multilabel"
                )
            spelling = parts_of(label)[0]
            if not self.data.labels and parse_number(spelling) is None:
                problem = "is not a plain number. List the levels in order: data.labels=[low,high]"
                raise self._error(spelling, problem)
        if self.data.labels:
            return self.data.labels
        values = {label: parse_number(label) or 0.0 for label in classes}
        levels = {value: label for label, value in reversed(values.items())}  # 01 and 1 are one
        self.names |= {label_key(label): levels[value] for label, value in values.items()}
        if all(value.is_integer() for value in levels):
            low, high = int(min(levels)), int(max(levels))
            if high - low >= MAX_LEVELS:
                problem = f"takes the scale past {MAX_LEVELS} levels. List them in data.labels"
                raise self._error(levels[max(levels, key=abs)], problem)
            return [levels.get(value, str(value)) for value in range(low, high + 1)]
        return [levels[value] for value in sorted(levels)]

    def _check_not_free_text(self) -> None:
        once = [label for label, count in self.counted.items() if count == 1]
        texts = [parts_of(label)[0] for label in once]
        if len(set(texts)) >= max(FEW_VOTES, 0.8 * self.counted.total()) and is_prose(texts):
            raise DissensusError(
                f'{self.places[texts[0]]}: answers such as "{texts[0][:60]}" are free text, as '
                "hardly any comes twice. Pick another with data.question=NAME or "
                "data.columns.label=NAME or, if they are labels, add data.scale=nominal"
            )

    def _check_not_rankings(self) -> None:
        first = next(iter(self.counted))
        if len(self.counted) == 1 and len(parts_of(first)) > 1 and self.counted[first] > 3:
            raise DissensusError(
                f"{self.places[first[0]]}: every vote lists all of {listed(first)}, as a ranking "
                "does. Rankings cannot be read: pick another question with data.question=NAME."
            )

    def _hint(self) -> None:
        """Tell the user about labels that may mean no vote, ratings or several ticks."""
        labels = self.scale.labels
        if self.data.labels:
            return
        if placeholders := [label for label in labels if _PLACEHOLDER.fullmatch(label.lower())]:
            self.guesses.append(
                f"Counted as a label: {listed(placeholders)}. If that means no vote, add "
                + key("missing", self.data.missing + placeholders)
            )
        if self.data.scale or self.scale.name != "nominal":
            return
        words = [x for x in labels if as_number(x) is None and x not in placeholders]
        in_words = sum(count for x, count in self.counted.items() if self._class(x) in words)
        are_strays = in_words <= max(1, MOST_STRAYS * self.counted.total())
        if are_strays and rating_values([x for x in labels if as_number(x) is not None]):
            place = self.places.get(next(iter(words), ""), "above")
            correction = f"correct {listed(words)} ({place}), and " if words else ""
            self.guesses.append(
                "The labels were read as classes with no order. "
                f"If they are ratings, {correction}add data.scale=ordinal"
            )
        pieces = [[label_key(part) for part in re.split("[|;,]", label)] for label in labels]
        if any(len(parts) > 1 and self.names.keys() >= set(parts) for parts in pieces):
            self.guesses.append(
                "Cells that list several labels were read as classes of their own. "
                "To read them as ticks, add data.scale=multilabel"
            )

    def _error(self, spelling: str, problem: str) -> DissensusError:
        no_vote = key("missing", [*self.data.missing, spelling.strip()])
        place, label = self.places.get(spelling, "The file"), spelling.strip()[:60]
        message = f'{place}: the label "{label}" {problem} or, if it means no vote, add {no_vote}'
        return UnmatchedKey(message, "labels", label, place)
