"""What a model says about a text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Word(NamedTuple):
    """The word `text[start:end]`, and how far it leans to 1 (above zero) or to 0 (below)."""

    start: int
    end: int
    lean: Any  # a number, or one for each category


class MarkedSpan(NamedTuple):
    """The words `text[start:end]`, the label that a model marks them with, and how surely."""

    start: int
    end: int
    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    """A decision and its score.

    | task             | predicted             | score                           |
    |------------------|-----------------------|---------------------------------|
    | yes or no        | 0 or 1                | a number; higher leans to 1     |
    | several labels   | a list of 0 and 1     | a list of numbers               |
    | one of N classes | the class's name      | each class's probability (dict) |
    | shares of ticks  | a list of names       | each label's share (dict)       |
    | perspectives     | a dict, by annotator  | a dict, by annotator            |

    `also` holds the model's other answers by name, `words` a scorer's word scores, and `spans`
    what a model with a tagger marks. `text` is the text that was asked about.
    """

    predicted: Any
    score: Any
    also: Mapping[str, "Prediction"] = field(default_factory=dict, repr=False)
    words: Sequence[Word] = field(default=(), repr=False)
    spans: Sequence[MarkedSpan] = field(default=(), repr=False)
    text: str | tuple[str, ...] | None = field(default=None, repr=False, compare=False)


class Example(NamedTuple):
    """A training text in which a word is used much like the one being explained."""

    text: str
    start: int
    end: int
    cosine: float
    label: int
    votes: Mapping[str, int]


@dataclass(frozen=True)
class Explanation:
    """Each word's lean for one yes/no question, with its examples if the model has any."""

    words: Sequence[Word]
    examples: Sequence[Sequence[Example]] = ()


class BinaryDecision(NamedTuple):
    """A prediction, seen as the one yes or no that an explanation is about."""

    label: int  # which of the task's classes
    sides: tuple[str, str]  # what to call a no, and a yes
    yes: int
    score: float
